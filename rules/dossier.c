/* A dossier is a row of numbers, and of bytes after their count, in the order in which the parser asks. */
#include "rules/dossier.h"

#include "rules/arena.h"

static const size_t option_texts[] = {offsetof(km_policy_options, task),
                                      offsetof(km_policy_options, tool),
                                      offsetof(km_policy_options, home),
                                      offsetof(km_policy_options, user_home),
                                      offsetof(km_policy_options, registries[KM_CLIENT_NPM]),
                                      offsetof(km_policy_options, registries[KM_CLIENT_PIP])};
static const size_t option_lists[] = {
    offsetof(km_policy_options, allow),          offsetof(km_policy_options, secrets),
    offsetof(km_policy_options, private_ranges), offsetof(km_policy_options, env),
    offsetof(km_policy_options, caps),           offsetof(km_policy_options, read),
    offsetof(km_policy_options, write),          offsetof(km_policy_options, use)};

static void *member(km_policy_options *options, size_t offset) {
    return (char *)options + offset;
}

typedef struct {
    km_includer includer;
    km_includer *source;
    km_buffer *out;
} packer;

static void pack_number(km_buffer *out, size_t number) {
    km_buffer_add(out, (km_slice){(const char *)&number, sizeof number});
}

static void pack_bytes(km_buffer *out, km_slice bytes) {
    pack_number(out, bytes.len);
    km_buffer_add(out, bytes);
}

static void pack_optional(km_buffer *out, const char *text) {
    pack_number(out, text != NULL);
    if (text != NULL)
        pack_bytes(out, km_slice_of(text));
}

static void pack_list(km_buffer *out, const km_strings *list) {
    pack_number(out, list->count);
    for (size_t i = 0; i < list->count; i++)
        pack_bytes(out, km_slice_of(list->items[i]));
}

static KM_RESULT find_and_pack(km_includer *includer, const char *folder, const char *pattern,
                               km_strings *paths, km_strings *searched, km_error *err) {
    packer *self = KM_OWNER(includer, packer, includer);
    KM_TRY(self->source->find(self->source, folder, pattern, paths, searched, err));
    pack_list(self->out, paths);
    pack_list(self->out, searched);
    return KM_OK;
}

static KM_RESULT read_and_pack(km_includer *includer, const char *path, km_buffer *text, km_error *err) {
    packer *self = KM_OWNER(includer, packer, includer);
    KM_TRY(self->source->read(self->source, path, text, err));
    pack_bytes(self->out, km_buffer_slice(text));
    return KM_OK;
}

KM_RESULT km_policy_parse_into_dossier(const km_policy_file *file, const km_policy_options *options,
                                       km_buffer *dossier, const km_policy **out, km_error *err) {
    km_policy_options own = *options;
    packer self = {{find_and_pack, read_and_pack}, options->includer, dossier};
    own.includer = options->includer != NULL ? &self.includer : NULL;
    for (size_t i = 0; i < KM_COUNT(option_texts); i++)
        pack_optional(dossier, *(const char **)member(&own, option_texts[i]));
    for (size_t i = 0; i < KM_COUNT(option_lists); i++)
        pack_list(dossier, member(&own, option_lists[i]));
    pack_number(dossier, own.keeps_home);
    pack_number(dossier, file != NULL);
    if (file != NULL) {
        pack_bytes(dossier, km_slice_of(file->name));
        pack_bytes(dossier, km_slice_of(file->path));
        pack_optional(dossier, file->home);
        pack_bytes(dossier, file->text);
    }
    return km_policy_parse(file, &own, out, err);
}

/* Past the end it gives zeroes and empty texts, and remembers that it did. */
typedef struct {
    km_includer includer;
    km_slice rest;
    bool is_cut;
    km_arena arena;
} unpacker;

static km_slice take(unpacker *self, size_t len) {
    self->is_cut |= len > self->rest.len;
    km_slice taken = km_slice_take(self->rest, self->is_cut ? 0 : len);
    self->rest = km_slice_skip(self->rest, len);
    return taken;
}

static size_t unpack_number(unpacker *self) {
    size_t number = 0;
    km_slice bytes = take(self, sizeof number);
    if (!self->is_cut)
        memcpy(&number, bytes.ptr, sizeof number);
    return number;
}

static km_slice unpack_bytes(unpacker *self) {
    return take(self, unpack_number(self));
}

static const char *unpack_text(unpacker *self) {
    return km_arena_text(&self->arena, unpack_bytes(self));
}

static const char *unpack_optional(unpacker *self) {
    return unpack_number(self) != 0 ? unpack_text(self) : NULL;
}

static void unpack_list(unpacker *self, km_strings *list) {
    for (size_t left = unpack_number(self); left > 0 && !self->is_cut; left--)
        km_strings_add(list, unpack_bytes(self));
}

static KM_RESULT require_whole(bool is_whole, km_error *err) {
    return is_whole ? KM_OK : km_fail(err, KM_E_CONTROL, "the copy of the policy is damaged");
}

static KM_RESULT find_packed(km_includer *includer, const char *folder, const char *pattern,
                             km_strings *paths, km_strings *searched, km_error *err) {
    (void)folder;
    (void)pattern;
    unpacker *self = KM_OWNER(includer, unpacker, includer);
    unpack_list(self, paths);
    unpack_list(self, searched);
    return require_whole(!self->is_cut, err);
}

static KM_RESULT read_packed(km_includer *includer, const char *path, km_buffer *text, km_error *err) {
    (void)path;
    unpacker *self = KM_OWNER(includer, unpacker, includer);
    km_buffer_add(text, unpack_bytes(self));
    return require_whole(!self->is_cut, err);
}

static KM_RESULT unpack_and_parse(unpacker *self, km_policy_options *options, const km_policy **out,
                                  km_error *err) {
    km_policy_file file = {0};
    for (size_t i = 0; i < KM_COUNT(option_texts); i++)
        *(const char **)member(options, option_texts[i]) = unpack_optional(self);
    for (size_t i = 0; i < KM_COUNT(option_lists); i++)
        unpack_list(self, member(options, option_lists[i]));
    options->keeps_home = unpack_number(self) != 0;
    bool has_file = unpack_number(self) != 0;
    if (has_file) {
        file.name = unpack_text(self);
        file.path = unpack_text(self);
        file.home = unpack_optional(self);
        file.text = unpack_bytes(self);
    }
    KM_TRY(require_whole(!self->is_cut, err));
    KM_TRY(km_policy_parse(has_file ? &file : NULL, options, out, err));
    return require_whole(self->rest.len == 0, err);
}

KM_RESULT km_policy_parse_dossier(km_slice dossier, const km_policy **out, km_error *err) {
    unpacker self = {.includer = {find_packed, read_packed}, .rest = dossier};
    km_policy_options options = {.includer = &self.includer};
    *out = NULL;
    km_status status = unpack_and_parse(&self, &options, out, err);
    if (km_failed(status))
        km_policy_drop(out);
    for (size_t i = 0; i < KM_COUNT(option_lists); i++)
        km_strings_drop(member(&options, option_lists[i]));
    km_arena_drop(&self.arena);
    return status;
}
