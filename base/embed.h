/* Builds a file of the source tree into the program. */
#pragma once

/* Defines the file's text as a string. The Makefile must tell make of the file. */
#define KM_EMBED(symbol, path)                                                                               \
    __asm__(".pushsection .rodata\n.globl " #symbol "\n.hidden " #symbol "\n" #symbol ":\n"                  \
            ".incbin \"" path "\"\n.byte 0\n.popsection");                                                   \
    extern const char symbol[] /* NOLINT(bugprone-macro-parentheses) */
