#include "rules/registry/demand.h"

#include <fnmatch.h>
#include <stdio.h>
#include <time.h>

#include "rules/amount.h"
#include "rules/conditions.h"
#include "rules/verdict.h"

typedef struct {
    const km_question *asked;
    km_package_demand *demand;
    km_verdict *verdict; /* changed only to refuse */
    const km_registry_rule *deepest;
    bool is_claimed, is_refused;
    const km_request_facts *file; /* NULL, unless a page is asked about for this file's sake */
    bool names_file_host, bars_file_host;
} inquiry;

bool km_registry_has_path(const km_registry_rule *rule, const km_path *path) {
    km_slice rest = km_slice_skip(path->readings[0], rule->root.len);
    return km_slice_starts(path->readings[0], rule->root) && (rest.len == 0 || rest.ptr[0] == '/');
}

static bool is_listed(const km_strings *patterns, const char *name, int flags) {
    for (size_t i = 0; i < patterns->count; i++)
        if (fnmatch(patterns->items[i], name, flags) == 0)
            return true;
    return false;
}

static bool is_read(const km_request_facts *request, km_package_part part) {
    km_slice method = request->method;
    if (part == KM_PACKAGE_AUDIT)
        return km_slice_eq(method, KM_SLICE("POST"));
    return km_slice_eq(method, KM_SLICE("GET")) || km_slice_eq(method, KM_SLICE("HEAD"));
}

static bool check_form(const km_request_facts *request, km_package_part part, km_verdict *verdict) {
    const char *host = request->host->text;
    if (!is_read(request, part))
        km_verdict_deny(verdict, KM_E_PACKAGE_NOT_ALLOWED,
                        "the registry at %s is only for reading: publishing and other changes are refused",
                        host);
    else if (part == KM_PACKAGE_UNKNOWN)
        km_verdict_deny(verdict, KM_E_PACKAGE_NOT_ALLOWED,
                        "this path on the registry at %s is neither a package's list of releases nor a file "
                        "that is named after its package",
                        host);
    else
        return true;
    return false;
}

/* To npm, names that differ in case are different packages, but not to every mirror. */
static bool check_name(const km_rule *rule, const char *name, km_verdict *verdict) {
    const km_registry_rule *registry = rule->registry;
    if (is_listed(&registry->deny, name, FNM_CASEFOLD))
        km_verdict_deny(verdict, KM_E_PACKAGE_NOT_ALLOWED, "the package %s is on the deny list of rule %s",
                        name, rule->name);
    else if (registry->allow.count > 0 && !is_listed(&registry->allow, name, 0))
        km_verdict_deny(verdict, KM_E_PACKAGE_NOT_ALLOWED,
                        "the package %s is not on the allow list of rule %s", name, rule->name);
    else
        return true;
    return false;
}

static void read_package(const km_registry_rule *rule, const km_path *path, km_package *out) {
    if (path->reading_count > 1 || !km_registry_has_path(rule, path))
        *out = (km_package){0};
    else if (rule->type == KM_REGISTRY_NPM)
        km_npm_read_path(km_slice_skip(path->readings[0], rule->root.len), out);
    else
        km_pypi_read_path(rule, path->readings[0], out);
}

static void locate(const km_registry_rule *rule, const km_request_facts *request, km_registry *out) {
    if (rule->index != NULL) {
        *out = *rule->index;
        return;
    }
    *out = (km_registry){rule->type, *request->host, request->port, request->is_tls, ""};
    snprintf(out->path, sizeof out->path, "%s", rule->path);
}

static void raise_age(km_package_demand *demand, uint64_t min_age_ms, const char *rule) {
    if (demand->rule[0] != '\0' && min_age_ms <= demand->min_age_ms)
        return;
    demand->min_age_ms = min_age_ms;
    snprintf(demand->rule, sizeof demand->rule, "%s", rule);
}

static bool find_deepest(const km_rule *rule, void *user) {
    inquiry *self = user;
    if (km_registry_has_path(rule->registry, self->asked->path) &&
        (self->deepest == NULL || rule->registry->root.len > self->deepest->root.len))
        self->deepest = rule->registry;
    return true;
}

/* One host may have PyPI at its top and npm under a path, or the reverse. */
static bool concerns(const inquiry *self, const km_registry_rule *rule) {
    const km_registry_rule *deepest = self->deepest;
    return km_glob_matches(&rule->under_root, self->asked->path) &&
           (deepest == NULL || deepest->type == rule->type || deepest->root.len == rule->root.len);
}

static bool has_port(const km_host_pattern *host, uint16_t port) {
    return host->port != 0 ? port == host->port : port == km_web_ports[0] || port == km_web_ports[1];
}

static bool names_host(const km_rule *rule, const km_request_facts *page, const km_request_facts *file) {
    const km_registry_rule *registry = rule->registry;
    for (size_t i = 0; i < registry->file_host_count; i++)
        if (km_slice_eq(registry->file_hosts[i].name, km_host_slice(file->host)) &&
            has_port(&registry->file_hosts[i], file->port))
            return true;
    return km_host_eq(file->host, page->host) && km_rule_covers_port(rule, file->port);
}

static void weigh_file_host(inquiry *self, const km_rule *rule) {
    bool is_named = names_host(rule, self->asked->request, self->file);
    self->names_file_host |= is_named;
    self->bars_file_host |= !is_named && rule->registry->limits_hosts;
}

static bool apply_rule(const km_rule *rule, void *user) {
    inquiry *self = user;
    const km_request_facts *request = self->asked->request;
    if (!concerns(self, rule->registry))
        return true;
    km_package package;
    read_package(rule->registry, self->asked->path, &package);
    if (self->asked->is_linked && package.part == KM_PACKAGE_UNKNOWN) /* it may redirect within itself */
        return true;
    self->is_refused = !check_form(request, package.part, self->verdict) ||
                       (package.name[0] != '\0' && !check_name(rule, package.name, self->verdict));
    if (self->is_refused) {
        km_verdict_set_rule(self->verdict, rule->name);
        return false;
    }
    if (!self->is_claimed || rule->registry == self->deepest) {
        self->demand->package = package;
        locate(rule->registry, request, &self->demand->registry);
    }
    self->is_claimed = true;
    if (self->file != NULL)
        weigh_file_host(self, rule);
    raise_age(self->demand, rule->registry->min_age_ms, rule->name);
    return true;
}

static void apply_rules(const km_question *asked, void *user) {
    inquiry *self = user;
    self->asked = asked;
    if (asked->path == NULL) /* the host has no such rule, or the request is refused already */
        return;
    km_conditions_visit(asked->task, asked->request, KM_CONDITION_REGISTRY, find_deepest, self);
    km_conditions_visit(asked->task, asked->request, KM_CONDITION_REGISTRY, apply_rule, self);
}

km_request_facts km_registry_request(const km_registry *registry, km_slice path) {
    return (km_request_facts){.host = &registry->host,
                              .port = registry->port,
                              .is_tls = registry->is_tls,
                              .method = KM_SLICE("GET"),
                              .path = path};
}

static km_request_facts page_request(const km_package_demand *demand, km_buffer *path) {
    km_registry_add_page_path(&demand->registry, demand->package.name, path);
    return km_registry_request(&demand->registry, km_buffer_slice(path));
}

/* A file is also held to the rules of its package's page, which may be on another host. */
static inquiry ask_about_page(const km_task *task, const km_request_facts *file, km_package_demand *demand,
                              km_verdict *verdict) {
    KM_AUTO(km_buffer_drop) km_buffer path = {0};
    km_request_facts request = page_request(demand, &path);
    km_package_demand of_page = {0};
    inquiry page = {.demand = &of_page, .verdict = verdict, .file = file};
    km_question_ask(km_question_of(task, &request), apply_rules, &page);
    if (page.is_claimed)
        raise_age(demand, of_page.min_age_ms, of_page.rule);
    return (inquiry){.is_refused = page.is_refused,
                     .names_file_host = page.names_file_host,
                     .bars_file_host = page.bars_file_host};
}

static void inquire(const km_question *asked, void *user) {
    inquiry *self = user;
    *self->demand = (km_package_demand){0};
    apply_rules(asked, self);
    if (!self->is_refused && self->demand->package.part == KM_PACKAGE_FILE)
        self->is_refused =
            ask_about_page(asked->task, asked->request, self->demand, self->verdict).is_refused;
}

void km_registry_check(const km_question *asked, km_verdict *verdict) {
    km_package_demand demand;
    inquiry self = {.demand = &demand, .verdict = verdict};
    inquire(asked, &self);
    if (!self.is_claimed)
        verdict->conditions &= ~(km_conditions)KM_CONDITION_REGISTRY;
}

bool km_registry_demand(const km_task *task, const km_request_facts *request, km_package_demand *out) {
    km_verdict unused;
    inquiry self = {.demand = out, .verdict = &unused};
    km_question_ask(km_question_of(task, request), inquire, &self);
    return self.is_claimed && !self.is_refused;
}

/* Not inlined, for its large frame. */
__attribute__((noinline)) static bool is_unambiguous(km_slice sent) {
    km_path path;
    return km_path_read(sent, &path) == NULL;
}

bool km_decide_linked_file(const km_task *task, const km_request_facts *request, bool has_key,
                           km_package_demand *demand, km_verdict *out) {
    demand->min_age_ms = 0;
    demand->rule[0] = '\0';
    KM_AUTO(km_buffer_drop) km_buffer path = {0};
    km_request_facts page = page_request(demand, &path);
    km_verdict of_page;
    km_decide_request(task, &page, &of_page);
    if (of_page.code == KM_E_PACKAGE_NOT_ALLOWED) {
        *out = of_page;
        return true;
    }
    if ((of_page.conditions & KM_CONDITION_REGISTRY) == 0)
        return false;
    inquiry rules = ask_about_page(task, request, demand, &of_page);
    demand->is_on_unnamed_host = !rules.names_file_host;
    if (rules.bars_file_host || (has_key && demand->is_on_unnamed_host))
        km_decide_request(task, request, out);
    else
        km_decide_linked(km_question_of(task, request), out);
    if (out->decision == KM_DENY ||
        !check_form(request, is_unambiguous(request->path) ? KM_PACKAGE_FILE : KM_PACKAGE_UNKNOWN, out))
        return true;
    km_conditions conditions = out->conditions | KM_CONDITION_REGISTRY;
    bool needs_judge = out->needs_judge || of_page.needs_judge;
    if (out->decision == KM_ALLOW && of_page.decision == KM_ESCALATE)
        *out = of_page;
    else if (out->rule[0] == '\0')
        km_verdict_set_rule(out, of_page.rule);
    out->conditions = conditions;
    out->needs_judge = needs_judge;
    return true;
}

bool km_package_is_old_enough(const km_package_demand *demand, int64_t published_s, int64_t now_s) {
    return demand->min_age_ms == 0 ||
           (published_s > 0 && (now_s - published_s) * 1000 >= (int64_t)demand->min_age_ms);
}

void km_package_explain_age(const km_package_demand *demand, km_slice release, int64_t published_s,
                            km_error *out) {
    char date[48] = "has no date in the registry";
    struct tm parts;
    if (published_s > 0 && gmtime_r(&(time_t){published_s}, &parts) != NULL)
        strftime(date, sizeof date, "is too new, from %Y-%m-%d %H:%M UTC", &parts);
    bool is_named = demand->registry.type == KM_REGISTRY_PYPI; /* a file's name has the package's */
    km_error_set(out, KM_E_PACKAGE_NOT_ALLOWED, "%s%s%.*s %s, and rule %s has a min_age of %s",
                 is_named ? "" : demand->package.name, is_named ? "" : "@",
                 KM_SLICE_ARGS(km_slice_take(release, 120)), date, demand->rule,
                 km_amount_format(KM_AMOUNT_TIME, demand->min_age_ms).text);
}
