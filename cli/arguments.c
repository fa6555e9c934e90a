#include "cli/arguments.h"

#include <stdlib.h>

#include "base/spelling.h"

typedef enum { FLAG, TEXT, LIST } option_kind;

typedef struct {
    const char *name;
    const char *value;
    unsigned group;
    option_kind kind;
    size_t offset;
    const char *help;
} option;

#define AT(member) offsetof(km_arguments, member)

static const option options[] = {
    {"--policy", "FILE", KM_TAKES_POLICY_FILE, TEXT, AT(policy_path),
     "the policy (else $KEYMOAT_POLICY, else ~/.config/keymoat/policy.yaml)"},
    {"--policy", "FILE", KM_TAKES_LEARNING, TEXT, AT(policy_path), "the policy to extend (else a new one)"},
    {"--task", "NAME", KM_TAKES_TASK | KM_TAKES_LLM, TEXT, AT(policy.task),
     "the task in the policy (else \"default\")"},
    {"--tool", "NAME", KM_TAKES_TASK, TEXT, AT(policy.tool), "one of the task's tools; needed if it has any"},
    {"--use", "PRESET", KM_TAKES_ADDITIONS, LIST, AT(policy.use),
     "add a known service's rules and keys; 'keymoat presets' lists them"},
    {"--allow", "HOST[:PORT]", KM_TAKES_ADDITIONS, LIST, AT(policy.allow), "allow a host and its subdomains"},
    {"--secret", "NAME@HOST", KM_TAKES_ADDITIONS, LIST, AT(policy.secrets),
     "swap in the key from $NAME for exactly this host, and allow it"},
    {"--private", "CIDR", KM_TAKES_ADDITIONS, LIST, AT(policy.private_ranges),
     "let allowed hosts resolve to this private range"},
    {"--env", "NAME", KM_TAKES_ADDITIONS, LIST, AT(policy.env), "pass this variable into the sandbox"},
    {"--read", "PATH", KM_TAKES_ADDITIONS, LIST, AT(policy.read), "show this file or folder, read-only"},
    {"--write", "PATH", KM_TAKES_ADDITIONS, LIST, AT(policy.write), "show this file or folder, writable"},
    {"--home", "DIR", KM_TAKES_ADDITIONS, TEXT, AT(policy.home), "keep the sandbox's HOME in this folder"},
    {"--cap", "NAME=VALUE", KM_TAKES_ADDITIONS, LIST, AT(policy.caps),
     "set a cap, such as wall=10m, cpus=2, memory=2G or processes=256"},
    {"--socket", "PATH", KM_TAKES_SOCKET, TEXT, AT(socket_path), "the control socket of 'keymoat serve'"},
    {"--listen", "ADDR:PORT", KM_TAKES_SERVER, TEXT, AT(listen),
     "also be an HTTP proxy for clients with a token"},
    {"--metrics", "ADDR:PORT", KM_TAKES_SERVER, TEXT, AT(metrics), "offer /metrics and /healthz"},
    {"--workers", "N", KM_TAKES_SERVER, TEXT, AT(workers), "threads (else one for each processor)"},
    {"--drain", "TIME", KM_TAKES_SERVER, TEXT, AT(drain), "how long runs may go on after SIGTERM (else 25s)"},
    {"--audit", "FILE", KM_TAKES_AUDIT, TEXT, AT(audit_path),
     "the log (else the day's file in ~/.local/state/keymoat)"},
    {"--learn", NULL, KM_TAKES_LAUNCH, FLAG, AT(policy.learns),
     "allow and log any public host and any command; for trusted code only"},
    {"--result", "FILE", KM_TAKES_LAUNCH, TEXT, AT(result_path), "write how the run ended here, as JSON"},
    {"--trace", "ID", KM_TAKES_LAUNCH | KM_TAKES_TARGET, TEXT, AT(trace),
     "put this id on every record (else $TRACEPARENT)"},
    {"--label", "KEY=VALUE", KM_TAKES_LAUNCH | KM_TAKES_TARGET, LIST, AT(labels),
     "put this label on the run's first record"},
    {"--publish", "PORT", KM_TAKES_LAUNCH, LIST, AT(publish),
     "offer a port inside on the host's loopback; also HOST_PORT:PORT"},
    {"--quiet", NULL, KM_TAKES_LAUNCH | KM_TAKES_TARGET, FLAG, AT(is_quiet), "don't sum up what was denied"},
    {"--pid", "N", KM_TAKES_TARGET, TEXT, AT(pid), "attach the network namespace of this process"},
    {"--netns", "PATH", KM_TAKES_TARGET, TEXT, AT(netns_path), "attach this one, such as /run/netns/NAME"},
    {"--tap", "NAME", KM_TAKES_TARGET, TEXT, AT(tap), "serve the virtual machine behind this TAP device"},
    {"--foreground", NULL, KM_TAKES_TARGET, FLAG, AT(stays_in_foreground), "return only when the run ends"},
    {"--ttl", "TIME", KM_TAKES_TOKEN, TEXT, AT(ttl), "how long the token lasts (else 1h)"},
    {"--proxy", "HOST:PORT", KM_TAKES_TOKEN, TEXT, AT(proxy),
     "where the client reaches the proxy (else the server's --listen)"},
    {"--ca-file", "FILE", KM_TAKES_CA_FILE, TEXT, AT(ca_file), "write the CA's bundle to this file"},
    {"--ca-path", "PATH", KM_TAKES_CA_FILE, TEXT, AT(ca_path),
     "where the workload finds the bundle (else at FILE)"},
    {"--timeout", "TIME", KM_TAKES_TIMEOUT, TEXT, AT(timeout),
     "how long to wait for a run to answer (else 10s)"},
    {"--for-run", NULL, KM_TAKES_FOR_RUN, FLAG, AT(is_for_run), "answer its like too, until the run ends"},
    {"--audit", "FILE", KM_TAKES_FILTERS, TEXT, AT(audit_path), "read this log and its rotated files"},
    {"--run", "ID", KM_TAKES_FILTERS | KM_TAKES_LEARNING, TEXT, AT(filter.run),
     "only this run; the start of its id will do"},
    {"--task", "NAME", KM_TAKES_FILTERS | KM_TAKES_LEARNING, TEXT, AT(filter.task), "only runs of this task"},
    {"--tool", "NAME", KM_TAKES_FILTERS | KM_TAKES_LEARNING, TEXT, AT(filter.tool), "only runs of this tool"},
    {"--trace", "ID", KM_TAKES_FILTERS, TEXT, AT(filter.trace), "only runs with this trace, or trace id"},
    {"--host", "HOST", KM_TAKES_FILTERS, TEXT, AT(filter.host), "only this host and its subdomains"},
    {"--decision", "WORD", KM_TAKES_FILTERS, TEXT, AT(filter.decision), "only allow, deny or escalate"},
    {"--secret", "NAME", KM_TAKES_FILTERS, TEXT, AT(filter.secret), "only what names this secret"},
    {"--since", "TIME", KM_TAKES_FILTERS, TEXT, AT(filter.since),
     "only the last 2h, or from 2026-12-25, 09:30 or 2026-12-25T09:30 (UTC)"},
    {"--all", NULL, KM_TAKES_VIEW, FLAG, AT(wants_all), "every run, not only the latest"},
    {"--follow", NULL, KM_TAKES_VIEW, FLAG, AT(follows), "go on to show records as they are written"},
    {"--summary", NULL, KM_TAKES_VIEW, FLAG, AT(wants_summary), "sum up by host and by secret"},
    {"--format", "NAME", KM_TAKES_VIEW, TEXT, AT(format), "text, json (the same as --json) or ocsf"},
    {"--json", NULL, KM_TAKES_JSON, FLAG, AT(wants_json), "print the answer as JSON"},
    {"--key", "FILE", KM_TAKES_TRUST, LIST, AT(keys),
     "require signatures by this public key; may be repeated"},
    {"--allow-open", NULL, KM_TAKES_TRUST, FLAG, AT(allows_open), "accept runs that have not ended"},
    {"--allow-partial", NULL, KM_TAKES_TRUST, FLAG, AT(allows_partial),
     "accept runs that began in a file that is not given"},
    {"--policy", "FILE", KM_TAKES_LLM, TEXT, AT(policy_path), "add to this policy, and pass its tests too"},
    {"--llm", "URL", KM_TAKES_LLM, TEXT, AT(llm_url),
     "the endpoint, ending in /messages or /chat/completions"},
    {"--model", "NAME", KM_TAKES_LLM, TEXT, AT(llm_model), "the model to ask there"},
    {"--llm-key", "VARIABLE", KM_TAKES_LLM, TEXT, AT(llm_key_variable), "send it the key in this variable"},
    {"--timeout", "TIME", KM_TAKES_LLM, TEXT, AT(timeout), "how long to wait for each answer (else 10m)"},
    {"--output", "FILE", KM_TAKES_OUTPUT, TEXT, AT(output_path), "or -o: write here, not to standard output"},
    {"--force", NULL, KM_TAKES_OUTPUT, FLAG, AT(is_forced), "replace that file if it exists"},
    {"--strict", NULL, KM_TAKES_STRICT, FLAG, AT(is_strict), "exit with 1 if there is a warning"},
    {"--help", NULL, ~0U, FLAG, AT(wants_help), "show this help"},
};

static bool takes(const km_command *command, const option *candidate) {
    return candidate->group == ~0U || (command->takes & candidate->group) != 0;
}

static km_hint hint_at_option(const km_command *command, km_slice typed) {
    km_guess guess = {.typed = typed};
    for (size_t i = 0; i < KM_COUNT(options); i++)
        if (takes(command, &options[i]))
            km_guess_offer(&guess, km_slice_of(options[i].name));
    return km_guess_hint(&guess);
}

static KM_RESULT find_option(const km_command *command, km_slice name, const option **out, km_error *err) {
    if (km_slice_eq(name, KM_SLICE("-h")))
        name = KM_SLICE("--help");
    if (km_slice_eq(name, KM_SLICE("-o")) && (command->takes & KM_TAKES_OUTPUT) != 0)
        name = KM_SLICE("--output");
    for (size_t i = 0; i < KM_COUNT(options); i++)
        if (takes(command, &options[i]) && km_slice_eq(name, km_slice_of(options[i].name))) {
            *out = &options[i];
            return KM_OK;
        }
    return km_fail(err, KM_E_USAGE, "%s has no option %.*s%s", command->name, KM_SLICE_ARGS(name),
                   hint_at_option(command, name).text);
}

static KM_RESULT store(const option *found, const char *value, km_arguments *out, km_error *err) {
    void *member = (char *)out + found->offset;
    if (found->kind == FLAG) {
        if (value != NULL)
            return km_fail(err, KM_E_USAGE, "%s takes no value", found->name);
        *(bool *)member = true;
    } else if (value == NULL || value[0] == '\0' || strcmp(value, "--") == 0) {
        return km_fail(err, KM_E_USAGE, "%s needs a value: %s", found->name, found->value);
    } else if (found->kind == LIST) {
        km_strings_add(member, km_slice_of(value));
    } else if (*(const char **)member != NULL) {
        return km_fail(err, KM_E_USAGE, "%s is given twice", found->name);
    } else {
        *(const char **)member = value;
    }
    return KM_OK;
}

/* Reads the option at `*index`, and moves past its value if that is the next argument. */
static KM_RESULT parse_option(const km_command *command, char **argv, int *index, km_arguments *out,
                              km_error *err) {
    km_slice rest = km_slice_of(argv[*index]);
    const char *value = strchr(rest.ptr, '=');
    const option *found = NULL;
    KM_TRY(find_option(command, km_slice_cut(&rest, '='), &found, err));
    if (value != NULL)
        value++;
    else if (found->kind != FLAG)
        value = argv[++*index];
    return store(found, value, out, err);
}

KM_RESULT km_arguments_parse(const km_command *command, int argc, char **argv, km_arguments *out,
                             km_error *err) {
    km_strings_add(&out->words, KM_SLICE("keymoat"));
    km_strings_add(&out->words, km_slice_of(command->name));
    for (int i = 0; i < argc; i++)
        km_strings_add(&out->words, km_slice_of(argv[i]));
    bool options_are_over = false;
    for (int i = 0; i < argc; i++) {
        if (options_are_over || argv[i][0] != '-' || argv[i][1] == '\0') {
            km_strings_add(&out->operands, km_slice_of(argv[i]));
            options_are_over = options_are_over || command->wraps_command;
        } else if (strcmp(argv[i], "--") == 0) {
            options_are_over = true;
            out->has_separator = out->operands.count == 0;
        } else {
            KM_TRY(parse_option(command, argv, &i, out, err));
        }
    }
    return KM_OK;
}

void km_arguments_drop(km_arguments *arguments) {
    for (size_t i = 0; i < KM_COUNT(options); i++)
        if (options[i].kind == LIST)
            km_strings_drop((void *)((char *)arguments + options[i].offset));
    km_strings_drop(&arguments->words);
    km_strings_drop(&arguments->operands);
}

const char *km_arguments_task(const km_arguments *arguments) {
    return arguments->policy.task != NULL ? arguments->policy.task : "default";
}

const char *km_arguments_trace(const km_arguments *arguments) {
    const char *trace = arguments->trace != NULL ? arguments->trace : getenv("TRACEPARENT");
    return trace != NULL && trace[0] != '\0' ? trace : NULL;
}

KM_RESULT km_arguments_check_labels(const km_arguments *arguments, km_error *err) {
    const km_strings *labels = &arguments->labels;
    KM_AUTO(km_strings_drop) km_strings keys = {0};
    for (size_t i = 0; i < labels->count; i++) {
        km_slice label = km_slice_of(labels->items[i]);
        if (!km_slice_has(km_slice_skip(label, 1), '=') || label.ptr[0] == '=')
            return km_fail(err, KM_E_USAGE, "--label needs KEY=VALUE");
        char *key = km_slice_dup(km_slice_cut(&label, '='));
        bool is_repeated = km_strings_has(&keys, key);
        km_strings_adopt(&keys, key);
        if (is_repeated)
            return km_fail(err, KM_E_USAGE, "--label %s is given twice", key);
    }
    return KM_OK;
}

void km_command_help(const km_command *command, FILE *out) {
    fprintf(out, "Usage: keymoat %s%s%s%s\n\n%s.\n\n%s\nOptions:\n", command->name,
            command->takes != 0 ? " [OPTIONS]" : "", command->operands[0] != '\0' ? " " : "",
            command->operands, command->summary, command->details);
    for (size_t i = 0; i < KM_COUNT(options); i++) {
        if (!takes(command, &options[i]))
            continue;
        char usage[32];
        snprintf(usage, sizeof usage, "%s %s", options[i].name, options[i].value ? options[i].value : "");
        fprintf(out, "  %-20s %s\n", usage, options[i].help);
    }
}
