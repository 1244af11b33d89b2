/* Made-up credentials in the workload's home, which no honest program has a reason to open. */
#pragma once

#include "guest/init/workload.h"
#include "guest/wire/decoy_table.h"

/* Plants them. Returns the descriptor to wait on, or -1. */
int vs_decoys_plant(const VsCommand *command, const VsDecoyMarks *marks);
/* Reports each opening that is waiting. */
void vs_decoys_drain(int watch, bool tells);
