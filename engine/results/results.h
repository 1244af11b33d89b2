/* What comes of a capture: results in their destination, directly or through quarantine, and a
 * workspace's changes in its store. Nothing here has a way to a sandbox that is still on. */
#pragma once

#include "engine/results/destination.h"
#include "engine/results/file_list.h"
#include "engine/sandbox/sandbox.h"
#include "host/workspace/client.h"

typedef struct {
    /* The caller's choices. Without a destination, results land in the run's folder. */
    VsDestination *destination;
    bool replace;
    const char *report; /* a path that no result may take; or NULL */

    VsFileList *artifacts, *held;
    bool stranded; /* some were held only for want of room or a free name */
    bool has_counts;
    VsChangeCounts counts; /* of the workspace */
    bool quarantined, quarantine_complete;
} VsResults;

/* Before the workload starts: stores what a later attempt at quarantine would need. */
bool vs_results_prepare(const VsSpec *spec, const VsRunStore *store, GError **error);
/* When it has ended, or its guest is lost. */
bool vs_results_note_ending(const VsSpec *spec, const VsRunStore *store, const VsEnding *ending,
                            GError **error);
/* The outbox goes, and the scratch volume stops being unsaved, only when nothing needs them. */
bool vs_results_deliver(VsResults *results, const VsCapture *capture, GError **error);
/* With `keeps_folder`, an empty destination that was made for them stays. */
void vs_results_clear(VsResults *results, bool keeps_folder);

/* For the three ways. Each adds to the lists. */
bool vs_results_extract(VsResults *results, const VsCapture *capture, GError **error);
bool vs_results_quarantine(VsResults *results, const VsCapture *capture, GError **error);
bool vs_results_save_changes(VsResults *results, const VsCapture *capture, GError **error);

/* The first few are named, and the report has the rest. Call it after adding one to `held`. */
#define VS_HELD_SHOWN 5
void vs_results_say_held(const VsResults *results, const char *path, const char *reason);
