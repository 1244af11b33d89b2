/* The staging walk: screens, counts and hashes one input at a time, and feeds it to a sink. */
#pragma once

#include "host/stage/file_cache.h"
#include "host/stage/pump.h"
#include "host/stage/sink.h"
#include "host/stage/stage.h"

/* Each level keeps a descriptor open, and a copy keeps another. */
#define VS_STAGE_MAX_DEPTH 256

typedef struct {
    VsSink *sink; /* NULL in a survey */
    VsPump *pump;
    GPtrArray *include; /* of char*, with the links in their folders resolved */
    GArray *exclude;    /* of struct stat */
    VsStaged *staged;
    uint64_t room;
    const VsStageWorkspace *workspace; /* while that is what is walked */
    VsFileCache *cache;                /* the same; may be NULL */
} VsWalk;

/* `resolved` is the input's source without links; `entry` is its place in the top folder. */
bool vs_walk_input(const VsWalk *walk, const VsInput *input, const char *resolved, VsEntry *entry,
                   VsStagedInput *result, GError **error);

void vs_sort_entries(GArray *entries);
