/* What a run's earlier applies have left: a store that would undo each, and the versions that the
 * next apply or sync starts from. */
#pragma once

#include "host/workspace/helper/changes.h"

/* `store` is the run's own, here and below. They are numbered from 1. */
char *vs_undo_store(const char *store, guint number);
guint vs_count_undo_stores(const char *store);

/* Sets `changes->applied`, if changes were applied while the run was live, and adds to `done`,
 * which may be NULL, the paths that were applied since. A change that this run did not write
 * itself, such as one that a clone inherits, counts only while the workspace has it. */
bool vs_load_applied(VsChanges *changes, const char *store, GHashTable *done, GError **error);
