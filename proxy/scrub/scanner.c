#include "proxy/scrub/scanner.h"

#include "proxy/scrub/edits.h"

/* So much of a new piece is joined to what is held. The rest is mostly scanned where it lies. */
#define SEAM_BYTES KM_KIB(4)
/* An idle stream keeps no more than this. */
#define KEPT_BYTES KM_KIB(1)

static KM_RESULT emit(km_scanner *scanner, km_slice clean, km_error *err) {
    return scanner->emit != NULL && clean.len > 0 ? scanner->emit(scanner->owner, clean, err) : KM_OK;
}

static bool fits(km_fit fit, const km_edit *edit) {
    return fit == KM_FIT_ANY || (fit == KM_FIT_LENGTH && edit->span.end - edit->span.start ==
                                                             edit->replacement.end - edit->replacement.start);
}

/* Adds the text up to `*end`, with each edit made that starts before there. The last may move `*end` on. */
static KM_RESULT rewrite(km_lookout *lookout, km_fit fit, km_slice text, const km_edits *edits, size_t *end,
                         km_buffer *out, km_error *err) {
    size_t done = 0;
    for (const km_edit *edit = edits->items; edit < edits->items + edits->count && edit->span.start < *end;
         edit++) {
        lookout->on_hit(lookout, edit->name);
        if (!fits(fit, edit))
            return km_fail(err, KM_E_UPSTREAM_PROTOCOL,
                           "the response holds the real key of %s where its fake can't take its place",
                           edit->name);
        km_buffer_add(out, km_slice_skip(km_slice_take(text, edit->span.start), done));
        km_buffer_add(out, km_edits_replacement(edits, edit));
        done = edit->span.end;
        *end = KM_MAX(*end, done);
    }
    km_buffer_add(out, km_slice_skip(km_slice_take(text, *end), done));
    return KM_OK;
}

/* A key that starts before the doubtful tail is whole. One that starts in it is found again later. */
static KM_RESULT clear(km_scanner *scanner, km_slice text, bool is_last, size_t *cleared, km_error *err) {
    const km_needles *needles = scanner->lookout->needles(scanner->lookout);
    *cleared = text.len - (is_last ? 0 : km_needles_doubtful_tail(needles, text));
    if (*cleared == 0)
        return KM_OK;
    KM_AUTO(km_edits_drop) km_edits edits = km_edits_find(needles, text, scanner->fit == KM_FIT_LENGTH);
    KM_AUTO(km_buffer_drop) km_buffer rewritten = {0};
    if (edits.count > 0)
        KM_TRY(rewrite(scanner->lookout, scanner->fit, text, &edits, cleared, &rewritten, err));
    scanner->cleared += *cleared;
    return emit(scanner, edits.count > 0 ? km_buffer_slice(&rewritten) : km_slice_take(text, *cleared), err);
}

/* Joins pieces of `data` to what is held, until that is used up or all that is held lies in `data` too.
 * Leaves in `data` what is still to be scanned. */
static KM_RESULT cross_seam(km_scanner *scanner, km_slice *data, bool is_last, km_error *err) {
    km_buffer *held = &scanner->held;
    size_t joined = 0;
    while (km_buffer_len(held) > joined) {
        km_slice piece = km_slice_take(km_slice_skip(*data, joined), KM_MAX(SEAM_BYTES, km_buffer_len(held)));
        km_buffer_add(held, piece);
        joined += piece.len;
        size_t cleared = 0;
        KM_TRY(clear(scanner, km_buffer_slice(held), is_last && joined == data->len, &cleared, err));
        km_buffer_consume(held, cleared);
        if (joined == data->len) {
            data->len = 0;
            return KM_OK;
        }
    }
    *data = km_slice_skip(*data, joined - km_buffer_len(held));
    km_buffer_clear(held);
    return KM_OK;
}

/* A search goes through all that is held. So a run that comes a few bytes at a time may grow a quarter beyond
 * what must be held before it is searched again. */
static bool can_wait(const km_scanner *scanner, km_slice data) {
    const km_needles *needles = scanner->lookout->needles(scanner->lookout);
    return km_buffer_len(&scanner->held) + data.len <= km_needles_reach(needles) / 4 * 5 &&
           km_needles_doubtful_tail(needles, data) == data.len;
}

static KM_RESULT scan(km_scanner *scanner, km_slice data, bool is_last, km_error *err) {
    scanner->held.is_sensitive = true;
    if (!is_last && can_wait(scanner, data)) {
        km_buffer_add(&scanner->held, data);
        return KM_OK;
    }
    KM_TRY(cross_seam(scanner, &data, is_last, err));
    size_t cleared = 0;
    if (data.len > 0)
        KM_TRY(clear(scanner, data, is_last, &cleared, err));
    km_buffer_add(&scanner->held, km_slice_skip(data, cleared));
    if (km_buffer_len(&scanner->held) == 0 && scanner->held.capacity > KEPT_BYTES)
        km_buffer_drop(&scanner->held);
    return KM_OK;
}

KM_RESULT km_scan(km_scanner *scanner, km_slice data, km_error *err) {
    return scan(scanner, data, false, err);
}

KM_RESULT km_scan_last(km_scanner *scanner, km_slice data, km_error *err) {
    return scan(scanner, data, true, err);
}

void km_scanner_drop(km_scanner *scanner) {
    km_buffer_drop(&scanner->held);
}

bool km_scrub_text(km_lookout *lookout, km_slice text, km_buffer *out) {
    KM_AUTO(km_edits_drop) km_edits edits = km_edits_find(lookout->needles(lookout), text, false);
    size_t end = text.len;
    km_error unused;
    return edits.count > 0 && !km_failed(rewrite(lookout, KM_FIT_ANY, text, &edits, &end, out, &unused));
}
