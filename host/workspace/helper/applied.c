#include "host/workspace/helper/applied.h"

#include <fcntl.h>

#include "guest/wire/io.h"
#include "host/workspace/helper/plan.h"
#include "host/workspace/helper/stored_changes.h"

char *vs_undo_store(const char *store, guint number)
{
    return g_strdup_printf("%s/" VS_WORKSPACE_UNDO "/%u", store, number);
}

/* One without its list was never acted on. */
guint vs_count_undo_stores(const char *store)
{
    for (guint count = 0;; count++) {
        g_autofree char *next = vs_undo_store(store, count + 1);
        if (!vs_workspace_has(next, VS_WORKSPACE_CHANGES))
            return count;
    }
}

/* The paths that the run's applies wrote, and that were not undone. */
static bool list_written(const char *store, GHashTable *written, GError **error)
{
    for (guint number = vs_count_undo_stores(store); number; number--) {
        g_autofree char *path = vs_undo_store(store, number);
        g_autoptr(VsChanges) undo = vs_changes_load(path, error);

        if (!undo)
            return false;
        for (guint i = 0; i < undo->files->len; i++)
            g_hash_table_add(written, g_strdup(((const VsChange *)undo->files->pdata[i])->path));
    }
    return true;
}

static bool has_lapsed(const VsChanges *changes, int top, GHashTable *written,
                       const VsChange *change)
{
    return top >= 0 && !g_hash_table_contains(written, change->path) &&
           vs_is_reverted(changes, top, change);
}

bool vs_load_applied(VsChanges *changes, const char *store, GHashTable *done, GError **error)
{
    g_autofree char *applied = g_build_filename(store, VS_WORKSPACE_APPLIED, NULL);
    g_autoptr(GHashTable) written = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    vs_autofd int top = vs_workspace_open(changes, O_PATH, NULL);

    if (!list_written(store, written, error) ||
        (vs_workspace_has(applied, VS_WORKSPACE_CHANGES) &&
         !(changes->applied = vs_changes_load(applied, error))))
        return false;
    for (guint i = changes->applied ? changes->applied->files->len : 0; i--;)
        if (has_lapsed(changes, top, written, changes->applied->files->pdata[i]))
            g_ptr_array_remove_index_fast(changes->applied->files, i);
    if (!done || !vs_load_set(store, VS_WORKSPACE_DONE, done))
        return true;
    for (guint i = 0; i < changes->files->len; i++) {
        const VsChange *change = changes->files->pdata[i];
        if (g_hash_table_contains(done, change->path) && has_lapsed(changes, top, written, change))
            g_hash_table_remove(done, change->path);
    }
    return true;
}
