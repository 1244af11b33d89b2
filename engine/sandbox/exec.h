/* One more command in a live sandbox, which another process may own. */
#pragma once

#include "engine/session/wiring.h"
#include "host/terminal/filter.h"

typedef struct {
    char *const *command, *const *env;
    bool any_shell; /* as in a spec */
    bool root;
    VsStdio stdio;
    /* Gives the command a terminal. From vs_terminal_take(), whose size it follows. */
    VsTerminalFilter *terminal;
} VsExecRequest;

typedef struct {
    int status;
    bool left;                                  /* by the escape key; the command gets a hang-up */
    bool out_of_memory, disk_full, foreign_abi; /* by the guest's own account */
} VsExecEnding;

/* Returns when the command has ended. The first signal to us is passed on to it, and a later one
 * leaves it to a hang-up. */
bool vs_exec(const char *run_folder, const VsExecRequest *request, VsExecEnding *ending,
             GError **error);
