#include "cli/variable_lines.h"

#include <stdio.h>

#include "base/text.h"

static km_slice name_of(const char *variable) {
    return (km_slice){variable, strcspn(variable, "=")};
}

static bool is_overridden(const km_strings *variables, size_t index) {
    for (size_t later = index + 1; later < variables->count; later++)
        if (km_slice_eq(name_of(variables->items[later]), name_of(variables->items[index])))
            return true;
    return false;
}

static bool fits_on_a_line(km_slice variable) {
    KM_AUTO(km_buffer_drop) km_buffer printable = {0};
    km_text_add_printable(&printable, variable);
    return km_slice_eq(km_buffer_slice(&printable), variable);
}

KM_RESULT km_variable_lines_check(const km_strings *variables, km_error *err) {
    for (size_t i = 0; i < variables->count; i++)
        if (!is_overridden(variables, i) && !fits_on_a_line(km_slice_of(variables->items[i])))
            return km_fail(err, KM_E_USAGE,
                           "the variable %.*s holds a line break, a control character or bytes that are not "
                           "UTF-8, which a NAME=value line can't carry",
                           KM_SLICE_ARGS(name_of(variables->items[i])));
    return KM_OK;
}

KM_RESULT km_variable_lines_print(const km_strings *variables, km_error *err) {
    KM_TRY(km_variable_lines_check(variables, err));
    for (size_t i = 0; i < variables->count; i++)
        if (!is_overridden(variables, i))
            puts(variables->items[i]);
    bool is_written = fflush(stdout) == 0 && !ferror(stdout);
    clearerr(stdout); /* or main would tell of it again */
    return is_written ? KM_OK : km_fail_errno(err, "cannot write to standard output");
}
