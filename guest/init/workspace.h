/* The guest's side of a workspace: /work, and finding what the workload changed there. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Before the root is entered: the folder in which an image has what its build left in /work. */
void vs_workspace_open_built(const char *path);

/* At the start, once the input volume is at /in. `flags` are the VS_START_ ones. */
bool vs_workspace_attach(bool in_vm, uint32_t flags);

/* Packs the outbox: /out, and the changes if the host wants any. Sets errno when it fails. */
bool vs_workspace_pack(int out, int outbox, uint64_t capacity);

/* Packs only the changes so far. For a child of init, while the workload is stopped. */
bool vs_workspace_snapshot(int outbox, uint64_t capacity);
