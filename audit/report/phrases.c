#include "audit/report/phrases.h"

#include "base/text.h"

enum { VERDICT_COLUMNS = 6, MAX_ITEMS = 64, MAX_LINE_BYTES = 4096 };

static void add_gap(km_buffer *line) {
    km_buffer_add_text(line, "  ");
}

static void add_scalar(km_buffer *line, const json_t *value) {
    if (json_is_string(value))
        km_ink_add_word(line, km_value_text(value));
    else if (json_is_number(value))
        km_buffer_format(line, "%.16g", json_number_value(value));
    else if (json_is_boolean(value))
        km_buffer_add_text(line, json_is_true(value) ? "true" : "false");
    else
        km_buffer_add_text(line, json_is_array(value) ? "[...]" : json_is_object(value) ? "{...}" : "null");
}

/* Adds what goes before item `index`. False if the line is full: it then says how many are left out. */
static bool begin_item(km_buffer *line, size_t index, size_t count, const char *separator) {
    km_buffer_add_text(line, index > 0 ? separator : "");
    if (index < MAX_ITEMS && km_buffer_len(line) < MAX_LINE_BYTES)
        return true;
    km_buffer_format(line, "[+%zu more]", count - index);
    return false;
}

static km_slice name_at(void *member) {
    return (km_slice){json_object_iter_key(member), json_object_iter_key_len(member)};
}

/* Of any type. */
static void add_value(km_buffer *line, const json_t *value, const char *separator) {
    size_t count = json_array_size(value) + json_object_size(value);
    void *member = json_object_iter((json_t *)value);
    if (!json_is_array(value) && !json_is_object(value))
        add_scalar(line, value);
    for (size_t i = 0; i < count && begin_item(line, i, count, separator); i++) {
        if (member == NULL) {
            add_scalar(line, json_array_get(value, i));
            continue;
        }
        km_ink_add_word(line, name_at(member));
        km_buffer_add_byte(line, '=');
        add_scalar(line, json_object_iter_value(member));
        member = json_object_iter_next((json_t *)value, member);
    }
}

/* Adds `before` and the field, unless the record lacks it or it is an empty list. */
static bool add_field(km_buffer *line, const char *before, const km_event *event, const char *name) {
    const json_t *value = km_event_field(event, name);
    bool is_list = json_is_array(value) || json_is_object(value);
    if (value == NULL || (is_list && json_array_size(value) + json_object_size(value) == 0))
        return false;
    km_buffer_add_text(line, before);
    add_value(line, value, " ");
    return true;
}

static void add_amount(km_buffer *line, const char *before, const km_event *event, const char *name,
                       void (*add)(km_buffer *, uint64_t)) {
    if (!json_is_number(km_event_field(event, name)))
        return;
    km_buffer_add_text(line, before);
    add(line, km_event_count(event, name));
}

static void add_prose(km_buffer *line, const char *before, const km_event *event, const char *name) {
    if (km_event_text(event, name).len == 0)
        return;
    km_buffer_add_text(line, before);
    km_ink_add_prose(line, km_event_text(event, name));
}

/* GET host:port/path. */
static void add_target(km_buffer *line, km_slice method, km_slice host, uint64_t port, km_slice path) {
    if (method.len > 0) {
        km_ink_add_word(line, method);
        km_buffer_add_byte(line, ' ');
    }
    bool shows_port = port != 0 && (port != 443 || method.len == 0);
    bool is_bracketed = shows_port && km_slice_has(host, ':');
    km_ink_use(line, KM_INK_BOLD);
    km_buffer_add_text(line, is_bracketed ? "[" : "");
    km_ink_add_word(line, host.len > 0 ? host : KM_SLICE("?"));
    km_buffer_add_text(line, is_bracketed ? "]" : "");
    km_ink_use(line, KM_INK_PLAIN);
    if (shows_port) {
        km_buffer_add_byte(line, ':');
        km_buffer_add_number(line, port);
    }
    if (path.len > 0) {
        km_buffer_add_text(line, path.ptr[0] == '/' ? "" : " ");
        km_ink_add_word(line, path);
    }
}

/* What a later record of a passage is about. */
static void add_subject(km_buffer *line, const km_event *event) {
    const km_passage *passage = event->passage;
    if (passage != NULL && passage->host.len > 0)
        add_target(line, passage->method, passage->host, passage->port, passage->path);
    else if (!add_field(line, "request ", event, "req") && !add_field(line, "fetch ", event, "fetch") &&
             !add_field(line, "connection ", event, "conn"))
        add_field(line, "", event, "program");
}

static void add_secrets(km_buffer *line, const km_event *event) {
    km_ink_use(line, KM_INK_KEY);
    add_field(line, "  key ", event, "secrets");
    km_ink_use(line, KM_INK_PLAIN);
}

/* The reason gets a line to itself, and an allow needs none. */
static void add_grounds(km_buffer *line, const km_event *event) {
    if (km_slice_is(event->decision, "allow"))
        return;
    km_ink_use(line, KM_INK_DIM);
    if (!km_slice_is(event->kind, "exec") && !km_slice_is(event->kind, "approval"))
        add_field(line, "  by ", event, "program");
    add_field(line, "  approval ", event, "approval");
    km_ink_use(line, km_slice_is(event->decision, "deny") ? KM_INK_BAD : KM_INK_WARY);
    add_field(line, "\n", event, "code");
    km_ink_use(line, KM_INK_DIM);
    add_field(line, " by rule ", event, "rule");
    add_prose(line, ": ", event, "reason");
}

static void say_request(km_buffer *line, const km_event *event) {
    add_target(line, km_event_text(event, "method"), event->host, km_event_count(event, "port"),
               km_event_text(event, "path"));
    add_field(line, "  pushes ", event, "refs");
    add_field(line, "  parts removed: ", event, "removed");
    add_secrets(line, event);
    add_grounds(line, event);
}

static void say_connection(km_buffer *line, const km_event *event) {
    if (add_field(line, "", event, "protocol"))
        km_buffer_add_byte(line, ' ');
    if (!add_field(line, "datagrams: ", event, "count"))
        add_target(line, (km_slice){0}, event->host, km_event_count(event, "port"), (km_slice){0});
    add_field(line, "  from ", event, "peer");
    add_grounds(line, event);
}

/* Without its type, so that the lookups of both kinds of address are one line. */
static void say_lookup(km_buffer *line, const km_event *event) {
    add_target(line, (km_slice){0}, event->host, 0, (km_slice){0});
    add_grounds(line, event);
}

static bool is_called(km_slice program, km_slice name) {
    return km_slice_ends(program, name) &&
           (program.len == name.len || program.ptr[program.len - name.len - 1] == '/');
}

/* A program chooses its own first argument, so the file that runs stands in its place. */
static void say_exec(km_buffer *line, const km_event *event) {
    const json_t *argv = km_event_field(event, "argv");
    km_slice program = km_event_text(event, "program"), name = km_value_text(json_array_get(argv, 0));
    km_ink_use(line, KM_INK_BOLD);
    km_ink_add_word(line, program.len > 0 ? program : name.len > 0 ? name : KM_SLICE("?"));
    km_ink_use(line, KM_INK_PLAIN);
    for (size_t i = 1; i < json_array_size(argv) && begin_item(line, i, json_array_size(argv), " "); i++)
        add_scalar(line, json_array_get(argv, i));
    km_ink_use(line, KM_INK_DIM);
    if (program.len > 0 && name.len > 0 && !is_called(program, name)) {
        km_buffer_add_text(line, "  as ");
        km_ink_add_word(line, name);
    }
    add_field(line, "  script ", event, "script");
    if (json_is_true(km_event_field(event, "unverified")))
        km_ink_add(line, KM_INK_WARY, "  unverified");
    add_grounds(line, event);
}

static void say_syscall(km_buffer *line, const km_event *event) {
    add_field(line, "", event, "name");
    add_grounds(line, event);
}

static void say_approval(km_buffer *line, const km_event *event) {
    add_subject(line, event);
    add_field(line, "  answered by ", event, "user");
    km_ink_use(line, KM_INK_DIM);
    add_amount(line, "  after ", event, "ms", km_ink_add_duration);
    if (km_slice_is(km_event_text(event, "scope"), "run"))
        km_buffer_add_text(line, ", for the whole run");
    add_grounds(line, event);
}

static void add_transfer(km_buffer *line, const km_event *event) {
    add_amount(line, "  ", event, "ms", km_ink_add_duration);
    add_amount(line, ", sent ", event, "sent", km_ink_add_size);
    add_amount(line, ", got ", event, "received", km_ink_add_size);
}

void km_phrase_add_ending(km_buffer *line, const km_event *event) {
    uint64_t status = km_event_count(event, "status");
    km_ink_add(line, KM_INK_DIM, "  -> ");
    km_ink_use(line, status > 0 && status < 400 ? KM_INK_GOOD : KM_INK_WARY);
    if (status > 0)
        km_buffer_add_number(line, status);
    else
        km_ink_add(line, KM_INK_PLAIN, km_slice_is(event->kind, "close") ? "closed" : "no answer");
    km_ink_use(line, KM_INK_DIM);
    add_transfer(line, event);
    km_ink_use(line, KM_INK_WARY);
    if (km_event_count(event, "scrubbed") > 0)
        add_field(line, "  keys scrubbed: ", event, "scrubbed");
    add_prose(line, "\ncut short: ", event, "aborted");
}

bool km_phrase_is_ending(const km_event *event) {
    return km_slice_is(event->kind, "response") || km_slice_is(event->kind, "close") ||
           km_slice_is(event->kind, "fetched");
}

static void say_ending(km_buffer *line, const km_event *event) {
    add_subject(line, event);
    km_phrase_add_ending(line, event);
}

static void say_run(km_buffer *line, const km_event *event) {
    km_ink_use(line, KM_INK_BOLD);
    if (!add_field(line, "", event, "argv") && !add_field(line, "token ", event, "token"))
        km_buffer_add_text(line, "(no command)");
    km_ink_use(line, KM_INK_DIM);
    add_field(line, "\nrun ", event, "run");
    add_field(line, ", task ", event, "task");
    add_field(line, ", tool ", event, "tool");
    add_field(line, ", by ", event, "user");
    add_field(line, " on ", event, "machine");
    add_field(line, " in ", event, "folder");
    add_field(line, "\nattached to ", event, "attached");
    add_field(line, "\ntrace ", event, "trace");
    add_field(line, "\nlabels ", event, "labels");
    km_ink_use(line, KM_INK_KEY);
    add_field(line, "\nkeys ", event, "keys");
}

static void say_exit(km_buffer *line, const km_event *event) {
    bool is_own_end = km_slice_is(km_event_text(event, "cause"), "exit");
    km_ink_use(line, is_own_end && km_event_count(event, "status") == 0 ? KM_INK_GOOD : KM_INK_WARY);
    if (!add_field(line, "status ", event, "status"))
        km_buffer_add_text(line, "no status");
    if (!is_own_end)
        add_field(line, ", ended by ", event, "cause");
    km_ink_use(line, KM_INK_PLAIN);
    add_gap(line);
    km_ink_add_many(line, km_event_count(event, "requests"), "request");
    add_amount(line, ", denials: ", event, "denied", km_ink_add_count);
    km_ink_use(line, KM_INK_DIM);
    add_transfer(line, event);
    add_amount(line, ", CPU ", event, "cpu_ms", km_ink_add_duration);
    add_amount(line, ", memory ", event, "memory_peak", km_ink_add_size);
}

/* An alert, or a cap. */
static void say_alarm(km_buffer *line, const km_event *event) {
    km_ink_use(line, km_slice_is(event->kind, "alert") ? KM_INK_BAD : KM_INK_WARY);
    add_field(line, "", event, km_slice_is(event->kind, "alert") ? "signal" : "cap");
    km_ink_use(line, KM_INK_PLAIN);
    if (event->host.len > 0) {
        add_gap(line);
        add_target(line, (km_slice){0}, event->host, 0, (km_slice){0});
    }
    add_secrets(line, event);
    if (!km_slice_is(km_event_text(event, "action"), "alert"))
        add_field(line, "  action: ", event, "action");
    km_ink_use(line, KM_INK_DIM);
    add_field(line, "  by ", event, "program");
    add_prose(line, "\n", event, "reason");
}

static bool is_on_every_line(km_slice name) {
    static const char *const names[] = {"v",    "seq",  "time", "run",  "task",   "tool", "trace",
                                        "kind", "prev", "lost", "torn", "signer", "sig",  "seal"};
    for (size_t i = 0; i < KM_COUNT(names); i++)
        if (km_slice_is(name, names[i]))
            return true;
    return false;
}

/* For the rare kinds, and those of a later release. */
static void say_all(km_buffer *line, const km_event *event) {
    json_t *object = (json_t *)event->object;
    size_t shown = 0, left = json_object_size(object);
    for (void *member = json_object_iter(object); member != NULL;
         member = json_object_iter_next(object, member), left--) {
        if (is_on_every_line(name_at(member)))
            continue;
        if (!begin_item(line, shown, shown + left, " "))
            return;
        shown++;
        km_ink_use(line, KM_INK_DIM);
        km_ink_add_word(line, name_at(member));
        km_ink_add(line, KM_INK_DIM, "=");
        add_value(line, json_object_iter_value(member), ",");
    }
}

static void pad(km_buffer *line, size_t used, size_t columns) {
    do
        km_buffer_add_byte(line, ' ');
    while (++used < columns);
}

static void add_verdict(km_buffer *line, const km_event *event) {
    static const struct {
        const char *decision, *word;
        km_ink ink;
    } verdicts[] = {
        {"allow", "allow", KM_INK_GOOD}, {"deny", "DENY", KM_INK_BAD}, {"escalate", "ASK", KM_INK_WARY}};
    bool is_alert = km_slice_is(event->kind, "alert");
    const char *word = is_alert ? "ALERT" : event->decision.len > 0 ? "?" : "";
    km_ink ink = is_alert ? KM_INK_ALARM : KM_INK_PLAIN;
    for (size_t i = 0; i < KM_COUNT(verdicts); i++)
        if (km_slice_is(event->decision, verdicts[i].decision)) {
            word = verdicts[i].word;
            ink = verdicts[i].ink;
        }
    km_ink_add(line, ink, word);
    pad(line, strlen(word), VERDICT_COLUMNS);
}

void km_phrase_add_story(km_buffer *line, const km_event *event) {
    static const struct {
        const char *kind;
        void (*say)(km_buffer *line, const km_event *event);
    } kinds[] = {{"request", say_request},    {"response", say_ending}, {"exec", say_exec},
                 {"connect", say_connection}, {"close", say_ending},    {"dns", say_lookup},
                 {"judge", say_request},      {"fetch", say_request},   {"fetched", say_ending},
                 {"syscall", say_syscall},    {"alert", say_alarm},     {"approval", say_approval},
                 {"cap", say_alarm},          {"run", say_run},         {"exit", say_exit}};
    size_t i = 0;
    while (i < KM_COUNT(kinds) && !km_slice_is(event->kind, kinds[i].kind))
        i++;
    (i < KM_COUNT(kinds) ? kinds[i].say : say_all)(line, event);
    km_ink_use(line, KM_INK_BAD);
    add_field(line, "\nrecords lost before this one: ", event, "lost");
}

void km_phrase_add(km_buffer *line, const km_event *event) {
    add_verdict(line, event);
    km_ink_add_word(line, event->kind);
    pad(line, event->kind.len, KM_PHRASE_INDENT - VERDICT_COLUMNS);
    km_phrase_add_story(line, event);
}
