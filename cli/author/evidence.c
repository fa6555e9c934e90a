#include "cli/author/evidence.h"

#include <stdlib.h>

#include "base/memory.h"

enum { MAX_MIB = 128, MAX_HISTORIES = 1024, BYTES_TO_INDEX = 128 };

const char *km_evidence_keep(km_evidence *evidence, const char *text) {
    if (text == NULL || text[0] == '\0')
        return "";
    evidence->bytes += strlen(text) + sizeof(max_align_t);
    return km_arena_text(&evidence->arena, km_slice_of(text));
}

void *km_evidence_slot(km_evidence *evidence, const char *key, size_t size, bool *is_new) {
    void *slot = km_index_get(&evidence->known, km_slice_of(key));
    if (is_new != NULL)
        *is_new = slot == NULL;
    if (slot == NULL) {
        slot = km_arena_alloc(&evidence->arena, 1, size);
        evidence->bytes += size + BYTES_TO_INDEX;
        km_index_put(&evidence->known, &evidence->arena, km_slice_of(km_evidence_keep(evidence, key)), slot);
    }
    return slot;
}

km_history *km_evidence_history(km_evidence *evidence, const char *task, const char *tool) {
    KM_AUTO(km_free_drop) char *key = km_format("history %s %s", task, tool);
    bool is_new = false;
    km_history *history = km_evidence_slot(evidence, key, sizeof *history, &is_new);
    if (is_new) {
        history->task = km_evidence_keep(evidence, task);
        history->tool = km_evidence_keep(evidence, tool);
        KM_APPEND(&evidence->arena, evidence->histories, evidence->count, history);
    }
    return history;
}

km_sighting *km_evidence_sighting(km_evidence *evidence, km_history *history, km_sighting seen) {
    const char **texts[] = {&seen.host,      &seen.name,      &seen.path, &seen.project,
                            &seen.called[0], &seen.called[1], &seen.code, &seen.preset};
    for (size_t i = 0; i < KM_COUNT(texts); i++)
        *texts[i] = *texts[i] != NULL ? *texts[i] : "";
    KM_AUTO(km_free_drop)
    char *key = km_format("sighting %s %s %d %s %u %d %zu %zu %s%s%s", history->task, history->tool,
                          seen.kind, seen.host, seen.port, seen.is_writable, strlen(seen.name),
                          strlen(seen.project), seen.name, seen.project, seen.path);
    bool is_new = false;
    km_sighting *kept = km_evidence_slot(evidence, key, sizeof *kept, &is_new);
    if (is_new) {
        for (size_t i = 0; i < KM_COUNT(texts); i++)
            *texts[i] = km_evidence_keep(evidence, *texts[i]);
        *kept = seen;
        KM_APPEND(&evidence->arena, history->sightings, history->count, kept);
    }
    return kept;
}

KM_RESULT km_evidence_check_room(const km_evidence *evidence, km_error *err) {
    if (evidence->bytes <= KM_MIB(MAX_MIB) && evidence->count <= MAX_HISTORIES)
        return KM_OK;
    return km_fail(err, KM_E_USAGE,
                   "the logs are over the limit of %d MiB of different facts, or %d tasks and tools; choose "
                   "some with --task, --tool or --run",
                   MAX_MIB, MAX_HISTORIES);
}

static int compare_histories(const void *left, const void *right) {
    const km_history *a = *(km_history *const *)left;
    const km_history *b = *(km_history *const *)right;
    return strcmp(a->task, b->task) != 0 ? strcmp(a->task, b->task) : strcmp(a->tool, b->tool);
}

static int compare_sightings(const void *left, const void *right) {
    const km_sighting *a = *(km_sighting *const *)left;
    const km_sighting *b = *(km_sighting *const *)right;
    const int orders[] = {
        (int)a->kind - (int)b->kind,    strcmp(a->host, b->host), a->port - b->port,
        strcmp(a->name, b->name),       strcmp(a->path, b->path), strcmp(a->project, b->project),
        a->is_writable - b->is_writable};
    for (size_t i = 0; i < KM_COUNT(orders); i++)
        if (orders[i] != 0)
            return orders[i];
    return 0;
}

void km_evidence_sort(km_evidence *evidence) {
    if (evidence->count > 1)
        qsort((void *)evidence->histories, evidence->count, sizeof(km_history *), compare_histories);
    for (size_t i = 0; i < evidence->count; i++) {
        km_history *history = evidence->histories[i];
        if (history->count > 1)
            qsort((void *)history->sightings, history->count, sizeof(km_sighting *), compare_sightings);
    }
}

void km_evidence_drop(km_evidence *evidence) {
    km_arena_drop(&evidence->arena);
}
