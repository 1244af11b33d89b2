#include "host/workspace/helper/pending.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "guest/wire/workspace_layout.h"
#include "host/base/escape.h"
#include "host/base/say.h"
#include "host/stage/secret_shape.h"
#include "host/store/files.h"
#include "host/workspace/helper/applied.h"
#include "host/workspace/helper/stored_changes.h"

#define UNSEEN_SHOWN 10
#define IN_GUEST "/" VS_WORKSPACE_FOLDER

/* Or the guest left a folder above it behind. */
static bool is_mentioned(GHashTable *current, const char *path)
{
    g_autofree char *above = g_strdup(path);

    for (char *slash; (slash = strrchr(above, '/'));) {
        *slash = '\0';
        const VsChange *change = g_hash_table_lookup(current, above);
        if (change && change->skipped)
            return true;
    }
    return g_hash_table_contains(current, path) || g_hash_table_contains(current, ".");
}

/* Indexes what was applied, and undoes those of its changes that the run has taken back. */
static void recall(VsChanges *changes)
{
    const VsChanges *applied = changes->applied;
    g_autoptr(GHashTable) current = vs_index_by_path(changes->files);

    for (guint i = 0; i < applied->files->len; i++) {
        VsChange *change = applied->files->pdata[i];
        if (change->skipped)
            continue;
        if (is_mentioned(current, change->path))
            g_hash_table_insert(changes->earlier, change->path, change);
        else
            vs_change_add(changes->files, change->path, change->after, change->before)
                ->is_taken_back = true;
    }
}

static bool matches(const char *name, const char *path)
{
    return vs_path_within(path, name) ||
           (strpbrk(name, "*?[") && fnmatch(name, path, FNM_LEADING_DIR) == 0);
}

/* Whether `name` matches some change; with `applicable`, one that is not skipped. */
static bool matches_some(const VsChanges *changes, const char *name, bool applicable)
{
    for (guint i = 0; i < changes->files->len; i++) {
        const VsChange *change = changes->files->pdata[i];
        if (!(applicable && change->skipped) && matches(name, change->path))
            return true;
    }
    return false;
}

/* As a path in the workspace, or NULL if it lies outside. */
static char *locate(const VsChanges *changes, const char *typed, const char *folder)
{
    g_autofree char *absolute = folder ? g_canonicalize_filename(typed, folder) : NULL;

    if (!absolute || !vs_path_within(absolute, changes->source))
        return NULL;

    const char *below = absolute + strlen(changes->source);
    return g_strdup(below + (*below == '/'));
}

/* A path is typed from the current folder, or pasted from diff or from the guest. */
static char *resolve_name(const VsPending *pending, const char *typed, GError **error)
{
    g_autofree char *current = realpath(".", NULL);
    const char *source = pending->changes->source;
    g_autofree char *on_host = vs_path_within(typed, IN_GUEST) && !vs_path_within(typed, source)
                                   ? g_strconcat(source, typed + strlen(IN_GUEST), NULL)
                                   : g_strdup(typed);
    const char *folders[] = {current, source};

    for (size_t i = 0; i < G_N_ELEMENTS(folders); i++) {
        g_autofree char *name = locate(pending->changes, on_host, folders[i]);
        if (name && (!*name || matches_some(pending->changes, name, false)))
            return g_steal_pointer(&name);
    }
    vs_refuse(error, "run %s changed nothing at %s\n  voidseal diff %s --stat lists its changes",
              pending->run, typed, pending->run);
    return NULL;
}

/* Naming src/ does not ask for the .pyc files in it, but naming dist/ asks for what is there. */
static void select_name(const VsChanges *changes, const char *name, GHashTable *selected)
{
    bool has_only_skipped = *name && !matches_some(changes, name, true);

    for (guint i = 0; i < changes->files->len; i++) {
        VsChange *change = changes->files->pdata[i];
        if (!matches(name, change->path))
            continue;
        g_hash_table_add(selected, change);

        bool is_meant = change->skip_kind == VS_SKIP_SECRET_SHAPED ? vs_is_secret_shaped(name)
                                                                   : has_only_skipped;
        if (!change->skipped || g_str_equal(name, change->path) || is_meant)
            change->is_named = true;
    }
}

static bool is_let_in(const VsChanges *changes, const VsChange *change)
{
    return change->skip_kind < VS_SKIP_MOVED && vs_is_included(&changes->rules, change->path);
}

static void lift_skips(const VsChanges *changes, GHashTable *selected)
{
    g_autoptr(GHashTable) by_path = vs_index_by_path(changes->files);

    for (guint i = 0; i < changes->files->len; i++) {
        VsChange *change = changes->files->pdata[i];
        if (vs_change_is_offered(change) && !change->moved_to &&
            (change->is_named || is_let_in(changes, change)))
            change->skipped = NULL;
    }
    /* A move is applied whole. */
    for (guint i = 0; i < changes->files->len; i++) {
        VsChange *change = changes->files->pdata[i];
        const VsChange *target =
            change->moved_to ? g_hash_table_lookup(by_path, change->moved_to) : NULL;
        if (!change->moved_to || !(change->is_named || (target && !target->skipped)))
            continue;
        change->skipped = NULL;
        g_hash_table_add(selected, change);
    }
}

static bool select_paths(VsPending *pending, char *const *typed, GError **error)
{
    GPtrArray *files = pending->changes->files;
    g_autoptr(GHashTable) selected = g_hash_table_new(NULL, NULL);

    pending->has_paths = *typed != NULL;
    for (; *typed; typed++) {
        g_autofree char *name = resolve_name(pending, *typed, error);
        if (!name)
            return false;
        select_name(pending->changes, name, selected);
    }
    lift_skips(pending->changes, selected);
    if (!pending->has_paths)
        return true;

    /* Those that are wanted move to the front, in their order. */
    guint kept = 0;
    for (guint i = 0; i < files->len; i++) {
        VsChange *change = files->pdata[i];
        if (g_hash_table_contains(selected, change)) {
            files->pdata[i] = files->pdata[kept];
            files->pdata[kept++] = change;
        } else if (!change->skipped && (!g_hash_table_contains(pending->done, change->path) ||
                                        g_hash_table_contains(pending->reverted, change->path))) {
            pending->leaves_more = true;
        }
    }
    g_ptr_array_set_size(files, (int)kept);
    return true;
}

static void add_includes(VsPending *pending, char *const *globs)
{
    VsChanges *changes = pending->changes;
    g_autoptr(GStrvBuilder) taken = g_strv_builder_new(), all = g_strv_builder_new();

    for (; *globs; globs++) {
        g_autofree char *include = g_strconcat(changes->source, VS_INCLUDE_GLOB_MARK, *globs, NULL);
        g_strv_builder_add(taken, include);
    }
    pending->taken = g_strv_builder_end(taken);
    g_strv_builder_addv(all, (const char **)changes->include);
    g_strv_builder_addv(all, (const char **)pending->taken);
    g_strfreev(changes->include);
    changes->rules.include = changes->include = g_strv_builder_end(all);
}

static GHashTable *new_set(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

/* NULL unless diff has been used on the live run since the last apply. */
static GHashTable *load_shown(const VsPending *pending)
{
    g_autoptr(GHashTable) shown = new_set();

    return vs_load_set(pending->store, VS_WORKSPACE_SHOWN, shown) ? g_steal_pointer(&shown) : NULL;
}

VsPending *vs_pending_load(const json_t *request, bool with_earlier, GError **error)
{
    g_autofree char *store = vs_path_decode(json_object_get(request, "store"));
    g_auto(GStrv) paths = vs_paths_decode(json_object_get(request, "paths"));
    g_auto(GStrv) include = vs_paths_decode(json_object_get(request, "include"));
    g_autoptr(VsPending) pending = g_new0(VsPending, 1);

    pending->run = vs_json_string(request, "run");
    pending->is_live = g_str_equal(basename(store), VS_WORKSPACE_LIVE);
    pending->store = pending->is_live ? g_path_get_dirname(store) : g_strdup(store);
    pending->done = new_set();
    pending->reverted = new_set();
    if (!(pending->changes = vs_changes_load(store, error)) ||
        (with_earlier && !vs_load_applied(pending->changes, pending->store, pending->done,
                                          pending->reverted, error)))
        return NULL;
    if (pending->changes->applied)
        recall(pending->changes);
    add_includes(pending, include);
    return select_paths(pending, paths, error) ? g_steal_pointer(&pending) : NULL;
}

void vs_pending_free(VsPending *pending)
{
    g_clear_pointer(&pending->changes, vs_changes_free);
    g_hash_table_unref(pending->done);
    g_hash_table_unref(pending->reverted);
    g_strfreev(pending->taken);
    g_free(pending->store);
    g_free(pending);
}

/* Its last commit is ours, and has another time in each snapshot. */
static bool is_made_anew(const VsRef *ref)
{
    return g_str_has_prefix(ref->name, "worktrees/") || g_str_equal(ref->name, "index");
}

/* For a text that stands for one change, its name. */
static GHashTable *fingerprint(const VsPending *pending)
{
    GHashTable *marks = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    const VsChanges *changes = pending->changes;

    for (guint i = 0; i < changes->files->len; i++) {
        const VsChange *change = changes->files->pdata[i];
        if (change->skipped)
            continue;
        g_autofree char *hash = g_compute_checksum_for_data(
            G_CHECKSUM_SHA256, (const guchar *)change->after.bytes, change->after.size);
        g_hash_table_insert(marks,
                            g_strdup_printf("%o %s %s", change->after.mode, hash, change->path),
                            vs_escape_name(change->path));
    }
    for (guint i = 0; !pending->has_paths && i < changes->repositories->len; i++) {
        const VsRepoWork *work = changes->repositories->pdata[i];
        for (guint j = 0; j < work->refs->len; j++) {
            const VsRef *ref = work->refs->pdata[j];
            char *label = vs_ref_label(work, ref);
            if (ref->id && !ref->skipped && !is_made_anew(ref))
                g_hash_table_insert(marks, g_strconcat(ref->id, " ", label, NULL), label);
            else
                g_free(label);
        }
    }
    return marks;
}

static bool remove_stored(const char *store, const char *name, GError **error)
{
    g_autofree char *path = g_build_filename(store, name, NULL);

    return vs_remove_tree(path, error);
}

bool vs_pending_forget_shown(const VsPending *pending, GError **error)
{
    return remove_stored(pending->store, VS_WORKSPACE_SHOWN, error);
}

bool vs_pending_note_shown(const VsPending *pending, GError **error)
{
    g_autoptr(GHashTable) earlier = load_shown(pending);

    if (!pending->is_live && !(pending->has_paths && earlier))
        return vs_pending_forget_shown(pending, error);

    g_autoptr(GHashTable) marks = fingerprint(pending);
    g_autoptr(GList) kept = earlier && pending->has_paths ? g_hash_table_get_keys(earlier) : NULL;
    for (const GList *mark = kept; mark; mark = mark->next)
        g_hash_table_insert(marks, g_strdup(mark->data), NULL);
    return vs_save_set(pending->store, VS_WORKSPACE_SHOWN, marks, error);
}

bool vs_pending_was_shown(const VsPending *pending)
{
    g_autoptr(GHashTable) shown = load_shown(pending);
    g_autoptr(GHashTable) marks = shown ? fingerprint(pending) : new_set();
    GHashTableIter each;
    void *mark, *name;
    guint unseen = 0;

    g_hash_table_iter_init(&each, marks);
    while (g_hash_table_iter_next(&each, &mark, &name))
        if (!g_hash_table_contains(shown, mark) && ++unseen <= UNSEEN_SHOWN)
            vs_say("not as diff showed it: %s", (const char *)name);
    if (unseen)
        vs_say("nothing was applied, because the run has made %u change%s that diff has not shown\n"
               "  review again with voidseal diff %s, or name the paths that you did review",
               unseen, unseen == 1 ? "" : "s", pending->run);
    return !unseen;
}

/* The versions that were applied are the base for the next time. */
static bool note_applied_live(const VsPending *pending, GError **error)
{
    const VsChanges *changes = pending->changes;
    g_autofree char *next = g_build_filename(changes->store, VS_WORKSPACE_APPLIED, NULL);
    g_autofree char *final = g_build_filename(pending->store, VS_WORKSPACE_APPLIED, NULL);
    g_autoptr(VsChanges) applied = vs_changes_derive(changes, next, error);
    g_autoptr(GHashTable) taken = g_hash_table_new(g_str_hash, g_str_equal);

    if (!applied)
        return false;
    for (guint i = 0; i < changes->files->len; i++) {
        const VsChange *change = changes->files->pdata[i];
        if (!change->skipped && g_hash_table_add(taken, change->path) && !change->is_taken_back)
            vs_change_add(applied->files, change->path, change->before, change->after);
    }
    for (guint i = 0; changes->applied && i < changes->applied->files->len; i++) {
        const VsChange *change = changes->applied->files->pdata[i];
        if (!change->skipped && !g_hash_table_contains(taken, change->path))
            vs_change_add(applied->files, change->path, change->before, change->after);
    }
    return vs_changes_save(applied, error) && vs_remove_tree(final, error) &&
           (rename(next, final) == 0 || vs_fail_errno(error, "cannot create %s", final));
}

bool vs_pending_note_applied(const VsPending *pending, GError **error)
{
    const GPtrArray *files = pending->changes->files;

    if (!pending->has_paths && !vs_pending_forget_shown(pending, error))
        return false;
    if (pending->is_live)
        return note_applied_live(pending, error);
    for (guint i = 0; i < files->len; i++) {
        const VsChange *change = files->pdata[i];
        if (!change->skipped)
            g_hash_table_add(pending->done, g_strdup(change->path));
    }
    return vs_save_set(pending->store, VS_WORKSPACE_DONE, pending->done, error);
}

bool vs_forget_applied(const char *store, GError **error)
{
    return remove_stored(store, VS_WORKSPACE_DONE, error) &&
           remove_stored(store, VS_WORKSPACE_APPLIED, error);
}
