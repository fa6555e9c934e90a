#include "audit/report/ocsf_classes.h"

#include <inttypes.h>

#include "audit/report/passages.h"
#include "base/memory.h"
#include "base/text.h"

enum { OTHER = 99 };

typedef struct {
    unsigned uid;
    const char *name, *category;
} event_class;

static const event_class base_event = {0, "Base Event", "Uncategorized"},
                         process_activity = {1007, "Process Activity", "System Activity"},
                         detection_finding = {2004, "Detection Finding", "Findings"},
                         network_activity = {4001, "Network Activity", "Network Activity"},
                         http_activity = {4002, "HTTP Activity", "Network Activity"},
                         dns_activity = {4003, "DNS Activity", "Network Activity"};

static void put_class(km_ocsf_draft *draft, const event_class *class, unsigned activity, km_slice caption) {
    km_ocsf_put(draft, "class_uid", json_integer(class->uid));
    km_ocsf_put(draft, "class_name", json_string(class->name));
    km_ocsf_put(draft, "category_uid", json_integer(class->uid / 1000));
    km_ocsf_put(draft, "category_name", json_string(class->category));
    km_ocsf_put(draft, "activity_id", json_integer(activity));
    km_ocsf_put(draft, "activity_name", km_ocsf_text(caption));
    km_ocsf_put(draft, "type_uid", json_integer(class->uid * 100 + activity));
}

static bool is_kind(const km_ocsf_draft *draft, const char *kind) {
    return km_slice_is(draft->record->kind, kind);
}

/* Is it a number that counts from 1? */
static bool has_number(const km_ocsf_draft *draft, const char *field) {
    uint64_t number = km_event_count(draft->record, field);
    return number > 0 && (double)number == json_number_value(km_event_field(draft->record, field));
}

static bool has_pid(const km_ocsf_draft *draft, const char *field) {
    return has_number(draft, field) && km_event_count(draft->record, field) <= INT32_MAX;
}

/* As in "5f2c9a1e7b3d4c60-req-3", since each run counts its own. */
static json_t *take_uid(km_ocsf_draft *draft, const char *field) {
    if (!has_number(draft, field))
        return NULL;
    KM_AUTO(km_buffer_drop) km_buffer uid = {0};
    km_buffer_add(&uid, draft->record->run);
    km_buffer_format(&uid, "-%s-%" PRIu64, field, km_event_count(draft->record, field));
    km_ocsf_discard(draft, field);
    return km_ocsf_text(km_buffer_slice(&uid));
}

static json_t *take_process(km_ocsf_draft *draft) {
    if (!has_pid(draft, "pid"))
        return NULL;
    km_slice path = km_event_text(draft->record, "program"), name = path;
    for (km_slice rest = path; rest.len > 0;)
        name = km_slice_cut(&rest, '/');
    json_t *process = km_must(json_pack("{s:o}", "pid", km_ocsf_take_count(draft, "pid", INT32_MAX)));
    if (name.len == 0)
        return process;
    json_object_set_new(process, "name", km_ocsf_text(name));
    json_object_set_new(process, "file",
                        json_pack("{s:o, s:o, s:i, s:s}", "name", km_ocsf_text(name), "path",
                                  km_ocsf_take_text(draft, "program"), "type_id", 1, "type", "Regular File"));
    return process;
}

/* What a response or an answer is about stands only in the record that began it. */
static km_passage subject_of(km_ocsf_draft *draft) {
    const km_event *record = draft->record;
    km_passage subject = record->is_sequel ? *record->passage : (km_passage){0};
    if (record->host.len > 0)
        subject = (km_passage){.host = record->host,
                               .method = km_event_text(record, "method"),
                               .path = km_event_text(record, "path")};
    return subject;
}

static json_t *take_destination(km_ocsf_draft *draft) {
    km_passage subject = subject_of(draft);
    json_t *literal = km_ocsf_address(subject.host);
    json_t *ip = literal != NULL ? literal : km_ocsf_take_address(draft, "address");
    if (ip == NULL && subject.host.len == 0)
        return NULL;
    json_t *port = km_ocsf_take_count(draft, "port", UINT16_MAX);
    if (port == NULL && subject.port > 0 && subject.port <= UINT16_MAX)
        port = json_integer((json_int_t)subject.port);
    if (draft->record->host.len > 0)
        km_ocsf_discard(draft, "host");
    return json_pack("{s:o*, s:o*, s:o*}", "hostname", literal != NULL ? NULL : km_ocsf_text(subject.host),
                     "ip", ip, "port", port);
}

/* `peer` is 192.0.2.1:4000 or [2001:db8::1]:4000. It stays in `unmapped` for its port. */
static json_t *peer_address(const km_ocsf_draft *draft) {
    km_slice peer = km_event_text(draft->record, "peer");
    if (!km_slice_starts(peer, KM_SLICE("[")))
        return km_ocsf_address(km_slice_cut(&peer, ':'));
    peer = km_slice_skip(peer, 1);
    return km_ocsf_address(km_slice_cut(&peer, ']'));
}

static void put_connection(km_ocsf_draft *draft) {
    bool is_inbound = is_kind(draft, "return");
    if (!km_ocsf_put(draft, "src_endpoint.ip",
                     is_inbound ? km_ocsf_take_address(draft, "from") : peer_address(draft)))
        km_ocsf_put(draft, "src_endpoint.uid", km_ocsf_text(draft->record->run));
    km_ocsf_put(draft, "dst_endpoint", take_destination(draft));
    km_ocsf_put_enum(draft, "connection_info.direction", is_inbound ? 1 : 2,
                     is_inbound ? "Inbound" : "Outbound");
    km_ocsf_put(draft, "connection_info.uid", take_uid(draft, "conn"));
    km_ocsf_put(draft, "actor.process", take_process(draft));
}

static void put_ending(km_ocsf_draft *draft) {
    bool is_cut = km_ocsf_put(draft, "status_detail", km_ocsf_take_text(draft, "aborted"));
    km_ocsf_put_enum(draft, "status", is_cut ? 2 : 1, is_cut ? "Failure" : "Success");
    km_ocsf_put(draft, "duration", km_ocsf_take_count(draft, "ms", INT64_MAX));
    km_ocsf_put(draft, "traffic.bytes_out", km_ocsf_take_count(draft, "sent", INT64_MAX));
    km_ocsf_put(draft, "traffic.bytes_in", km_ocsf_take_count(draft, "received", INT64_MAX));
}

static void put_method(km_ocsf_draft *draft, km_slice method) {
    static const char *const methods[][2] = {
        {"", "Unknown"},    {"CONNECT", "Connect"}, {"DELETE", "Delete"}, {"GET", "Get"},
        {"HEAD", "Head"},   {"OPTIONS", "Options"}, {"POST", "Post"},     {"PUT", "Put"},
        {"TRACE", "Trace"}, {"PATCH", "Patch"}};
    unsigned id = 0;
    while (id < KM_COUNT(methods) && !km_slice_is(method, methods[id][0]))
        id++;
    if (id < KM_COUNT(methods))
        put_class(draft, &http_activity, id, km_slice_of(methods[id][1]));
    else
        put_class(draft, &http_activity, OTHER, method);
    if (km_ocsf_put(draft, "http_request.http_method", km_ocsf_text(method)) &&
        km_slice_eq(method, km_event_text(draft->record, "method")))
        km_ocsf_discard(draft, "method");
}

static bool as_http(km_ocsf_draft *draft) {
    const char *counter = has_number(draft, "req") ? "req" : "fetch";
    if (!has_number(draft, counter))
        return false;
    km_passage subject = subject_of(draft);
    put_method(draft, subject.method);
    km_ocsf_put(draft, "http_request.uid", take_uid(draft, counter));
    if (km_ocsf_put(draft, "http_request.url.path", km_ocsf_text(subject.path)))
        km_ocsf_put(draft, "http_request.url.hostname", km_ocsf_text(subject.host));
    if (subject.path.len > 0 && km_slice_eq(subject.path, km_event_text(draft->record, "path")))
        km_ocsf_discard(draft, "path");
    put_connection(draft);
    return true;
}

static bool as_http_ending(km_ocsf_draft *draft) {
    if (!as_http(draft))
        return false;
    km_ocsf_put(draft, "http_response.code", km_ocsf_take_count(draft, "status", INT32_MAX));
    put_ending(draft);
    return true;
}

static bool as_dns(km_ocsf_draft *draft) {
    put_class(draft, &dns_activity, 1, KM_SLICE("Query"));
    km_ocsf_put(draft, "src_endpoint.uid", km_ocsf_text(draft->record->run));
    if (km_ocsf_put(draft, "query.hostname", km_ocsf_take_text(draft, "host")))
        km_ocsf_put(draft, "query.type", km_ocsf_take_text(draft, "type"));
    json_t *answer = km_ocsf_take_text(draft, "answer");
    if (answer != NULL)
        km_ocsf_put(draft, "answers", json_pack("[{s:o}]", "rdata", answer));
    return true;
}

static bool as_opening(km_ocsf_draft *draft) {
    bool is_refused = km_slice_is(draft->record->decision, "deny");
    bool is_udp = km_slice_is(km_event_text(draft->record, "protocol"), "udp");
    put_class(draft, &network_activity, is_refused ? 5 : 1, km_slice_of(is_refused ? "Refuse" : "Open"));
    put_connection(draft);
    km_ocsf_put(draft, "connection_info.protocol_name", json_string(is_udp ? "udp" : "tcp"));
    km_ocsf_put(draft, "count", km_ocsf_take_count(draft, "count", INT32_MAX));
    return true;
}

static bool as_closing(km_ocsf_draft *draft) {
    put_class(draft, &network_activity, 2, KM_SLICE("Close"));
    put_connection(draft);
    put_ending(draft);
    return true;
}

static bool put_process(km_ocsf_draft *draft, unsigned activity, km_slice caption) {
    json_t *process = take_process(draft);
    if (process == NULL)
        return false;
    put_class(draft, &process_activity, activity, caption);
    if (has_pid(draft, "ppid")) {
        json_t *parent = km_ocsf_take_count(draft, "ppid", INT32_MAX);
        km_ocsf_put(draft, "actor.process.pid", json_incref(parent));
        json_object_set_new(process, "parent_process", json_pack("{s:o}", "pid", parent));
    } else {
        km_ocsf_put(draft, "actor.process", json_deep_copy(process));
    }
    return km_ocsf_put(draft, "process", process);
}

static json_t *take_command_line(km_ocsf_draft *draft) {
    const json_t *argv = km_event_field(draft->record, "argv");
    KM_AUTO(km_buffer_drop) km_buffer line = {0};
    for (size_t i = 0; i < json_array_size(argv); i++) {
        if (!json_is_string(json_array_get(argv, i)))
            return NULL;
        km_buffer_add_text(&line, i > 0 ? " " : "");
        km_text_add_word(&line, km_value_text(json_array_get(argv, i)));
    }
    if (km_buffer_len(&line) > 0)
        km_ocsf_discard(draft, "argv");
    return km_ocsf_text(km_buffer_slice(&line));
}

static bool as_launch(km_ocsf_draft *draft) {
    if (!put_process(draft, 1, KM_SLICE("Launch")))
        return false;
    km_ocsf_put_enum(draft, "launch_type", 3, "Exec");
    km_ocsf_put(draft, "process.cmd_line", take_command_line(draft));
    km_ocsf_put(draft, "process.working_directory", km_ocsf_take_text(draft, "folder"));
    return true;
}

static bool as_termination(km_ocsf_draft *draft) {
    if (!put_process(draft, 2, KM_SLICE("Terminate")))
        return false;
    km_ocsf_put(draft, "exit_code", km_ocsf_take_count(draft, "status", INT32_MAX));
    return true;
}

static bool as_system_call(km_ocsf_draft *draft) {
    return put_process(draft, OTHER, draft->record->kind);
}

/* In the class of what was asked about, so that a search for allowed requests finds the approved ones. */
static bool as_answer(km_ocsf_draft *draft) {
    return as_http(draft) || (has_number(draft, "conn") ? as_opening(draft) : as_launch(draft));
}

static void put_user(km_ocsf_draft *draft) {
    km_ocsf_put(draft, "actor.user.name", km_ocsf_take_text(draft, "user"));
    json_t *uid = km_ocsf_take_count(draft, "uid", UINT32_MAX);
    if (uid != NULL)
        km_ocsf_put(draft, "actor.user.uid", json_sprintf("%" JSON_INTEGER_FORMAT, json_integer_value(uid)));
    json_decref(uid);
}

static void put_finding(km_ocsf_draft *draft, json_t *uid) {
    put_class(draft, &detection_finding, 1, KM_SLICE("Create"));
    km_ocsf_put(draft, "finding_info.uid", json_incref(uid));
    km_ocsf_put(draft, "finding_info.title",
                km_ocsf_take_text(draft, is_kind(draft, "cap") ? "cap" : "signal"));
    km_ocsf_put(draft, "is_alert", json_boolean(is_kind(draft, "alert")));
    km_ocsf_put(draft, "actor.process", take_process(draft));
    put_user(draft);
    json_t *destination = take_destination(draft);
    if (destination == NULL)
        return;
    json_t *evidence = km_must(json_pack("{s:o}", "dst_endpoint", destination));
    if (has_number(draft, "req"))
        json_object_set_new(evidence, "http_request", json_pack("{s:o}", "uid", take_uid(draft, "req")));
    km_ocsf_put(draft, "evidences", json_pack("[o]", evidence));
}

void km_ocsf_classify(km_ocsf_draft *draft, json_t *uid) {
    static const struct {
        const char *kind;
        bool (*fill)(km_ocsf_draft *draft); /* false, with nothing done, if the class can't hold the record */
    } kinds[] = {{"request", as_http},         {"judge", as_http},          {"fetch", as_http},
                 {"response", as_http_ending}, {"fetched", as_http_ending}, {"dns", as_dns},
                 {"connect", as_opening},      {"return", as_opening},      {"close", as_closing},
                 {"exec", as_launch},          {"failure", as_termination}, {"syscall", as_system_call},
                 {"approval", as_answer}};
    for (size_t i = 0; i < KM_COUNT(kinds); i++)
        if (is_kind(draft, kinds[i].kind) && kinds[i].fill(draft))
            return;
    if (uid != NULL && (is_kind(draft, "alert") || is_kind(draft, "cap"))) {
        put_finding(draft, uid);
        return;
    }
    put_class(draft, &base_event, OTHER, draft->record->kind);
    put_user(draft);
}
