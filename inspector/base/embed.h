// Puts a text file into the program, as a string. The path is from the top of the source tree,
// where make runs. An object that uses this is listed in inspector/build.mk.
#pragma once

#define EMBED(symbol, path)                                                                        \
    __asm__(".pushsection .rodata\n"                                                               \
            ".global " #symbol "\n" #symbol ":\n"                                                  \
            ".incbin \"" path "\"\n"                                                               \
            ".byte 0\n"                                                                            \
            ".popsection")
