/* What must happen before the command: the packs' files, a profile's services and its setup. The
 * steps run in the process that then becomes the command, as the workload's user. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "guest/wire/link.h"

/* Takes a STEP frame, whose command is the arguments that were sent since the last one. */
bool vs_prelude_add(const VsFrame *frame, char **argv);
void vs_prelude_clear(void);

/* Returns 0, or the status to end with, having said why. */
int vs_prelude_run(void);
/* Executes a step, which may neither eat the command's input nor write to its output. */
_Noreturn void vs_prelude_become(char **argv, int output);
/* Runs one step to its end, and returns its status, which it has explained unless 0. */
int vs_prelude_run_one(const char *name, char **argv);
