/* What a run keeps of its workspace, in a folder of its own inside the run's. */
#pragma once

#include "host/base/error.h"
#include "host/base/json.h"

#define VS_WORKSPACE_FORMAT 1
#define VS_WORKSPACE_STORE "workspace"
/* Where the workspace came from, and how git saw it then. */
#define VS_WORKSPACE_RECORD "workspace.json"
/* The staged copy, as a volume, until the changes have been saved. */
#define VS_WORKSPACE_BASE "base"
/* The changes, and the bytes that they point into. The first is written last. */
#define VS_WORKSPACE_CHANGES "changes.json"
#define VS_WORKSPACE_CONTENTS "contents"
/* Marks changes that have not been applied. */
#define VS_WORKSPACE_UNAPPLIED "unapplied"
/* Stores inside the store: the changes of a live run just now, and as they were last applied. */
#define VS_WORKSPACE_LIVE "live"
#define VS_WORKSPACE_APPLIED "applied"
/* One more: what sync has given it, with the record as of then. See helper/synced.h. */
#define VS_WORKSPACE_SYNCED "synced"
#define VS_WORKSPACE_SYNCED_FILES                                                                  \
    VS_WORKSPACE_SYNCED "/" VS_WORKSPACE_RECORD, VS_WORKSPACE_SYNCED "/" VS_WORKSPACE_CONTENTS,    \
        VS_WORKSPACE_SYNCED "/" VS_WORKSPACE_CHANGES
/* In the live store, during a sync: the store that will be that, and what goes to the guest. */
#define VS_SYNC_NEXT "next"
#define VS_SYNC_RECORDS "records"

/* Sets: the paths applied since the run ended, and what diff last showed while it was live. */
#define VS_WORKSPACE_DONE "done.json"
#define VS_WORKSPACE_SHOWN "shown.json"
/* Bare repositories, with the histories of those that the run made. */
#define VS_WORKSPACE_REPOSITORIES "repositories"
/* A numbered store for each apply, with the changes that would undo it. */
#define VS_WORKSPACE_UNDO "undo"
/* Says that a sync has removed some of those. */
#define VS_WORKSPACE_UNDO_ENDED VS_WORKSPACE_UNDO "/ended"

/* A path is any bytes, and JSON takes only text. Unlike vs_json_text(), these lose nothing. */
json_t *vs_path_encode(const char *path);
/* An array; empty for NULL. */
json_t *vs_paths_encode(char *const *paths);
/* NULL unless `value` is a string. */
char *vs_path_decode(const json_t *value);
/* Of an array; empty for anything else. */
GStrv vs_paths_decode(const json_t *values);

/* A set of paths or other bytes, as the file `name`. Loading adds to `set`, which frees its keys,
 * and says whether there was such a file. */
bool vs_save_set(const char *folder, const char *name, GHashTable *set, GError **error);
bool vs_load_set(const char *folder, const char *name, GHashTable *set);

bool vs_workspace_has(const char *store, const char *name);
/* Makes the store `to`, with second names for those of `names` that `from` has. */
bool vs_workspace_link(const char *from, const char *to, const char *const *names, GError **error);
