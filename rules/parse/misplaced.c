#include "rules/parse/misplaced.h"

/* tests/e2e/test_schema.py keeps this complete. */
static const struct {
    const char *place, *keys;
} places[] = {
    {"at the top", "version secrets tasks tests upstream dns ca judge notify admins revoked include audit"},
    {"in a task", "allow deny escalate secrets private env otherwise approval_timeout judge users files caps "
                  "monitor isolation commands tools extends template use"},
    {"in a rule", "host id judge rate git registry json ports methods paths subdomains protocol"},
    {"in a secret", "hosts type from timeout refresh optional as headers query plaintext foreign scrub git "
                    "token_url client_id client_auth scope refresh_token also"},
    {"in a command", "run args id escalate"},
    {"in a command's argument", "regex under"},
    {"in a test", "request command expect task tool body removed"},
    {"under a task's 'env'", "pass set"},
    {"under a task's 'files'", "read write hide home seed"},
    {"under 'files.home'", "per_project"},
    {"under a task's 'caps'", "wall cpu_time cpus memory processes disk requests upload log best_effort"},
    {"under a task's 'monitor'",
     "denied_requests denied_commands denied_syscalls failed_commands tripwire cpu "
     "memory processes disk upload"},
    {"in a signal of 'monitor'", "over within action"},
    {"under a rule's 'git'", "push"},
    {"under a rule's 'registry'", "type path min_age allow deny files"},
    {"under a rule's 'json'", "remove refuse"},
    {"in an entry of a rule's 'json'", "at where unless"},
    {"under 'upstream'", "ca dns hosts proxy proxy_auth resolve"},
    {"under 'judge'", "proxy auth ca return trusted timeout"},
    {"under 'notify'", "url plaintext"},
    {"under 'dns'", "range"},
    {"under 'audit'", "sign redact rotate sync keep"},
};

bool km_describe_places_of_key(km_slice key, km_buffer *out) {
    size_t count = 0;
    for (size_t i = 0; i < KM_COUNT(places); i++)
        if (km_slice_has_word(km_slice_of(places[i].keys), key))
            km_buffer_format(out, "%s%s", count++ > 0 ? " or " : "", places[i].place);
    return count > 0;
}
