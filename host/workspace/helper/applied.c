#include "host/workspace/helper/applied.h"

#include <fcntl.h>

#include "guest/wire/io.h"
#include "host/workspace/helper/plan.h"
#include "host/workspace/helper/stored_changes.h"
#include "host/workspace/last.h"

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

typedef struct {
    const VsChanges *changes;
    int top;
    GHashTable *written; /* the paths that the run's own applies wrote, and that were not undone */
    GHashTable *reverted;
} Account;

static bool is_reverted(const Account *account, const VsChange *change)
{
    return account->top >= 0 && vs_is_reverted(account->changes, account->top, change);
}

static void note_reverted(const Account *account, const char *path)
{
    if (account->reverted)
        g_hash_table_add(account->reverted, g_strdup(path));
}

/* The operator may have gone back on only the latest of several writes. */
static bool judge_writes(const Account *account, const char *store, GError **error)
{
    for (guint number = vs_count_undo_stores(store); number; number--) {
        g_autofree char *path = vs_undo_store(store, number);
        g_autoptr(VsChanges) undo = vs_changes_load(path, error);

        if (!undo)
            return false;
        for (guint i = 0; i < undo->files->len; i++) {
            const VsChange *back = undo->files->pdata[i];
            if (g_hash_table_add(account->written, g_strdup(back->path)) && account->reverted &&
                is_reverted(account, &(VsChange){back->path, back->after, back->before}))
                note_reverted(account, back->path);
        }
    }
    return true;
}

/* Content alone cannot tell an undo from code that was moved, which must not be written twice. */
static bool still_counts(const Account *account, const VsChange *change, bool was_undone)
{
    if (!is_reverted(account, change))
        return true;
    if (was_undone && !g_hash_table_contains(account->written, change->path))
        return false;
    note_reverted(account, change->path);
    return true;
}

bool vs_load_applied(VsChanges *changes, const char *store, GHashTable *done, GHashTable *reverted,
                     GError **error)
{
    g_autofree char *applied = g_build_filename(store, VS_WORKSPACE_APPLIED, NULL);
    g_autofree char *live_list = g_build_filename(applied, VS_WORKSPACE_CHANGES, NULL);
    g_autofree char *done_list = g_build_filename(store, VS_WORKSPACE_DONE, NULL);
    g_autoptr(GHashTable) written = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    vs_autofd int top = vs_workspace_open(changes, O_PATH, NULL);
    const Account account = {changes, top, written, reverted};

    if (!judge_writes(&account, store, error) ||
        (vs_workspace_has(applied, VS_WORKSPACE_CHANGES) &&
         !(changes->applied = vs_changes_load(applied, error))))
        return false;

    bool was_undone = vs_last_undone_since(changes->source, live_list);
    for (guint i = changes->applied ? changes->applied->files->len : 0; i--;)
        if (!still_counts(&account, changes->applied->files->pdata[i], was_undone))
            g_ptr_array_remove_index_fast(changes->applied->files, i);
    if (!done || !vs_load_set(store, VS_WORKSPACE_DONE, done))
        return true;
    was_undone = vs_last_undone_since(changes->source, done_list);
    for (guint i = 0; i < changes->files->len; i++) {
        const VsChange *change = changes->files->pdata[i];
        if (g_hash_table_contains(done, change->path) &&
            !still_counts(&account, change, was_undone))
            g_hash_table_remove(done, change->path);
    }
    return true;
}
