/* Trust for the programs that read neither the system's store nor the usual variables. */
#pragma once

#include "guest/init/workload.h"
#include "guest/wire/queue.h"

/* `added` is the run's authorities in PEM, and `store` the file that has them among all others. */
bool vs_trust_in_java(const VsQueue *added, const char *store, VsWords *variables);
/* By a policy, so it does nothing where /etc is read-only. */
void vs_trust_in_chromium(const VsQueue *added);
