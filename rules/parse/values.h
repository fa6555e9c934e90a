/* The small kinds of value that several keys take. */
#pragma once

#include "rules/parse/builder.h"

/* The arguments of a "%.*s", cut short enough to leave room for the advice after it. */
#define KM_QUOTED(slice) KM_SLICE_ARGS(km_slice_take(slice, 80))

bool km_is_ascii(km_slice text);
/* Is it all ASCII letters, digits and characters of `others`? */
bool km_is_word(km_slice text, km_slice others);
/* Is it "git push", rather than a name, or a path with a space in it? */
bool km_is_command_line(km_slice text);
KM_RESULT km_parse_flag(const km_builder *builder, km_slice text, bool *out, km_error *err);
/* Which of `words` it is, whatever its case. */
KM_RESULT km_parse_word(const km_builder *builder, km_slice text, const char *const *words, size_t count,
                        size_t *index, km_error *err);
KM_RESULT km_parse_choice(const km_builder *builder, km_slice text, const char *usual, const char *other,
                          bool *is_other, km_error *err);
KM_RESULT km_parse_port(km_slice text, uint16_t *out, km_error *err);
KM_RESULT km_parse_range(km_slice text, km_range *out, km_error *err);
/* Of a request that keymoat makes itself. The error quotes none of it but a metadata host. */
KM_RESULT km_parse_url(km_builder *builder, km_slice text, const km_token_url **out, km_error *err);
/* Makes it absolute, from the folder of the file being read or the home. */
KM_RESULT km_parse_file_path(const km_builder *builder, km_slice text, const char **out, km_error *err);
/* For `files` and `commands`: only the home is filled in, since the rest start at the working directory. */
KM_RESULT km_parse_sandbox_path(const km_builder *builder, km_slice text, const char **out, km_error *err);
/* The error doesn't quote the text, which may be a key that was put in the name's place. */
KM_RESULT km_check_variable_name(km_slice name, km_error *err);
/* For names that go into the log. `what` is as in "a task's name". */
KM_RESULT km_check_label(km_slice name, const char *what, km_error *err);
