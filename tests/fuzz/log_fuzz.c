/* The log's reader, verifier, views and report: on any bytes, and on a true log that the input has tampered
 * with. */
#include <unistd.h>

#include "audit/reader.h"
#include "audit/verify.h"
#include "audit/writer.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"
#include "tests/fuzz/fuzz.h"
#include "tests/unit/audit/drawing.h"
#include "tests/unit/audit/viewing.h"

#define INTACT "verified: 3 records in 1 run\n"

static int file_of(km_slice bytes) {
    int fd = -1;
    km_error err;
    REQUIRE(!km_failed(km_memfd_of(bytes, &fd, &err)));
    return fd;
}

/* Every byte but a newline is in one entry, in order, with its line's number. Adds those bytes to `out`. */
static void read_entries(km_slice log, km_buffer *out) {
    KM_AUTO(km_fd_drop) int fd = file_of(log);
    KM_AUTO(km_log_reader_drop) km_log_reader reader = {.fd = fd};
    for (uint64_t line = 1;;) {
        for (; km_slice_starts(log, KM_SLICE("\n")); line++)
            log = km_slice_skip(log, 1);
        km_log_entry entry;
        km_error err;
        REQUIRE(!km_failed(km_log_reader_next(&reader, "log", &entry, &err)));
        REQUIRE((entry.kind == KM_ENTRY_END) == (log.len == 0));
        if (entry.kind == KM_ENTRY_END)
            return;
        REQUIRE(entry.line == line && km_slice_starts(log, entry.bytes) && !km_slice_has(entry.bytes, '\n'));
        km_buffer_add(out, entry.bytes);
        log = km_slice_skip(log, entry.bytes.len);
    }
}

/* What the verifier printed, to be freed. */
static char *verify(km_slice log) {
    KM_AUTO(km_fd_drop) int fd = file_of(log);
    char *report = NULL;
    size_t len = 0;
    FILE *out = km_must(open_memstream(&report, &len));
    km_verifier *verifier = km_verifier_new(out);
    km_error err;
    REQUIRE(!km_failed(km_verifier_read(verifier, fd, "log", &err)));
    bool is_verified = km_verifier_finish(verifier, false);
    km_verifier_free(verifier);
    fclose(out);
    for (km_slice rest = {report, len}; rest.len > 0;) {
        km_slice line = km_slice_cut(&rest, '\n');
        km_slice verdict = is_verified ? KM_SLICE("verified: ") : KM_SLICE("not verified: ");
        REQUIRE(km_text_is_utf8(line) && !fuzz_has_control(line));
        REQUIRE(km_slice_starts(line, rest.len > 0 ? KM_SLICE("log:") : verdict));
    }
    return report;
}

/* JSON's escapes are for exactly what steers a terminal, and for quotes and backslashes. */
static void require_harmless(km_slice line) {
    KM_AUTO(km_buffer_drop) km_buffer escaped = {0};
    size_t quoted = 0;
    for (size_t i = 0; i < line.len; i++)
        quoted += line.ptr[i] == '"' || line.ptr[i] == '\\';
    km_text_escape_json(&escaped, line);
    REQUIRE(km_buffer_len(&escaped) == line.len + quoted);
}

static void require_object(km_slice line) {
    json_t *object = json_loadb(line.ptr, line.len, JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, NULL);
    REQUIRE(json_is_object(object) || km_slice_starts(line, KM_SLICE("keymoat: log:")));
    json_decref(object);
}

/* Each view prints only text, and the same whether or not the search passes over lines unparsed. */
static void check_views(km_slice log) {
    static km_view *(*const views[])(const km_screen *) = {km_view_timeline, km_view_summary, km_view_json,
                                                           km_view_summary_json, km_view_ocsf};
    static const km_filter filters[] = {{.run = KM_SLICE_INIT("r")},
                                        {.host = KM_SLICE_INIT("a.test")},
                                        {.secret = KM_SLICE_INIT("KEY")},
                                        {.decision = KM_SLICE_INIT("deny")},
                                        {.trace = KM_SLICE_INIT("t")},
                                        {.since_ms = 1000},
                                        {.since_ms = 0}};
    uint64_t seed = fuzz_seed_of(log);
    KM_AUTO(km_buffer_drop) km_buffer shown = {0};
    KM_AUTO(km_buffer_drop) km_buffer parsed = {0};
    size_t view = seed % KM_COUNT(views);
    viewing how = {.make_view = views[view],
                   .filter = filters[seed % KM_COUNT(filters)],
                   .columns = seed % 3 * (seed % 61)};
    km_coverage coverage = viewing_run(how, log, &shown);
    how.parses_all = true;
    km_coverage parsed_coverage = viewing_run(how, log, &parsed);
    REQUIRE(fuzz_buffers_eq(&shown, &parsed) && memcmp(&coverage, &parsed_coverage, sizeof coverage) == 0);
    for (km_slice rest = km_buffer_slice(&shown); rest.len > 0;) {
        km_slice line = km_slice_cut(&rest, '\n');
        require_harmless(line);
        if (views[view] != km_view_timeline && views[view] != km_view_summary)
            require_object(line);
    }
}

/* Returns what it says of the chain. */
static const char *check_page(km_slice log) {
    KM_AUTO(km_buffer_drop) km_buffer page = {0};
    km_filter filter = {.host = fuzz_seed_of(log) % 4 == 0 ? KM_SLICE("a.test") : (km_slice){0}};
    const char *state = drawing_make(filter, log, &page).state;
    REQUIRE(drawing_fault(km_buffer_slice(&page)) == NULL);
    return state;
}

static void write_true_log(km_slice text, km_buffer *out) {
    KM_AUTO(km_fd_drop) int fd = file_of(KM_SLICE(""));
    km_mask *mask = km_mask_new();
    km_mask_add(mask, "KEY", KM_SLICE("made-up-key"));
    km_log *log = km_log_new(fd);
    km_chain *chain = km_chain_new(log, &(km_chain_identity){.run = "r", .task = "t"}, mask);
    KM_AUTO(km_strings_drop) km_strings argv = {0};
    km_strings_add(&argv, text);
    km_record_begin(chain, "start", 0);
    km_record_argv(chain, &argv);
    km_record_end(chain);
    km_record_begin(chain, "request", 1);
    km_record_text(chain, "path", text);
    km_record_end(chain);
    km_record_begin(chain, "exit", 2);
    km_record_end_run(chain);
    km_error err;
    REQUIRE(!km_failed(km_log_flush(log, &err)) && lseek(fd, 0, SEEK_SET) == 0);
    REQUIRE(!km_failed(km_fd_read(fd, "log", KM_MIB(1), out, &err)));
    km_chain_free(chain);
    km_log_free(log);
    km_mask_free(mask);
}

/* Two bytes say where, one how much to take out, and the rest is put in. */
static void tamper(km_slice log, km_slice edit, km_buffer *out) {
    size_t at = fuzz_take_byte(&edit);
    at = (at << 8 | fuzz_take_byte(&edit)) % (log.len + 1);
    size_t removed = fuzz_take_byte(&edit);
    km_buffer_add(out, km_slice_take(log, at));
    km_buffer_add(out, edit);
    km_buffer_add(out, km_slice_skip(log, at + removed));
}

static void check_true_log(km_slice input) {
    KM_AUTO(km_buffer_drop) km_buffer log = {0};
    KM_AUTO(km_buffer_drop) km_buffer tampered = {0};
    write_true_log(input, &log);
    REQUIRE(!km_slice_contains(km_buffer_slice(&log), KM_SLICE("made-up-key")));
    KM_AUTO(km_free_drop) char *report = verify(km_buffer_slice(&log));
    REQUIRE(strcmp(report, INTACT) == 0);

    tamper(km_buffer_slice(&log), input, &tampered);
    KM_AUTO(km_buffer_drop) km_buffer records = {0};
    KM_AUTO(km_buffer_drop) km_buffer tampered_records = {0};
    read_entries(km_buffer_slice(&log), &records);
    read_entries(km_buffer_slice(&tampered), &tampered_records);
    KM_AUTO(km_free_drop) char *tampered_report = verify(km_buffer_slice(&tampered));
    REQUIRE(strcmp(tampered_report, INTACT) != 0 || fuzz_buffers_eq(&records, &tampered_records));
    if (fuzz_seed_of(input) % 8 != 0) /* a page costs more than all the rest */
        return;
    bool seems_whole = strcmp(check_page(km_buffer_slice(&tampered)), "Unsigned") == 0;
    REQUIRE(!seems_whole || km_slice_starts(km_slice_of(tampered_report), KM_SLICE("verified: ")));
}

static void check(km_slice input) {
    free(verify(input));
    check_views(input);
    if (fuzz_seed_of(input) % 3 == 0)
        check_page(input);
    check_true_log(input);
}

FUZZ(check)
