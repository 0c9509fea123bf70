#include "report/page_assets.h"

// The paths are from the top of the source tree, where make runs.
#define EMBED(symbol, path)                                                                        \
    __asm__(".pushsection .rodata\n"                                                               \
            ".global " #symbol "\n" #symbol ":\n"                                                  \
            ".incbin \"" path "\"\n"                                                               \
            ".byte 0\n"                                                                            \
            ".popsection")

EMBED(page_css, "inspector/report/page.css");
EMBED(page_js, "inspector/report/page.js");
