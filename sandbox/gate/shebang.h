/* A script's first line, read as the kernel reads it. */
#pragma once

#include "base/strings.h"

enum { KM_SHEBANG_BYTES = 256 };

/* Adds the interpreter, and its one argument if it has one. False if `start` is not that of a script. */
bool km_shebang_read(km_slice start, km_strings *words);
/* If those words have env start another program, adds that one's name and arguments. */
bool km_shebang_through_env(const km_strings *words, km_strings *command);
