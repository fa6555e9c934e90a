#include "audit/report/page_chain.h"

#include <inttypes.h>
#include <stdlib.h>

#include "audit/report/html.h"
#include "audit/report/sample.h"
#include "base/memory.h"
#include "base/strings.h"

enum { FINDINGS_BYTES = 24 << 10, MAX_FINDING_BYTES = 1024, MAX_FILES_NAMED = 12 };

typedef struct {
    const char *tone, *headline, *meaning;
} state;

struct km_chain_check {
    km_verifier *verifier;
    FILE *stream;
    char *printed; /* by the verifier, since the last look */
    size_t printed_len;
    km_sample findings;
    km_buffer verdict;
    km_strings paths;
    uint64_t unreadable; /* entries that the page leaves out */
    km_verification outcome;
    state state;
};

km_chain_check *km_chain_check_new(void) {
    km_chain_check *check = KM_NEW(km_chain_check);
    check->stream = km_must(open_memstream(&check->printed, &check->printed_len));
    check->verifier = km_verifier_new(check->stream);
    check->findings.max_bytes = FINDINGS_BYTES;
    return check;
}

void km_chain_check_free(km_chain_check *check) {
    km_verifier_free(check->verifier);
    fclose(check->stream);
    free(check->printed);
    km_sample_drop(&check->findings);
    km_buffer_drop(&check->verdict);
    km_strings_drop(&check->paths);
    free(check);
}

km_verifier *km_chain_check_verifier(km_chain_check *check) {
    return check->verifier;
}

static void add_finding(km_chain_check *check, const char *sort, km_slice text) {
    KM_AUTO(km_buffer_drop) km_buffer item = {0};
    km_buffer_add_text(&item, "<li><code>");
    km_html_add_text(&item, text, MAX_FINDING_BYTES);
    km_buffer_add_text(&item, "</code>\n");
    km_sample_offer(&check->findings, km_slice_of(sort), 1, check->findings.offered, km_buffer_slice(&item));
}

/* Valid until the verifier's next call. */
static km_slice take_printed(km_chain_check *check) {
    if (fflush(check->stream) != 0)
        km_out_of_memory();
    km_slice printed = {check->printed, check->printed_len};
    rewind(check->stream);
    return printed;
}

KM_RESULT km_chain_check_take(km_chain_check *check, const char *path, const km_log_entry *entry,
                              const char *fault, km_error *err) {
    km_strings *paths = &check->paths;
    if (paths->count == 0 || strcmp(paths->items[paths->count - 1], path) != 0)
        km_strings_add(paths, km_slice_of(path));
    uint64_t faults = km_verifier_outcome(check->verifier).faults;
    KM_TRY(km_verifier_take(check->verifier, paths->items[paths->count - 1], entry, err));
    bool is_faulted = km_verifier_outcome(check->verifier).faults > faults;
    for (km_slice rest = take_printed(check); rest.len > 0;)
        add_finding(check,
                    fault != NULL ? "damaged lines"
                    : is_faulted  ? "faults"
                                  : "notes",
                    km_slice_cut(&rest, '\n'));
    check->unreadable += fault != NULL;
    if (fault != NULL && !is_faulted && entry->kind == KM_ENTRY_OBJECT) { /* the verifier reads no times */
        KM_AUTO(km_free_drop) char *finding = km_format("%s:%" PRIu64 ": %s", path, entry->line, fault);
        add_finding(check, "damaged lines", km_slice_of(finding));
    }
    return KM_OK;
}

static state state_of(const km_verification *found, uint64_t unreadable) {
    if (found->faults > 0)
        return (state){
            "bad", "Not verified",
            "Records are damaged, changed or missing, or lack a good signature. Nothing on this page "
            "can be relied on."};
    if (unreadable > found->torn)
        return (state){"bad", "Damaged",
                       "Some lines can't be read as records, and this page leaves them out."};
    if (found->records == 0)
        return (state){"wary", "No records", "There is nothing to verify."};
    if (found->lost > 0 || found->partial > 0 || found->torn > 0)
        return (state){"wary", "Incomplete", "No chain is broken, but some records are not here."};
    if (found->open > 0)
        return (state){
            "wary", "Unfinished",
            "No chain is broken, but a run has no end: it is still going, was killed, or its end was "
            "removed."};
    if (found->has_keys)
        return (state){"good", "Whole and signed", "Each run is complete, and signed by a trusted key."};
    return (state){"wary", found->has_seen_signature ? "Signatures unchecked" : "Unsigned",
                   "Each run's hash chain is complete."};
}

const char *km_chain_check_finish(km_chain_check *check, bool allows_open) {
    km_verifier_finish(check->verifier, allows_open);
    for (km_slice rest = take_printed(check); rest.len > 0;) {
        km_slice line = km_slice_cut(&rest, '\n');
        if (rest.len > 0)
            add_finding(check,
                        km_slice_contains(line, KM_SLICE(": unfinished: ")) ? "unfinished runs"
                                                                            : "found at the end",
                        line);
        else
            km_html_add_text(&check->verdict, line, MAX_FINDING_BYTES);
    }
    check->outcome = km_verifier_outcome(check->verifier);
    check->state = state_of(&check->outcome, check->unreadable);
    return check->state.headline;
}

bool km_chain_check_is_urgent(const km_chain_check *check) {
    return strcmp(check->state.tone, "bad") == 0;
}

static const char *caveat_of(const km_chain_check *check) {
    if (check->outcome.records == 0 || km_chain_check_is_urgent(check))
        return "";
    if (check->outcome.has_keys)
        return " A run that was removed whole would not show.";
    return check->outcome.has_seen_signature
               ? " No signature was checked (<code>--key</code>), so a forgery would not show."
               : " Nothing is signed, so a forgery would not show.";
}

void km_chain_check_draw_card(km_buffer *out, const km_chain_check *check) {
    km_buffer_format(out,
                     "<a class=\"card is-%s\" href=#chain><h2>The record</h2><strong "
                     "id=state>%s</strong><p>%s%s</p></a>\n",
                     check->state.tone, check->state.headline, check->state.meaning, caveat_of(check));
}

static void draw_files(km_buffer *out, const km_strings *paths) {
    km_buffer_add_text(out, paths->count > 0 ? "<p>Read from " : "");
    for (size_t i = 0; i < KM_MIN(paths->count, MAX_FILES_NAMED); i++)
        km_buffer_format(out, "%s%s", i > 0 ? ", " : "", km_html_name(km_slice_of(paths->items[i])).text);
    if (paths->count > MAX_FILES_NAMED)
        km_buffer_format(out, " and %s", km_html_many(paths->count - MAX_FILES_NAMED, "more file").text);
}

void km_chain_check_draw(km_buffer *out, const km_chain_check *check) {
    km_buffer_format(out,
                     "<section id=chain class=is-%s><h2>The record: %s</h2><p>%s%s<p><code>keymoat log "
                     "verify</code> says: <code>%.*s</code>\n<ul class=findings tabindex=0>",
                     check->state.tone, check->state.headline, check->state.meaning, caveat_of(check),
                     KM_SLICE_ARGS(km_buffer_slice(&check->verdict)));
    km_sample_add_kept(out, &check->findings);
    km_buffer_add_text(out, "</ul>");
    km_sample_add_omissions(out, &check->findings, "findings");
    draw_files(out, &check->paths);
    km_buffer_add_text(out,
                       "<p class=note>The check covers these files whole, whatever the filter. It can't show "
                       "that a whole run or file was removed. This page is not itself signed.</section>\n");
}
