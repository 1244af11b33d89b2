/* What a run's earlier applies have left: a store that would undo each, and the versions that the
 * next apply or sync starts from. */
#pragma once

#include "host/workspace/helper/changes.h"

/* `store` is the run's own, here and below. They are numbered from 1. */
char *vs_undo_store(const char *store, guint number);
guint vs_count_undo_stores(const char *store);

/* Sets `changes->applied`, if changes were applied while the run was live. Adds to `done` the paths
 * that were applied since, and to `reverted` those of either kind that the workspace has gone back
 * on; both may be NULL. What another run wrote, as a clone's original may have, and an undo has
 * taken away, counts as never applied. */
bool vs_load_applied(VsChanges *changes, const char *store, GHashTable *done, GHashTable *reverted,
                     GError **error);
