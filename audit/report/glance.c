#include "audit/report/glance.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "audit/report/instant.h"
#include "base/memory.h"

enum { MAX_LINE_BYTES = 4096 };
enum { TIME = 1, RUN, TASK, TOOL, TRACE, KIND, DECISION, HOST };

#define CHARACTERS "[ !#-\\[\\]-~]*+" /* printable ASCII, less the quote and the backslash */
#define STRING "\"" CHARACTERS "\""
#define CAPTURED(name) ",\"" name "\":\"(" CHARACTERS ")\""
#define VALUE "(?:" STRING "|0|[1-9][0-9]{0,18}+|true|false|\\[(?:" STRING "(?:," STRING ")*+)?+\\])"
/* The parser takes the last of two members with one name, so none may repeat what was captured. */
#define OTHER_MEMBER ",\"(?!(?:time|run|task|tool|trace|kind|decision|host)\")[a-z_]++\":" VALUE

/* clang-format off */
static const char plain_record[] =
    "\\{\"v\":1,\"seq\":[1-9][0-9]{0,18}+" CAPTURED("time") CAPTURED("run") CAPTURED("task")
    "(?:" CAPTURED("tool") ")?+(?:" CAPTURED("trace") ")?+" CAPTURED("kind")
    "(?:" OTHER_MEMBER "|" CAPTURED("decision") "|" CAPTURED("host") ")*+\\}\\z";
/* clang-format on */

struct km_glancer {
    pcre2_code *code;
    pcre2_match_data *match;
};

km_glancer *km_glancer_new(void) {
    int error = 0;
    PCRE2_SIZE offset = 0;
    km_glancer *glancer = KM_NEW(km_glancer);
    glancer->code = km_must(pcre2_compile((PCRE2_SPTR)plain_record, PCRE2_ZERO_TERMINATED, PCRE2_ANCHORED,
                                          &error, &offset, NULL));
    pcre2_jit_compile(glancer->code, PCRE2_JIT_COMPLETE); /* where that is forbidden, it is interpreted */
    glancer->match = km_must(pcre2_match_data_create_from_pattern(glancer->code, NULL));
    return glancer;
}

void km_glancer_free(km_glancer *glancer) {
    pcre2_match_data_free(glancer->match);
    pcre2_code_free(glancer->code);
    free(glancer);
}

bool km_glance(km_glancer *glancer, km_slice line, km_event *out) {
    if (line.len > MAX_LINE_BYTES)
        return false;
    int count = pcre2_match(glancer->code, (PCRE2_SPTR)line.ptr, line.len, 0, 0, glancer->match, NULL);
    const PCRE2_SIZE *ends = pcre2_get_ovector_pointer(glancer->match);
    km_slice fields[HOST + 1] = {{0}};
    for (size_t i = TIME; (int)i < count; i++)
        if (ends[2 * i] != PCRE2_UNSET)
            fields[i] = (km_slice){line.ptr + ends[2 * i], ends[2 * i + 1] - ends[2 * i]};
    *out = (km_event){.bytes = line,
                      .run = fields[RUN],
                      .task = fields[TASK],
                      .tool = fields[TOOL],
                      .trace = fields[TRACE],
                      .kind = fields[KIND],
                      .decision = fields[DECISION],
                      .host = fields[HOST]};
    return out->kind.len > 0 && out->run.len > 0 && out->run.len <= KM_RUN_ID_MAX_BYTES &&
           km_instant_parse(fields[TIME], &out->time_ms);
}
