/* Plays the launcher to a session. */
#pragma once

#include "base/control/message.h"
#include "proxy/fleet.h"
#include "proxy/session.h"
#include "tests/unit/proxy/rig.h"

/* A session on a worker whose loop the test turns. */
typedef struct {
    km_fleet *fleet;
    km_worker *worker;
    int socket;
    km_inbox inbox;
} launcher;

void launcher_open(launcher *out, const keeper_rig *rig);
void launcher_close(launcher *from);
void launcher_say(const launcher *from, km_slice bytes);
/* The next reply or event, to be released. */
json_t *launcher_hear(launcher *from);
/* `message` is part of the failure's, or NULL for a success. */
void launcher_expect_reply(launcher *from, json_int_t id, const char *message);
void launcher_request(launcher *from, const char *line, json_int_t id, const char *message);
