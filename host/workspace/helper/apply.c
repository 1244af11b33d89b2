/* Applies a run's changes, and undoes that. What is about to be replaced is first saved, as the
 * changes that would put it back. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>

#include "guest/wire/io.h"
#include "host/base/escape.h"
#include "host/base/interrupt.h"
#include "host/base/say.h"
#include "host/store/files.h"
#include "host/workspace/helper/applied.h"
#include "host/workspace/helper/id_map.h"
#include "host/workspace/helper/import.h"
#include "host/workspace/helper/judge.h"
#include "host/workspace/helper/pending.h"
#include "host/workspace/helper/plan.h"
#include "host/workspace/helper/stored_changes.h"
#include "host/workspace/helper/verbs.h"
#include "host/workspace/last.h"

static const char *plural(guint count)
{
    return count == 1 ? "" : "s";
}

static bool save_undo(const VsApplyPlan *plan, const char *store, GError **error)
{
    g_autoptr(VsChanges) undo = vs_changes_derive(plan->changes, store, error);

    for (guint i = 0; undo && i < plan->jobs->len; i++) {
        const VsJob *job = &g_array_index(plan->jobs, VsJob, i);
        VsVersion written = job->change.after, replaced = job->replaced;
        bool was_file = S_ISREG(job->found.st_mode);
        if (was_file)
            replaced.mode = job->found.st_mode & 0111 ? VS_MODE_PROGRAM : VS_MODE_FILE;
        if (was_file && job->change.before.mode == written.mode)
            written.mode = replaced.mode;
        vs_change_add(undo->files, job->change.path, written, replaced)->permissions =
            was_file ? job->found.st_mode & 0777 : 0;
    }
    return undo && vs_changes_save(undo, error);
}

static void print_jobs(const VsApplyPlan *plan)
{
    for (guint i = 0; i < plan->jobs->len; i++) {
        const VsJob *job = &g_array_index(plan->jobs, VsJob, i);
        g_autofree char *name = vs_escape_name(job->change.path);
        const char *action = job->replaced.mode ? "modified" : "added";
        if (job->is_merged || !job->change.after.mode)
            action = job->is_merged ? "merged" : "deleted";
        printf("%-8s  %s\n", action, name);
    }
}

static bool write_files(const VsPending *pending, const VsApplyPlan *plan, GError **error)
{
    g_autofree char *undo = vs_undo_store(pending->store, vs_count_undo_stores(pending->store) + 1);
    g_autoptr(GError) cause = NULL;

    if (plan->jobs->len && !save_undo(plan, undo, &cause)) {
        vs_remove_tree(undo, NULL);
        return vs_error(error, cause->code, 0, "nothing was applied: %s", cause->message);
    }
    if (!vs_apply_plan_carry_out(plan, pending->run, error)) {
        /* That folder stays only if some step could not be undone. */
        g_autofree char *left_over = g_strconcat(VS_APPLY_FOLDER_PREFIX, pending->run, NULL);
        if (faccessat(plan->top, left_over, F_OK, AT_SYMLINK_NOFOLLOW) != 0)
            vs_remove_tree(undo, NULL);
        return false;
    }
    print_jobs(plan);
    return vs_pending_note_applied(pending, error);
}

/* Returns whether none is left to import. */
static bool import_refs(const VsPending *pending, GError **error)
{
    const VsChanges *changes = pending->changes;

    if (pending->has_paths || !vs_count_all_refs(changes))
        return !vs_count_all_refs(changes);

    g_autoptr(GHashTable) submodules = vs_id_map_new();
    g_autoptr(VsScratch) scratch = vs_scratch_new(changes->store, error);
    return scratch && vs_import_all(pending, scratch, submodules, false, error);
}

static void print_summary(const VsPending *pending, const VsApplyPlan *plan)
{
    const VsChanges *changes = pending->changes;
    g_autofree char *source = vs_escape_name(changes->source);

    vs_say_skipped(changes->files, pending->run);
    vs_say_lost_refs(changes);
    if (plan->overruled)
        vs_say("passed over %u file%s that you have changed since the last apply\n"
               "  to write one again, name it: voidseal apply %s PATH",
               plan->overruled, plural(plan->overruled), pending->run);
    if (plan->partial)
        vs_say("in %u file%s, what you have reverted of an earlier apply stays reverted\n"
               "  to write all of one, name it: voidseal apply %s PATH",
               plan->partial, plural(plan->partial), pending->run);
    if (plan->jobs->len)
        printf("applied %u change%s to %s; voidseal apply --undo %s puts it back\n",
               plan->jobs->len, plural(plan->jobs->len), source, pending->run);
    else if (plan->overruled || plan->partial)
        printf("run %s has nothing new to apply\n", pending->run);
    else if (vs_count_skipped(changes->files) < changes->files->len)
        printf("%s already has all of the changes\n", source);
    else if (!vs_has_work(changes))
        printf("run %s has no changes to apply\n", pending->run);
}

/* Two runs must not both find a file unchanged. Not every filesystem can lock a folder. */
static int lock_workspace(const json_t *request)
{
    g_autofree char *store = vs_path_decode(json_object_get(request, "store"));
    g_autoptr(VsChanges) changes = vs_changes_new(store, NULL);

    vs_interrupt_install();
    return changes && g_file_test(changes->source, G_FILE_TEST_IS_DIR)
               ? vs_lock_users_folder(changes->source, LOCK_EX, NULL)
               : -1;
}

static json_t *reply(bool conflict)
{
    return json_pack("{sb}", "conflict", conflict);
}

json_t *vs_apply(const json_t *request, GError **error)
{
    G_GNUC_UNUSED vs_autofd int lock = lock_workspace(request);
    g_autoptr(VsPending) pending = vs_pending_load(request, true, error);
    vs_autofd int top = pending ? vs_workspace_open(pending->changes, O_RDONLY, error) : -1;

    if (top < 0 || !vs_interrupt_check(error) || !vs_judge_files(pending->changes, error))
        return NULL;
    if (!vs_pending_was_shown(pending))
        return reply(true);

    g_auto(VsApplyPlan) plan = {.changes = pending->changes,
                                .top = top,
                                .done = pending->done,
                                .reverted = pending->reverted};
    vs_apply_plan_make(&plan);
    if (plan.conflicts) {
        vs_say("nothing was applied, because of %u conflict%s\n"
               "  undo or move your own changes, or name the paths to apply%s",
               plan.conflicts, plural(plan.conflicts),
               json_is_true(json_object_get(pending->changes->record, "git"))
                   ? "; or apply with --branch NAME and merge"
                   : "");
        return reply(true);
    }
    if ((plan.leaves_only_copy && !pending->is_live &&
         !vs_changes_mark_unapplied(pending->store, error)) ||
        !write_files(pending, &plan, error))
        return NULL;

    g_autoptr(GError) failure = NULL;
    if (import_refs(pending, &failure) && !pending->leaves_more && !plan.leaves_only_copy)
        vs_changes_mark_applied(pending->changes);
    print_summary(pending, &plan);
    if (!failure)
        return reply(false);
    g_propagate_error(error, g_steal_pointer(&failure));
    return NULL;
}

/* Sets `conflicts`, and adds to `count`. */
static bool undo_one(const char *store, const char *run, guint *conflicts, guint *count,
                     GError **error)
{
    g_autoptr(VsChanges) changes = vs_changes_load(store, error);
    vs_autofd int top = changes ? vs_workspace_open(changes, O_RDONLY, error) : -1;
    g_auto(VsApplyPlan) plan = {.changes = changes, .top = top};

    if (top < 0)
        return false;
    vs_apply_plan_make(&plan);
    if ((*conflicts = plan.conflicts))
        return true;
    if (!vs_last_note_undone(changes->source, error) || !vs_apply_plan_carry_out(&plan, run, error))
        return false;
    print_jobs(&plan);
    *count += plan.jobs->len;
    return vs_remove_tree(store, error);
}

json_t *vs_undo(const json_t *request, GError **error)
{
    G_GNUC_UNUSED vs_autofd int lock = lock_workspace(request);
    g_autoptr(VsPending) pending = vs_pending_load(request, false, error);
    guint conflicts = 0, count = 0;

    /* From here on the run may have the only copy of its work again. */
    if (!pending || (!pending->is_live && vs_has_work(pending->changes) &&
                     !vs_changes_mark_unapplied(pending->store, error)))
        return NULL;
    for (guint number = vs_count_undo_stores(pending->store); number && !conflicts; number--) {
        g_autofree char *store = vs_undo_store(pending->store, number);
        if (!undo_one(store, pending->run, &conflicts, &count, error))
            return NULL;
    }
    if (conflicts) {
        vs_say("nothing%s was undone, because of %u conflict%s\n"
               "  move your own changes to those files away, and try again",
               count ? " more" : "", conflicts, plural(conflicts));
        return reply(true);
    }

    int refs = vs_import_undo(pending->changes, pending->run, error);
    if (refs < 0 || !vs_forget_applied(pending->store, error))
        return NULL;
    if (count || refs)
        printf("undid %u change%s, and deleted %d ref%s\n", count, plural(count), refs,
               plural(refs));

    bool has_ended = vs_workspace_has(pending->store, VS_WORKSPACE_UNDO_ENDED);
    if (has_ended)
        vs_say(
            "the files applied before the last sync stay, since the run now counts them as yours\n"
            "  take them back by hand, or with git");
    else if (!count && !refs)
        printf("run %s has nothing to undo\n", pending->run);
    return reply(has_ended && !count);
}
