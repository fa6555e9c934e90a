#include "sandbox/terminal/console.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/text.h"

void km_console_say(const char *format, ...) {
    char message[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    km_say("%s", message);
}
