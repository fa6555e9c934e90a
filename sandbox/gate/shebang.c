#include "sandbox/gate/shebang.h"

#include "sandbox/files/path.h"

static bool is_blank(char byte) {
    return byte == ' ' || byte == '\t';
}

static km_slice without_leading_blanks(km_slice text) {
    while (text.len > 0 && is_blank(text.ptr[0]))
        text = km_slice_skip(text, 1);
    return text;
}

/* Only spaces and tabs part words: a carriage return belongs to the name. */
bool km_shebang_read(km_slice start, km_strings *words) {
    if (!km_slice_starts(start, KM_SLICE("#!")))
        return false;
    char padded[KM_SHEBANG_BYTES] = {0};
    memcpy(padded, start.ptr, start.len < sizeof padded ? start.len : sizeof padded);
    km_slice rest = {padded + 2, sizeof padded - 3};
    km_slice line = km_slice_cut(&rest, '\n');
    while (line.len > 0 && is_blank(line.ptr[line.len - 1]))
        line.len--;
    line = without_leading_blanks(km_slice_cut(&line, '\0'));
    size_t name_len = 0;
    while (name_len < line.len && !is_blank(line.ptr[name_len]))
        name_len++;
    if (name_len == 0)
        return false;
    km_strings_add(words, km_slice_take(line, name_len));
    if (name_len < line.len)
        km_strings_add(words, without_leading_blanks(km_slice_skip(line, name_len)));
    return true;
}

/* Quotes and other options are not followed. The interpreter of such a script needs a rule of its own. */
bool km_shebang_through_env(const km_strings *words, km_strings *command) {
    if (words->count != 2 || strcmp(km_path_name(words->items[0]), "env") != 0)
        return false;
    km_slice rest = km_slice_of(words->items[1]);
    if (!km_slice_starts(rest, KM_SLICE("-S"))) {
        km_strings_add(command, rest);
        return true;
    }
    for (rest = km_slice_skip(rest, 2); rest.len > 0;) {
        km_slice word = km_slice_word(&rest);
        if (word.len > 0 && (command->count > 0 || !km_slice_has(word, '=')))
            km_strings_add(command, word);
    }
    return command->count > 0;
}
