#include "rules/json/sieve.h"

#include <stdlib.h>

#include "base/memory.h"
#include "rules/json/reader.h"
#include "rules/json/selector.h"
#include "rules/verdict.h"

/* About what each takes, in bytes of a string. */
enum { WORK_OF_TOKEN = 16, WORK_OF_KEY = 256, WORK_OF_MATCH = 8 };

/* A value that has begun and not ended. */
typedef struct {
    size_t start;            /* of all that would go with it: its key, and the comma before that */
    size_t lost_before;      /* how many bytes had been cut by then */
    uint64_t removed_before; /* and how many parts */
    size_t child_start;      /* the next one's `start` */
    bool keeps_child;
} part;

struct km_json_sieve {
    km_json_duties *duties;
    km_buffer *body;
    km_json_reader *reader;
    size_t position, work;

    const km_json_selector **selectors; /* of every entry of every duty, in that order */
    size_t selector_count;
    part *parts;
    km_json_standing *standings; /* for each part, one for each selector */
    size_t depth, capacity;
    bool has_key; /* the innermost part has begun, and awaits its value */

    size_t settled, lost; /* of the first `settled` bytes, all but `lost` are now at the front */
    km_json_word_room room;
};

static void list_selectors(km_json_sieve *sieve, const km_json_rule *json) {
    for (const km_json_entry *entry = json->entries; entry < json->entries + json->entry_count; entry++) {
        sieve->selectors = km_resize(sieve->selectors, sieve->selector_count + entry->selector_count,
                                     sizeof(const km_json_selector *));
        for (size_t i = 0; i < entry->selector_count; i++)
            sieve->selectors[sieve->selector_count++] = &entry->selectors[i];
    }
}

km_json_sieve *km_json_sieve_new(km_json_duties *duties, km_buffer *body) {
    km_json_sieve *sieve = KM_NEW(km_json_sieve);
    sieve->duties = duties;
    sieve->body = body;
    sieve->reader = km_json_reader_new(km_buffer_slice(body));
    for (size_t i = 0; i < duties->count; i++)
        list_selectors(sieve, duties->items[i].rule->json);
    return sieve;
}

void km_json_sieve_free(km_json_sieve *sieve) {
    if (sieve == NULL)
        return;
    km_json_reader_free(sieve->reader);
    free(sieve->selectors);
    free(sieve->parts);
    free(sieve->standings);
    free(sieve);
}

size_t km_json_sieve_bytes(const km_json_sieve *sieve) {
    return sizeof *sieve + km_json_reader_bytes(sieve->reader) +
           sieve->capacity * (sizeof(part) + sieve->selector_count * sizeof(km_json_standing));
}

/* Closes the gap that earlier cuts left, up to `end`. */
static void settle(km_json_sieve *sieve, size_t end) {
    char *from = sieve->body->data + sieve->body->start + sieve->settled;
    if (sieve->lost > 0)
        memmove(from - sieve->lost, from, end - sieve->settled);
    sieve->settled = end;
}

/* It may take in earlier cuts, which `lost_before` leaves out. */
static void cut(km_json_sieve *sieve, size_t start, size_t end, size_t lost_before) {
    settle(sieve, KM_MAX(start, sieve->settled));
    sieve->settled = end;
    sieve->lost = lost_before + (end - start);
}

static km_json_standing *standings_at(const km_json_sieve *sieve, size_t level) {
    return sieve->standings + level * sieve->selector_count;
}

static void push(km_json_sieve *sieve) {
    if (sieve->depth == sieve->capacity) {
        sieve->capacity = 2 * sieve->capacity + 8;
        sieve->parts = km_resize(sieve->parts, sieve->capacity, sizeof(part));
        sieve->standings =
            km_resize(sieve->standings, sieve->capacity * sieve->selector_count, sizeof(km_json_standing));
    }
    sieve->parts[sieve->depth] =
        (part){.start = sieve->depth > 0 ? sieve->parts[sieve->depth - 1].child_start : 0,
               .lost_before = sieve->lost,
               .removed_before = sieve->duties->removed};
    sieve->depth++;
}

/* These return false for a refusal. `key` is NULL unless the part is a member of an object. */
static bool begin_part(km_json_sieve *sieve, const km_json_word *key, km_verdict *verdict) {
    push(sieve);
    km_json_standing *standings = standings_at(sieve, sieve->depth - 1);
    sieve->work += sieve->selector_count * (WORK_OF_MATCH + (key != NULL ? key->exact.len / 8 : 0));
    for (size_t i = 0; i < sieve->selector_count; i++) {
        const km_json_selector *selector = sieve->selectors[i];
        if (sieve->depth == 1) {
            standings[i] = km_json_selector_start(selector);
        } else if (!km_json_selector_enter(selector, standings_at(sieve, sieve->depth - 2) + i, key,
                                           &standings[i])) {
            km_json_duties_refuse(sieve->duties, KM_E_REQUEST_NOT_ALLOWED,
                                  "repeats a key that a rule looks for, in another case", verdict);
            return false;
        }
    }
    return true;
}

static void answer_tests(km_json_sieve *sieve, const km_json_token *token) {
    const km_json_standing *standings = standings_at(sieve, sieve->depth - 1);
    km_json_word word = {0};
    const km_json_word *value = NULL;
    for (size_t i = 0; i < sieve->selector_count; i++) {
        if (standings[i].answers == 0)
            continue;
        if (value == NULL && token->kind == KM_JSON_SCALAR) {
            word = km_json_scalar_read(
                km_slice_skip(km_slice_take(km_buffer_slice(sieve->body), token->end), token->start),
                &sieve->room);
            value = &word;
        }
        size_t tried = km_json_selector_answer(sieve->selectors[i], standings_at(sieve, sieve->depth - 2) + i,
                                               &standings[i], value);
        sieve->work += tried * (WORK_OF_MATCH + word.exact.len);
    }
}

static bool begin_value(km_json_sieve *sieve, const km_json_token *token, km_verdict *verdict) {
    if (sieve->has_key)
        answer_tests(sieve, token);
    else if (!begin_part(sieve, NULL, verdict))
        return false;
    sieve->has_key = false;
    sieve->parts[sieve->depth - 1].child_start = token->end;
    return true;
}

static bool entry_selects(const km_json_entry *entry, const km_json_standing *standings) {
    bool is_selected = km_json_selector_selects(&entry->selectors[0], &standings[0]);
    for (size_t i = 1; is_selected && i < entry->selector_count; i++)
        is_selected = !km_json_selector_selects(&entry->selectors[i], &standings[i]);
    return is_selected;
}

static bool refuse_by(const km_rule *rule, const km_json_entry *entry, km_verdict *verdict) {
    km_verdict_deny(verdict, KM_E_REQUEST_NOT_ALLOWED, "rule %s refuses what this request's body has at %s",
                    rule->name, entry->at);
    km_verdict_set_rule(verdict, rule->name);
    return false;
}

/* A `remove` that selects the whole body can only refuse it. */
static bool judge_part(km_json_sieve *sieve, bool *is_removed, km_verdict *verdict) {
    const km_json_standing *standings = standings_at(sieve, sieve->depth - 1);
    for (size_t i = 0; i < sieve->duties->count; i++) {
        km_json_duty *duty = &sieve->duties->items[i];
        const km_json_rule *json = duty->rule->json;
        for (size_t j = 0; j < json->entry_count; standings += json->entries[j++].selector_count) {
            if (!entry_selects(&json->entries[j], standings))
                continue;
            if (!json->entries[j].removes || sieve->depth == 1)
                return refuse_by(duty->rule, &json->entries[j], verdict);
            *is_removed = duty->has_removed = true;
        }
    }
    return true;
}

static bool end_part(km_json_sieve *sieve, size_t end, km_verdict *verdict) {
    bool is_removed = false;
    if (!judge_part(sieve, &is_removed, verdict))
        return false;
    const part *ended = &sieve->parts[--sieve->depth];
    if (is_removed) {
        cut(sieve, ended->start, end, ended->lost_before);
        sieve->duties->removed = ended->removed_before + 1;
    } else if (sieve->depth > 0) {
        sieve->parts[sieve->depth - 1].keeps_child = true;
    }
    return true;
}

/* A comma goes with the part after it, or at once if no part before it is left. */
static void pass_comma(km_json_sieve *sieve, const km_json_token *comma) {
    part *parent = &sieve->parts[sieve->depth - 1];
    parent->child_start = parent->keeps_child ? comma->start : comma->end;
    if (!parent->keeps_child)
        cut(sieve, comma->start, comma->end, sieve->lost);
}

static bool take_token(km_json_sieve *sieve, const km_json_token *token, km_verdict *verdict) {
    switch (token->kind) {
    case KM_JSON_KEY:
        sieve->has_key = true;
        sieve->work += WORK_OF_KEY + 2 * token->key.exact.len;
        return begin_part(sieve, &token->key, verdict);
    case KM_JSON_OPEN:
        return begin_value(sieve, token, verdict);
    case KM_JSON_SCALAR:
        return begin_value(sieve, token, verdict) && end_part(sieve, token->end, verdict);
    case KM_JSON_CLOSE:
        return end_part(sieve, token->end, verdict);
    case KM_JSON_COMMA:
        pass_comma(sieve, token);
        return true;
    default:
        return true;
    }
}

static km_sieve_result sift_token(km_json_sieve *sieve, km_verdict *verdict) {
    km_json_token token;
    km_error err;
    if (km_failed(km_json_read(sieve->reader, &token, &err))) {
        km_json_duties_refuse(sieve->duties, err.code, err.reason, verdict);
        return KM_SIEVE_REFUSED;
    }
    sieve->work += WORK_OF_TOKEN + token.end - sieve->position;
    sieve->position = token.end;
    if (token.kind != KM_JSON_END)
        return take_token(sieve, &token, verdict) ? KM_SIEVE_UNFINISHED : KM_SIEVE_REFUSED;
    settle(sieve, token.end);
    km_buffer_truncate(sieve->body, token.end - sieve->lost);
    return KM_SIEVE_PASSED;
}

km_sieve_result km_json_sieve_run(km_json_sieve *sieve, size_t *allowance, km_verdict *verdict) {
    km_sieve_result result = km_buffer_len(sieve->body) > 0 ? KM_SIEVE_UNFINISHED : KM_SIEVE_PASSED;
    for (sieve->work = 0; result == KM_SIEVE_UNFINISHED && sieve->work < *allowance;)
        result = sift_token(sieve, verdict);
    *allowance -= KM_MIN(sieve->work, *allowance);
    return result;
}
