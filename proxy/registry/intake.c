#include "proxy/registry/intake.h"

#include <stdlib.h>

#include "base/memory.h"
#include "proxy/held_body.h"
#include "proxy/registry/html.h"
#include "proxy/scrub/decoder.h"

#define STEP_BYTES KM_KIB(256)
#define PIECE_BYTES KM_KIB(32)
/* HTML is read in one go. */
#define HTML_MAX_BYTES KM_MIB(16)

struct km_intake {
    km_share *share;
    size_t charged;
    const km_package_demand *demand;
    km_intake_fn *on_done;
    void *owner;
    km_job job;

    km_decoder *decoder; /* NULL if it is not compressed, or no longer */
    km_buffer backlog;
    bool has_more; /* the decoder has, with no more input */
    bool has_ended;
    km_outline outline;
};

/* Documents that waited for each other's memory would wait for ever, so one that does not fit is refused. */
static KM_RESULT settle(km_intake *intake, km_error *err) {
    size_t before = intake->charged;
    km_share_charge(intake->share, &intake->charged,
                    sizeof *intake + intake->backlog.capacity + km_outline_bytes(&intake->outline) +
                        (intake->decoder != NULL ? km_decoder_bytes(intake->decoder) : 0));
    if (KM_MAX(km_buffer_len(&intake->backlog), km_buffer_len(&intake->outline.text)) >
        KM_HELD_BODY_MAX_BYTES)
        return km_fail(err, KM_E_UPSTREAM_PROTOCOL,
                       "the registry's document on %s is over the limit of 64 MiB",
                       intake->demand->package.name);
    if (intake->charged > before && km_share_is_spent(intake->share))
        return km_fail(err, KM_E_RATE_LIMITED, KM_SHARE_SPENT_REASON);
    return KM_OK;
}

static bool has_work(const km_intake *intake) {
    return km_buffer_len(&intake->backlog) > 0 || intake->has_more;
}

static KM_RESULT decode_some(km_intake *intake, km_error *err) {
    km_buffer *text = &intake->outline.text;
    for (size_t done = 0; done < STEP_BYTES && has_work(intake); done += PIECE_BYTES) {
        km_slice given = km_slice_take(km_buffer_slice(&intake->backlog), PIECE_BYTES);
        km_slice left = given;
        size_t produced = 0;
        if (km_failed(km_decode(intake->decoder, &left, km_buffer_reserve(text, PIECE_BYTES), PIECE_BYTES,
                                &produced, err)))
            return km_fail(err, KM_E_UPSTREAM_PROTOCOL, "the registry's document can't be decompressed");
        km_buffer_commit(text, produced);
        km_buffer_consume(&intake->backlog, given.len - left.len);
        intake->has_more = produced == PIECE_BYTES;
    }
    return KM_OK;
}

static KM_RESULT end_decoding(km_intake *intake, km_error *err) {
    if (!km_decoder_is_whole(intake->decoder))
        return km_fail(err, KM_E_UPSTREAM_PROTOCOL, "the registry's compressed document is cut short");
    km_decoder_free(intake->decoder);
    intake->decoder = NULL;
    km_buffer_drop(&intake->backlog);
    return KM_OK;
}

/* Whatever its Content-Type says, which a folder of files behind a web server gets wrong. */
static bool is_html(const km_intake *intake) {
    return intake->demand->registry.type == KM_REGISTRY_PYPI &&
           intake->demand->package.part != KM_PACKAGE_API && intake->outline.scanned == 0 &&
           !km_slice_starts(km_slice_trim(km_buffer_slice(&intake->outline.text)), KM_SLICE("{"));
}

static KM_RESULT convert_html(km_intake *intake, km_error *err) {
    const char *project = intake->demand->package.name;
    if (km_buffer_len(&intake->outline.text) > HTML_MAX_BYTES)
        return km_fail(err, KM_E_UPSTREAM_PROTOCOL, "the registry's HTML on %s is over the limit of 16 MiB",
                       project);
    KM_AUTO(km_buffer_drop) km_buffer html = intake->outline.text;
    intake->outline.text = (km_buffer){0};
    km_html_to_json(km_buffer_slice(&html), project, KM_HELD_BODY_MAX_BYTES, &intake->outline.text);
    return KM_OK;
}

static KM_RESULT step(km_intake *intake, bool *is_done, km_error *err) {
    if (has_work(intake))
        KM_TRY(decode_some(intake, err));
    else if (!intake->has_ended)
        return KM_OK;
    else if (intake->decoder != NULL)
        KM_TRY(end_decoding(intake, err));
    else if (is_html(intake))
        KM_TRY(convert_html(intake, err));
    else
        KM_TRY(km_outline_scan(&intake->outline, STEP_BYTES, is_done, err));
    return settle(intake, err);
}

static void on_turn(km_job *job) {
    km_intake *intake = KM_OWNER(job, km_intake, job);
    if (!km_share_gives_turn(intake->share, job))
        return;
    intake->share->effort += KM_EFFORT_OF_HANDSHAKE;
    km_error err;
    bool is_done = false;
    if (km_failed(step(intake, &is_done, &err)))
        intake->on_done(intake->owner, &err);
    else if (is_done)
        intake->on_done(intake->owner, NULL);
    else if (has_work(intake) || intake->has_ended)
        km_defer_to_next_turn(intake->share->loop, job);
}

static void wake(km_intake *intake) {
    if (intake->job.queue == NULL)
        km_defer(intake->share->loop, KM_PHASE_WORK, &intake->job);
}

km_intake *km_intake_new(km_share *share, const km_package_demand *demand, km_intake_fn *on_done,
                         void *owner) {
    km_intake *intake = KM_NEW(km_intake);
    *intake =
        (km_intake){.share = share,
                    .demand = demand,
                    .on_done = on_done,
                    .owner = owner,
                    .job.run = on_turn,
                    .outline.max_depth = demand->registry.type == KM_REGISTRY_NPM ? 2 : KM_OUTLINE_MAX_DEPTH};
    return intake;
}

KM_RESULT km_intake_begin(km_intake *intake, const km_head *response, km_error *err) {
    const km_field *encoding = km_fields_find(response->fields, KM_SLICE("content-encoding"));
    km_coding coding = encoding != NULL ? km_coding_named(encoding->value) : KM_CODING_NONE;
    if (coding == KM_CODING_UNKNOWN)
        return km_fail(err, KM_E_UPSTREAM_PROTOCOL,
                       "the registry's document has an unknown content encoding");
    if (coding != KM_CODING_NONE)
        intake->decoder = km_decoder_new(coding);
    return settle(intake, err);
}

KM_RESULT km_intake_add(km_intake *intake, km_slice data, km_error *err) {
    km_buffer_add(intake->decoder != NULL ? &intake->backlog : &intake->outline.text, data);
    if (has_work(intake))
        wake(intake);
    return settle(intake, err);
}

void km_intake_end(km_intake *intake) {
    intake->has_ended = true;
    wake(intake);
}

km_outline *km_intake_outline(km_intake *intake) {
    return &intake->outline;
}

void km_intake_drop(km_intake **intake) {
    km_intake *self = *intake;
    if (self == NULL)
        return;
    km_share_withdraw(self->share, &self->job);
    if (self->decoder != NULL)
        km_decoder_free(self->decoder);
    km_buffer_drop(&self->backlog);
    km_outline_drop(&self->outline);
    km_share_charge(self->share, &self->charged, 0);
    free(self);
    *intake = NULL;
}
