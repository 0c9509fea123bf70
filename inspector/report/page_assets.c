#include "report/page_assets.h"

#include "base/embed.h"

EMBED(page_css, "inspector/report/page.css");
EMBED(page_js, "inspector/report/page.js");
