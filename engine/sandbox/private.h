/* The handle's insides, which the files of this folder share. */
#pragma once

#include "engine/launch/launch.h"
#include "engine/sandbox/sandbox.h"
#include "host/image/kept.h"

/* Among the volumes, between a reset and the next staging. */
#define VS_FIRST_INPUT "first-input"

struct VsSandbox {
    VsSandboxStatus status;
    VsRunRecord *record;
    VsKept *kept;
    VsEgress *lent_egress; /* to a builder VM, by the run that it builds for */
    VsLaunch launch;
    VsWiring wiring;
    char *quarantine; /* a screened run's folder for that */
    VsSession *session;
    int control;
    char *outbox; /* where it is kept, once it is packed */
    VsCapture capture;
    bool ignores_disk; /* it has given up waiting for room, so that the run can end */

    /* After a reset: the socket of whoever waits for the new start (or -1), and their answer. */
    int reverter;
    char *saved_as;
};

/* As in VsWiring. */
bool vs_sandbox_pause_if_needed(void *owner, VsPauses *pauses, GError **error);
