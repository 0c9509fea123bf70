// The incident page's style sheet and script, as they were when coro was built.
#pragma once

extern const char page_css[], page_js[];
