#include "tests/unit/audit/drawing.h"

#include <stdlib.h>

#include "base/file.h"
#include "base/text.h"

km_report_facts drawing_make(km_filter filter, km_slice log, km_buffer *page) {
    KM_AUTO(km_fd_drop) int fd = -1;
    km_error err;
    if (km_failed(km_memfd_of(log, &fd, &err)))
        abort();
    KM_AUTO(km_report_drop) km_report *report = km_report_new(&filter);
    KM_AUTO(km_log_reader_drop) km_log_reader reader = {.fd = fd};
    km_log_entry entry;
    while (!km_failed(km_log_reader_split(&reader, "log", &entry, &err)) && entry.bytes.len > 0)
        km_report_take(report, &reader, "<i>log", &entry);
    km_report_facts facts;
    km_buffer_clear(page);
    if (km_failed(km_report_draw(report, false, page, &facts, &err)))
        abort();
    return facts;
}

/* It lacks some that the report has no use for, so that tests can try those: i, img, script. */
static bool is_known_tag(km_slice tag) {
    km_slice rest = km_slice_skip(tag, km_slice_starts(tag, KM_SLICE("/")));
    km_slice name = km_slice_word(&rest);
    if (km_slice_is(name, "a") && rest.len > 0 && !km_slice_contains(rest, KM_SLICE(" href=#")))
        return false;
    return !km_slice_has(tag, '<') &&
           km_slice_has_word(
               KM_SLICE("td tr span code br li b p ul svg rect g title text line a article details div "
                        "footer h1 h2 h3 header input label main nav output section select strong "
                        "summary table tbody th thead body"),
               name);
}

static const char *fault_of_text(km_slice text) {
    for (size_t len = 0; text.len > 0; text = km_slice_skip(text, len)) {
        uint32_t character = 0;
        len = km_text_decode(text, &character);
        if (len == 0 || character == '>' || (character != '\n' && !km_character_is_visible(character)))
            return "a character that should have been escaped";
    }
    return NULL;
}

const char *drawing_fault(km_slice page) {
    const char *body = memmem(page.ptr, page.len, "<body", 5);
    const char *script = memmem(page.ptr, page.len, "</footer>\n<script>", 18);
    if (page.len > KM_REPORT_MAX_BYTES)
        return "too long";
    if (body == NULL || script < body ||
        memmem(script + 1, page.len - (size_t)(script + 1 - page.ptr), "<footer", 7))
        return "no body, or no script at its end";
    for (km_slice rest = {body, (size_t)(script - body)}; rest.len > 0;) {
        const char *fault = fault_of_text(km_slice_cut(&rest, '<'));
        if (fault != NULL)
            return fault;
        if (rest.len > 0 && !is_known_tag(km_slice_cut(&rest, '>')))
            return "a strange tag";
    }
    return NULL;
}
