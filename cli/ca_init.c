/* keymoat ca init */
#include <signal.h>

#include "base/text.h"
#include "ca/folder.h"
#include "cli/commands.h"

static int init(const km_arguments *arguments) {
    if (arguments->operands.count != 1) {
        km_say("ca init needs one folder: keymoat ca init DIR");
        return KM_EXIT_USAGE;
    }
    const char *folder = arguments->operands.items[0];
    signal(SIGXFSZ, SIG_IGN); /* so that a write past a limit fails, and is cleared up */
    km_error err;
    if (km_failed(km_ca_folder_init(folder, time(NULL), &err))) {
        km_say("%s", err.reason);
        return KM_EXIT_USAGE;
    }
    km_say("made a CA in %s: name that folder as 'ca' in the policy, and give clients " KM_CA_CERTIFICATE_NAME
           " alone",
           folder);
    return KM_EXIT_YES;
}

const km_command km_command_ca_init = {
    .name = "ca init",
    .operands = "DIR",
    .summary = "Make a lasting CA",
    .details =
        "Writes DIR/ca.pem, for clients to trust, and DIR/ca.key, which must stay private: whoever has\n"
        "it can pose as any site to them, and issue tokens. It is valid for ten years. Nothing is\n"
        "overwritten. With 'ca: DIR' in the policy, every run uses it.\n",
    .usage_status = KM_EXIT_USAGE,
    .run = init,
};
