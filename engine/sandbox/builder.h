/* A builder VM makes part of a run's image. It is a sandbox like the run's own, on the caller's
 * thread, with none of the run's inputs, dotfiles, kept state or services. All that it yields is
 * hostile. */
#pragma once

#include "engine/spec/spec.h"
#include "host/egress/egress.h"

/* `outbox` is the captured one, and is removed afterwards. */
typedef bool VsBuilderTake(const char *outbox, void *data, GError **error);

typedef struct {
    const char *purpose; /* for messages, such as "build" */
    const VsImage *image;
    /* The run's, so that its grants, keys and log serve both. With NULL the builder has a proxy of
     * its own, for the grants of the spec. */
    VsEgress *egress;
    GStrv command, env;
    GPtrArray *inputs; /* of VsInput; or NULL */
    GPtrArray *files;  /* of VsImageFile, at absolute paths or under "~/"; or NULL */
    bool root;
    bool packs_layer;   /* the outbox is a tar archive of what changed in the root and in /work */
    uint64_t disk;      /* or 0 for the run's */
    int64_t timeout_ms; /* or 0 for an hour */
    VsBuilderTake *take;
    void *data;
} VsBuilderJob;

/* Shows the command's output, and fails unless it exits with 0. `run` has a backend. */
bool vs_builder_run(const VsSpec *run, const VsBuilderJob *job, GError **error);
