/* Allowed hosts where anyone can publish or receive data, and which therefore lead anywhere. */
#include <fnmatch.h>
#include <stdio.h>

#include "rules/decide.h"
#include "rules/warn/warn.h"

enum { RULES_TRIED_FOR_HOST = 32 };

typedef struct {
    const char *what, *advice;
    bool hears_any_method; /* a stranger sees the request itself, so even a GET carries data out */
    const char *hosts;     /* "*.name" is any subdomain. A * further in is a region */
} kind;

static const kind kinds[] = {
    {"a paste or file-sharing site", "narrow it with 'methods' or 'paths'", false,
     "pastebin.com paste.ee paste.rs dpaste.com dpaste.org hastebin.com rentry.co termbin.com 0x0.st "
     "transfer.sh "
     "file.io catbox.moe gofile.io gist.github.com api.dropboxapi.com content.dropboxapi.com "
     "docs.google.com"},
    {"an object store with anyone's buckets", "name your bucket's own host, or narrow it with 'paths'", false,
     "s3.amazonaws.com s3.*.amazonaws.com storage.googleapis.com www.googleapis.com *.blob.core.windows.net "
     "*.r2.cloudflarestorage.com *.digitaloceanspaces.com *.backblazeb2.com *.wasabisys.com"},
    {"a forge where anyone can have a repository", "narrow it with 'methods', 'paths' or 'git'", false,
     "github.com api.github.com uploads.github.com gitlab.com bitbucket.org api.bitbucket.org codeberg.org "
     "git.sr.ht dev.azure.com huggingface.co"},
    {"a webhook service that passes requests on to anyone", "narrow it to your own hook with 'paths'", true,
     "webhook.site hooks.slack.com discord.com discordapp.com api.telegram.org hooks.zapier.com "
     "maker.ifttt.com ntfy.sh smee.io script.google.com"},
    {"a service that gives anyone a host", "name your own host exactly", true,
     "*.ngrok.io *.ngrok.app *.ngrok.dev *.ngrok-free.app *.ngrok-free.dev *.trycloudflare.com *.loca.lt "
     "*.serveo.net *.lhr.life *.devtunnels.ms *.m.pipedream.net *.free.beeceptor.com *.requestcatcher.com "
     "*.oastify.com *.oast.fun *.nip.io *.sslip.io"},
};

/* The host that `entry` stands for, if the rule covers it. */
static bool find_covered(const km_host_pattern *allowed, km_slice entry, km_host *out) {
    bool is_any_under = km_slice_starts(entry, KM_SLICE("*."));
    km_slice name = km_slice_skip(entry, is_any_under ? 2 : 0);
    if (km_slice_has(name, '*')) {
        char pattern[KM_HOST_MAX + 1];
        snprintf(pattern, sizeof pattern, "%.*s", KM_SLICE_ARGS(name));
        return allowed->covers_itself && fnmatch(pattern, allowed->name.ptr, 0) == 0 &&
               km_host_parse(allowed->name, out);
    }
    bool is_covered = km_slice_eq(name, allowed->name) && !is_any_under
                          ? allowed->covers_itself
                          : allowed->covers_subdomains &&
                                (km_slice_eq(name, allowed->name) || km_name_is_under(name, allowed->name));
    if (is_covered && is_any_under)
        *out = km_any_host_under(name);
    return is_covered && (is_any_under || km_host_parse(name, out));
}

/* Asks the engine, since a `deny`, an `escalate`, a condition or the judge may stand in the way. */
static bool lets_data_out(const km_task *task, const km_rule *rule, const km_host *host, bool by_any_method) {
    static const km_slice methods[] = {KM_SLICE_INIT("POST"), KM_SLICE_INIT("PUT"), KM_SLICE_INIT("GET")};
    km_verdict verdict;
    if (rule->protocol != KM_PROTOCOL_HTTP) {
        km_decide_connection(task, host, rule->ports[0], &verdict);
        return verdict.decision == KM_ALLOW;
    }
    for (size_t i = 0; i < KM_COUNT(methods) - !by_any_method; i++) {
        if (rule->methods != 0 && (rule->methods & km_method_find(methods[i])) == 0)
            continue;
        km_request_facts request = {host, rule->ports[0], true, methods[i], KM_SLICE("/any/one"), 0};
        km_decide_request(task, &request, &verdict);
        if (verdict.decision == KM_ALLOW && !verdict.needs_judge &&
            (verdict.conditions & ~(km_conditions)KM_CONDITION_RATE) == 0)
            return true;
    }
    return false;
}

static bool is_narrowed(const km_rule *rule) {
    for (size_t i = 0; i < rule->path_count; i++)
        if (km_slice_eq(rule->paths[i].tokens, (km_slice){(const char[]){'/', KM_GLOB_DOUBLE_STAR}, 2}))
            return false;
    return rule->path_count > 0 || (rule->conditions & ~(km_conditions)KM_CONDITION_RATE) != 0;
}

static void check_named_host(km_review *review, const km_task *task, const km_rule_draft *draft) {
    for (const kind *each = kinds; each < kinds + KM_COUNT(kinds); each++)
        for (km_slice rest = km_slice_of(each->hosts); rest.len > 0;) {
            km_host host;
            if (!find_covered(&draft->rule->host, km_slice_word(&rest), &host) ||
                !lets_data_out(task, draft->rule, &host, each->hears_any_method))
                continue;
            km_warn(review, draft->at, "%s lets data be sent to %s, %s; %s", draft->rule->name, host.text,
                    each->what,
                    draft->rule->protocol == KM_PROTOCOL_HTTP ? each->advice : "a relay can't be narrowed");
            return;
        }
}

/* Asking the engine takes a pass over the host's rules, so it is not done for each of very many. */
static bool is_among_first_for_host(km_arena *arena, km_index *counts, const km_rule *rule) {
    size_t *count = km_index_get(counts, rule->host.name);
    if (count == NULL)
        km_index_put(counts, arena, rule->host.name, count = KM_ARENA_NEW(arena, size_t));
    return (*count)++ < RULES_TRIED_FOR_HOST;
}

void km_warn_of_open_hosts(km_review *review, const km_task_draft *draft) {
    km_index counts = {0};
    km_host anyones = km_any_host_under(KM_SLICE(""));
    for (size_t i = 0; i < draft->rule_count; i++) {
        const km_rule_draft *each = &draft->rules[i];
        if (each->decision != KM_ALLOW || !each->is_own || is_narrowed(each->rule) ||
            km_noted(&review->shadowed, each->rule) != NULL ||
            !is_among_first_for_host(review->arena, &counts, each->rule))
            continue;
        if (each->rule->host.name.len > 0)
            check_named_host(review, draft->task, each);
        else if (lets_data_out(draft->task, each->rule, &anyones, true))
            km_warn(
                review, each->at,
                "%s allows every host, so data can be sent to anyone, if only in a URL; name the hosts, or "
                "use 'otherwise: escalate'",
                each->rule->name);
    }
}
