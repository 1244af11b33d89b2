/* Packs a folder into an outbox. Runs in the guest; plain libc. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "guest/wire/outbox_stream.h"

/* The size of an outbox that can take everything on a scratch disk of `disk` bytes. */
uint64_t vs_outbox_capacity(uint64_t disk);

/* Packs the tree under `folder` into `outbox`, a zeroed block device or file of `capacity` bytes,
 * which may be open with O_DIRECT. Nothing may be changing the tree. What cannot be packed is
 * recorded as left behind, with the reason. Sets errno when it fails. */
bool vs_outbox_pack(int folder, int outbox, uint64_t capacity);

typedef struct {
    int folder; /* the workspace, as the workload saw it */
    int upper;  /* its overlay's upper layer; or -1, and then the whole tree is packed */
    /* Whether the host staged this path, which then is never ignored and, as an object of git's,
     * need not go back. Without it, everything goes back. */
    bool (*was_staged)(const char *path);
    bool in_guest; /* the absolute paths of linked worktrees mean something here */
} VsOutboxChanges;

typedef struct {
    int fd;     /* or -1, if it was too large to keep */
    char *path; /* from the root, without the first slash */
    uint64_t size;
} VsDrop;

typedef struct {
    const VsDrop *files;
    size_t count;
    bool overflowed; /* there were more */
} VsDrops;

/* As vs_outbox_pack, with the files that the workload wrote elsewhere. */
bool vs_outbox_pack_drops(int folder, const VsDrops *drops, int outbox, uint64_t capacity);

/* As vs_outbox_pack, with the changes to a workspace as well, unless `changes` is NULL. With a
 * `folder` of -1 there is no /out. */
bool vs_outbox_pack_changes(int folder, const VsOutboxChanges *changes, int outbox,
                            uint64_t capacity);
