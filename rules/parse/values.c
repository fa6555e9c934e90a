#include "rules/parse/values.h"

#include <libgen.h>
#include <limits.h>

#include "base/file.h"
#include "base/memory.h"
#include "rules/parse/hosts.h"
#include "rules/sample.h"

enum { VARIABLE_NAME_MAX = 128, LABEL_MAX = 64 };

bool km_is_ascii(km_slice text) {
    for (size_t i = 0; i < text.len; i++)
        if ((uint8_t)text.ptr[i] >= 0x80)
            return false;
    return true;
}

bool km_is_command_line(km_slice text) {
    km_slice rest = text;
    km_slice word = km_slice_word(&rest);
    return word.len < text.len &&
           (!km_slice_has(word, '/') || km_slice_starts(km_slice_trim(rest), KM_SLICE("-")));
}

KM_RESULT km_parse_flag(const km_builder *builder, km_slice text, bool *out, km_error *err) {
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on"};
    for (size_t i = 0; i < KM_COUNT(words); i++)
        if (km_slice_eq_nocase(text, km_slice_of(words[i]))) {
            *out = i % 2 == 1;
            return KM_OK;
        }
    return km_fail(err, KM_E_POLICY, "'%s' is true or false, not '%.*s'%s", builder->key, KM_QUOTED(text),
                   km_hint_among(text, words, 2).text);
}

KM_RESULT km_parse_word(const km_builder *builder, km_slice text, const char *const *words, size_t count,
                        size_t *index, km_error *err) {
    for (*index = 0; *index < count; ++*index)
        if (km_slice_eq_nocase(text, km_slice_of(words[*index])))
            return KM_OK;
    KM_AUTO(km_buffer_drop) km_buffer list = {0};
    for (size_t i = 0; i < count; i++)
        km_buffer_format(&list, "%s%s", i == 0 ? "" : i + 1 < count ? ", " : " or ", words[i]);
    return km_fail(err, KM_E_POLICY, "'%s' is %s, not '%.*s'%s", builder->key, km_buffer_text(&list),
                   KM_QUOTED(text), km_hint_among(text, words, count).text);
}

KM_RESULT km_parse_choice(const km_builder *builder, km_slice text, const char *usual, const char *other,
                          bool *is_other, km_error *err) {
    size_t index = 0;
    KM_TRY(km_parse_word(builder, text, (const char *[]){usual, other}, 2, &index, err));
    *is_other = index == 1;
    return KM_OK;
}

KM_RESULT km_parse_port(km_slice text, uint16_t *out, km_error *err) {
    uint64_t number = 0;
    if (!km_slice_number(text, UINT16_MAX, &number) || number == 0)
        return km_fail(err, KM_E_POLICY, "a port is one number from 1 to 65535, not '%.*s'", KM_QUOTED(text));
    *out = (uint16_t)number;
    return KM_OK;
}

KM_RESULT km_parse_range(km_slice text, km_range *out, km_error *err) {
    if (km_range_parse(text, out))
        return KM_OK;
    km_slice bits = text;
    km_address address;
    if (km_address_parse(km_slice_cut(&bits, '/'), &address))
        return km_fail(err, KM_E_POLICY,
                       "the prefix length of '%.*s' doesn't fit its address; a range starts at its first "
                       "address, as in 10.20.0.0/16",
                       KM_QUOTED(text));
    return km_fail(err, KM_E_POLICY, "'%.*s' is not an address or a range such as 10.20.0.0/16",
                   KM_QUOTED(text));
}

KM_RESULT km_parse_url(km_builder *builder, km_slice text, const km_token_url **out, km_error *err) {
    km_sample_request url = {0};
    if (km_slice_has(text, '#') || !km_is_ascii(text) ||
        km_failed(km_sample_parse(KM_SLICE("POST"), text, &url, err)))
        return km_fail(err, KM_E_POLICY,
                       "'%s' is https://HOST[:PORT]/PATH, in ASCII and with no user, space or #",
                       builder->key);
    KM_TRY(km_refuse_metadata(km_host_slice(&url.host), err));
    km_slice query = km_slice_skip(text, strcspn(km_arena_text(&builder->scratch, text), "?"));
    km_token_url *kept = KM_ARENA_NEW(builder->arena, km_token_url);
    *kept = (km_token_url){
        url.host, url.port, url.is_tls,
        km_arena_format(builder->arena, "%.*s%.*s", KM_SLICE_ARGS(url.path), KM_SLICE_ARGS(query))};
    *out = kept;
    return KM_OK;
}

static const char *own_home(const km_builder *builder) {
    return builder->file != NULL ? builder->file->home : builder->options->user_home;
}

static KM_RESULT expand_home(const km_builder *builder, const char *home, km_slice text, const char **out,
                             km_error *err) {
    km_slice rest = km_slice_skip(text, 1);
    if (rest.len > 0 && rest.ptr[0] != '/')
        return km_fail(err, KM_E_POLICY, "only ~/ stands for a home; write this path in full");
    if (home == NULL)
        return km_fail(err, KM_E_POLICY, "this path starts with ~/, but the user has no home; set HOME");
    *out = km_arena_format(builder->arena, "%s%.*s", home, KM_SLICE_ARGS(rest));
    return KM_OK;
}

KM_RESULT km_parse_file_path(const km_builder *builder, km_slice text, const char **out, km_error *err) {
    if (text.len == 0)
        return km_fail(err, KM_E_POLICY, "'%s' needs the path of a file", builder->key);
    if (text.ptr[0] == '~')
        return expand_home(builder, own_home(builder), text, out, err);
    KM_AUTO(km_free_drop) char *policy_path = km_strdup(builder->at.file->path);
    KM_AUTO(km_free_drop) char *rest = km_slice_dup(text);
    KM_AUTO(km_free_drop) char *path = km_path_join(dirname(policy_path), rest);
    *out = km_arena_text(builder->arena, km_slice_of(path));
    return KM_OK;
}

/* Taken as a name, a pattern or a variable under `hide` would hide nothing, and nobody would be told. */
KM_RESULT km_parse_sandbox_path(const km_builder *builder, km_slice text, const char **out, km_error *err) {
    if (text.len == 0 || text.len >= PATH_MAX)
        return km_fail(err, KM_E_POLICY, "a path has 1 to %d bytes", PATH_MAX - 1);
    if (km_slice_has(text, '*'))
        return km_fail(err, KM_E_POLICY,
                       "'%.*s' has a *, but a path here is no pattern; name each file, or their folder",
                       KM_QUOTED(text));
    if (text.ptr[0] == '$')
        return km_fail(err, KM_E_POLICY,
                       "variables are not expanded in '%.*s'; write ~ for the home, or . for the working "
                       "directory",
                       KM_QUOTED(text));
    if (text.ptr[0] == '~')
        return expand_home(builder, builder->options->keeps_home ? "~" : own_home(builder), text, out, err);
    *out = km_arena_text(builder->arena, text);
    return KM_OK;
}

bool km_is_word(km_slice text, km_slice others) {
    for (size_t i = 0; i < text.len; i++) {
        char c = km_ascii_lower(text.ptr[i]);
        if ((c < 'a' || c > 'z') && (c < '0' || c > '9') && !km_slice_has(others, c))
            return false;
    }
    return text.len > 0;
}

KM_RESULT km_check_variable_name(km_slice name, km_error *err) {
    if (name.len <= VARIABLE_NAME_MAX && km_is_word(name, KM_SLICE("_")) &&
        (name.ptr[0] < '0' || name.ptr[0] > '9'))
        return KM_OK;
    return km_fail(err, KM_E_POLICY,
                   "expected a variable's name, without $ or a value: up to %d letters, digits and _, not "
                   "starting with a digit",
                   VARIABLE_NAME_MAX);
}

KM_RESULT km_check_label(km_slice name, const char *what, km_error *err) {
    if (name.len <= LABEL_MAX && km_is_word(name, KM_SLICE("_-.")) && name.ptr[0] != '-')
        return KM_OK;
    return km_fail(err, KM_E_POLICY,
                   "%s is up to %d ASCII letters, digits, '_', '.' and inner '-', unlike '%.*s'", what,
                   LABEL_MAX, KM_QUOTED(name));
}
