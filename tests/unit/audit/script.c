#include "tests/unit/audit/script.h"

#include "audit/report/instant.h"

void script_add(km_buffer *log, const char *const *lines) {
    static unsigned seq;
    if (km_buffer_len(log) == 0)
        seq = 0;
    for (; *lines != NULL; lines++) {
        km_slice members = km_slice_of(*lines);
        km_slice run = km_slice_cut(&members, ' '), kind = km_slice_cut(&members, ' ');
        km_instant_text time = km_instant_format(SCRIPT_START_MS + (uint64_t)++seq * 1000);
        km_buffer_format(log,
                         "{\"v\":1,\"seq\":%u,\"time\":\"%sT%s.000Z\",\"run\":\"%.*s\",\"task\":\"%.*s\","
                         "\"kind\":\"%.*s\"%s",
                         seq, time.date, time.clock, KM_SLICE_ARGS(run), KM_SLICE_ARGS(run),
                         KM_SLICE_ARGS(kind), members.len > 0 ? "," : "");
        for (size_t i = 0; i < members.len; i++)
            km_buffer_add_byte(log, (char)(members.ptr[i] == '\'' ? '"' : members.ptr[i]));
        km_buffer_add_text(log, "}\n");
    }
}

const char *script_shown(viewing how, const km_buffer *log) {
    static km_buffer shown;
    KM_AUTO(km_buffer_drop) km_buffer parsed = {0};
    km_coverage coverage = viewing_run(how, km_buffer_slice(log), &shown);
    how.parses_all = true;
    km_coverage parsed_coverage = viewing_run(how, km_buffer_slice(log), &parsed);
    assert_string_equal(km_buffer_text(&shown), km_buffer_text(&parsed));
    assert_memory_equal(&coverage, &parsed_coverage, sizeof coverage);
    return km_buffer_text(&shown);
}
