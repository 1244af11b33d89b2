/* What init knows of its run. main.c waits, frames.c takes what the host sends, and start.c starts
 * or resumes the workload. */
#pragma once

#include "guest/init/exit_causes.h"
#include "guest/init/workload.h"
#include "guest/wire/link.h"
#include "guest/wire/queue.h"

typedef enum {
    BOOTING, /* a VM, until it has the table of volumes */
    WAITING,
    RUNNING,
    RESUMING, /* a restored copy of a running guest, until its new host says START */
    CLEARING, /* the command has ended; its leftovers are being killed */
    DRAINING, /* the last output is on its way */
    FINISHED,
} VsPhase;

typedef struct {
    bool in_vm, recovers;
    bool failed; /* the command has */
    VsLink *link;
    int out, outbox;
    VsPhase phase;
    uint32_t flags; /* of the start frame */
    VsCommand command;
    VsStreams streams;
    VsWords kept;
    char *engine_folder;
    VsExitCauses causes; /* in a VM */
    VsQueue authorities;
    VsQueue trusted; /* while it is RESUMING: those that it had */
    pid_t workload;
    int64_t kill_at; /* 0 until the host says stop */
    int64_t guard_at;
} VsInit;

/* A VsLink's handler. `data` is the VsInit. */
bool vs_on_frame(const VsFrame *frame, void *data);
void vs_report_failure(VsInit *init);
void vs_open_out(VsInit *init);
void vs_stop_workload(VsInit *init, int signal, uint32_t grace_ms);

/* False if the frame is malformed or out of turn. */
bool vs_take_start(VsInit *init, const VsFrame *frame);
void vs_begin_resuming(VsInit *init);
