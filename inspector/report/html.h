// Untrusted text in HTML.
#pragma once

#include "report/output.h"

// The same between tags, such as `<b class="x">` and `</b>`.
void html_element(struct output *output, const char *opening, const char *untrusted,
                  const char *closing);

// These take what was written to a held output, and release it.
void html_preformatted(struct output *output, struct output *lines);
void html_json_script(struct output *output, const char *id, struct output *json);
