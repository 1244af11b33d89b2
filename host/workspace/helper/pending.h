/* What diff shows and apply writes: a run's changes, narrowed to the paths that the operator named,
 * and set against what was shown and applied before. */
#pragma once

#include "host/workspace/helper/changes.h"

typedef struct {
    VsChanges *changes; /* its `files` are only those that were asked for */
    char *store;        /* the run's own, which for a live run is not the one with the changes */
    const char *run;
    bool is_live, has_paths;
    bool leaves_more; /* some change was neither asked for nor applied before */
    GHashTable *done; /* the paths that were applied after the run had ended */
    GHashTable
        *reverted; /* those that were applied at any time, and that the operator went back on */
    GStrv taken;   /* what --include names now, as the rules have it */
} VsPending;

/* Without `with_earlier`, what was applied before plays no part. */
VsPending *vs_pending_load(const json_t *request, bool with_earlier, GError **error);
void vs_pending_free(VsPending *pending);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VsPending, vs_pending_free)

/* Notes what diff has shown of a run that can still change. */
bool vs_pending_note_shown(const VsPending *pending, GError **error);
/* False, having said why, if diff was used and showed something else. */
bool vs_pending_was_shown(const VsPending *pending);
/* The review has served its purpose, so a later apply may do without one. */
bool vs_pending_forget_shown(const VsPending *pending, GError **error);

bool vs_pending_note_applied(const VsPending *pending, GError **error);
/* As if nothing had been applied from the run with this store. */
bool vs_forget_applied(const char *store, GError **error);
