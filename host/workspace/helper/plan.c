#include "host/workspace/helper/plan.h"

#include <dirent.h>
#include <git2.h>
#include <limits.h>
#include <string.h>

#include "guest/wire/beneath.h"
#include "guest/wire/io.h"
#include "host/base/escape.h"
#include "host/base/interrupt.h"
#include "host/base/say.h"
#include "host/store/files.h"
#include "host/workspace/helper/judge.h"
#include "host/workspace/helper/review.h"
#include "host/workspace/helper/transaction.h"

#define CONFLICTS_SHOWN 40

G_DEFINE_AUTOPTR_CLEANUP_FUNC(DIR, closedir)

static bool look(const VsApplyPlan *plan, const char *path, struct stat *status)
{
    vs_autofd int fd = vs_open_beneath(plan->top, path, O_PATH | O_NOFOLLOW, 0);

    *status = (struct stat){0};
    return fd >= 0 ? fstat(fd, status) == 0 : errno == ENOENT || errno == ENOTDIR || errno == ELOOP;
}

static bool file_holds(int file, const VsVersion *version)
{
    char block[1 << 16];
    size_t at = 0;

    for (ssize_t size; (size = vs_read_full(file, block, sizeof block)); at += size)
        if (size < 0 || (size_t)size > version->size - at ||
            memcmp(block, version->bytes + at, size) != 0)
            return false;
    return at == version->size;
}

static bool host_holds(const VsApplyPlan *plan, const VsJob *job, const VsVersion *version)
{
    bool is_link = S_ISLNK(version->mode);
    char target[PATH_MAX];

    if (!version->mode)
        return !job->found.st_mode || S_ISDIR(job->found.st_mode);
    if ((job->found.st_mode & S_IFMT) != (version->mode & S_IFMT) ||
        (size_t)job->found.st_size != version->size)
        return false;

    vs_autofd int fd = vs_open_beneath(plan->top, job->change.path,
                                       O_NOFOLLOW | (is_link ? O_PATH : O_RDONLY | O_NONBLOCK), 0);
    if (!is_link)
        return fd >= 0 && file_holds(fd, version);
    return readlinkat(fd, "", target, sizeof target) == (ssize_t)version->size &&
           memcmp(target, version->bytes, version->size) == 0;
}

static bool will_hold_no_file(const VsApplyPlan *plan, const char *path)
{
    vs_autofd int fd = vs_open_beneath(plan->top, path, O_RDONLY | O_DIRECTORY, 0);
    g_autoptr(DIR) folder = fd >= 0 ? fdopendir(fd) : NULL;

    if (!folder)
        return false;
    fd = -1;
    for (struct dirent *entry; (entry = readdir(folder));) {
        g_autofree char *below = g_build_filename(path, entry->d_name, NULL);
        if (!g_str_equal(entry->d_name, ".") && !g_str_equal(entry->d_name, "..") &&
            !g_hash_table_contains(plan->doomed, below) && !will_hold_no_file(plan, below))
            return false;
    }
    return true;
}

static bool will_have_folder(const VsApplyPlan *plan, const char *path)
{
    g_autofree char *above = g_strdup(path);
    struct stat status = {0};

    for (char *slash; !status.st_mode && (slash = strrchr(above, '/'));) {
        *slash = '\0';
        look(plan, above, &status);
    }
    return !status.st_mode || S_ISDIR(status.st_mode) || g_hash_table_contains(plan->doomed, above);
}

static char *name_inode(const struct stat *status)
{
    return g_strdup_printf("/%ju:%ju", (uintmax_t)status->st_dev, (uintmax_t)status->st_ino);
}

static bool is_done(const VsApplyPlan *plan, const VsJob *job)
{
    const VsChange *change = &job->change;
    bool is_program = job->found.st_mode & 0111;

    return host_holds(plan, job, &change->after) &&
           (!S_ISREG(change->after.mode) || change->before.mode == change->after.mode ||
            is_program == (change->after.mode == VS_MODE_PROGRAM));
}

static git_merge_file_input as_input(const VsVersion *version)
{
    return (git_merge_file_input){
        .version = GIT_MERGE_FILE_INPUT_VERSION, .ptr = version->bytes, .size = version->size};
}

static bool merge_favouring(git_merge_file_favor_t favour, const VsChanges *changes, VsVersion base,
                            VsVersion ours, VsVersion theirs, VsVersion *merged)
{
    git_merge_file_input inputs[] = {as_input(&base), as_input(&ours), as_input(&theirs)};
    git_merge_file_options options = {.version = GIT_MERGE_FILE_OPTIONS_VERSION, .favor = favour};
    git_merge_file_result result = {0};

    if (!S_ISREG(base.mode) || !S_ISREG(ours.mode) || !S_ISREG(theirs.mode))
        return false;
    *merged = vs_same_content(&base, &theirs) ? ours : theirs;
    if (vs_same_content(&base, &theirs) || vs_same_content(&base, &ours) ||
        vs_same_content(&ours, &theirs))
        return true;
    if (vs_is_binary(&base) || vs_is_binary(&ours) || vs_is_binary(&theirs) ||
        git_merge_file(&result, &inputs[0], &inputs[1], &inputs[2], &options) != 0)
        return false;
    *merged = vs_changes_keep(changes, g_bytes_new(result.ptr, result.len));

    bool is_clean = result.automergeable;
    git_merge_file_result_free(&result);
    return is_clean;
}

bool vs_merge_versions(const VsChanges *changes, VsVersion base, VsVersion ours, VsVersion theirs,
                       VsVersion *merged)
{
    return merge_favouring(GIT_MERGE_FILE_FAVOR_NORMAL, changes, base, ours, theirs, merged);
}

static bool read_host_file(const VsApplyPlan *plan, VsJob *job)
{
    if (!S_ISREG(job->found.st_mode))
        return false;

    vs_autofd int file = vs_open_beneath(plan->top, job->change.path, O_RDONLY | O_NONBLOCK, 0);
    return vs_changes_map(plan->changes, file, &job->replaced);
}

bool vs_is_reverted(const VsChanges *changes, int top, const VsChange *applied)
{
    const VsApplyPlan plan = {.changes = changes, .top = top};
    VsJob job = {.change = *applied};
    VsVersion again;

    if (!look(&plan, applied->path, &job.found) || is_done(&plan, &job))
        return false;
    return host_holds(&plan, &job, &applied->before) ||
           (read_host_file(&plan, &job) &&
            merge_favouring(GIT_MERGE_FILE_FAVOR_OURS, changes, applied->before, job.replaced,
                            applied->after, &again) &&
            !vs_same_content(&again, &job.replaced));
}

/* Edits to different lines of a text, or to its content and its mode, go together. */
static bool merge(const VsApplyPlan *plan, VsJob *job)
{
    VsChange *change = &job->change;
    VsVersion merged;

    if (!read_host_file(plan, job) ||
        !vs_merge_versions(plan->changes, change->before, job->replaced, change->after, &merged))
        return false;
    merged.mode = change->after.mode;
    change->after = merged;
    return job->is_merged = true;
}

static const char *find_conflict(const VsApplyPlan *plan, VsJob *job)
{
    const VsChange *change = &job->change;

    if (host_holds(plan, job, &change->before))
        job->replaced = change->before;
    else if (host_holds(plan, job, &change->after))
        job->replaced = change->after;
    else if (!merge(plan, job))
        return !job->found.st_mode    ? "was deleted on the host"
               : !change->before.mode ? "is on the host, and the run did not see it"
                                      : "has changed on the host";
    if (S_ISDIR(job->found.st_mode) && !will_hold_no_file(plan, change->path))
        return "is a folder on the host, with files that the run did not see";
    if (!job->found.st_mode && !will_have_folder(plan, change->path))
        return "needs a folder where the host has a file or a link";
    return NULL;
}

/* Returns false if there is nothing new. What was applied before is the base for the rest, so what
 * the operator has undone of it stays undone, unless they name the path. */
static bool start_from_earlier(const VsApplyPlan *plan, VsJob *job)
{
    VsChange *change = &job->change;
    const VsChange *earlier = g_hash_table_lookup(plan->changes->earlier, change->path);

    if (change->is_named) {
        if (earlier && host_holds(plan, job, &earlier->after))
            change->before = earlier->after;
        return true;
    }
    if (plan->done && g_hash_table_contains(plan->done, change->path))
        return false;
    if (earlier)
        change->before = earlier->after;
    return !earlier || !vs_same_version(&change->before, &change->after);
}

static void plan_change(VsApplyPlan *plan, const VsChange *change)
{
    VsJob job = {.change = *change};
    const char *conflict = look(plan, change->path, &job.found) ? NULL : "cannot be read";
    g_autofree char *inode = name_inode(&job.found);

    /* Where case is ignored, a rename to another case finds the file that is about to go. */
    if (!change->before.mode && job.found.st_nlink == 1 &&
        g_hash_table_contains(plan->doomed, inode))
        job.found = (struct stat){0};

    bool stays_reverted =
        plan->reverted && !change->is_named && g_hash_table_contains(plan->reverted, change->path);
    if (!start_from_earlier(plan, &job)) {
        plan->leaves_only_copy |= stays_reverted;
        plan->overruled += !host_holds(plan, &job, &change->after);
        return;
    }
    if (!conflict && is_done(plan, &job))
        return;
    conflict = conflict ?: find_conflict(plan, &job);
    plan->partial += job.is_merged && stays_reverted;
    plan->leaves_only_copy |= job.is_merged && stays_reverted;
    if (job.is_merged && is_done(plan, &job))
        return;
    if (conflict && ++plan->conflicts <= CONFLICTS_SHOWN) {
        g_autofree char *name = vs_escape_name(change->path);
        vs_say("conflict: %s %s", name, conflict);
    }
    g_array_append_val(plan->jobs, job);
    if (!change->after.mode) {
        g_hash_table_add(plan->doomed, g_strdup(change->path));
        g_hash_table_add(plan->doomed, g_steal_pointer(&inode));
    }
}

void vs_apply_plan_make(VsApplyPlan *plan)
{
    const GPtrArray *files = plan->changes->files;

    plan->jobs = g_array_new(false, false, sizeof(VsJob));
    plan->doomed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (int writes = 0; writes <= 1; writes++)
        for (guint i = 0; i < files->len; i++) {
            VsChange *change = files->pdata[i];
            if (!change->skipped && (change->after.mode != 0) == writes)
                plan_change(plan, change);
        }
}

void vs_apply_plan_clear(VsApplyPlan *plan)
{
    g_clear_pointer(&plan->jobs, g_array_unref);
    g_clear_pointer(&plan->doomed, g_hash_table_unref);
}

/* Writing the new files may have taken a while. */
static bool check_unchanged(const VsApplyPlan *plan, const VsJob *job, GError **error)
{
    struct stat now;

    if (!job->found.st_mode || S_ISDIR(job->found.st_mode))
        return true;
    return (look(plan, job->change.path, &now) && now.st_ino == job->found.st_ino &&
            now.st_size == job->found.st_size &&
            memcmp(&now.st_mtim, &job->found.st_mtim, sizeof now.st_mtim) == 0) ||
           vs_fail(error, "%s changed while the run was being applied\n  apply it again",
                   job->change.path);
}

static bool do_job(const VsApplyPlan *plan, VsTransaction *transaction, guint slot, GError **error)
{
    const VsJob *job = &g_array_index(plan->jobs, VsJob, slot);
    const char *path = job->change.path;
    bool was_folder = S_ISDIR(job->found.st_mode);

    if (!vs_interrupt_check(error) || !check_unchanged(plan, job, error))
        return false;
    if (was_folder && !will_hold_no_file(plan, path))
        return vs_fail(error, "%s changed while the run was being applied\n  apply it again", path);
    if ((was_folder || !job->change.after.mode) && !vs_transaction_remove(transaction, path, error))
        return false;
    return !job->change.after.mode ||
           vs_transaction_place(transaction, slot, path, job->found.st_mode && !was_folder, error);
}

static bool do_jobs(const VsApplyPlan *plan, VsTransaction *transaction, GError **error)
{
    for (guint i = 0; i < plan->jobs->len; i++) {
        const VsJob *job = &g_array_index(plan->jobs, VsJob, i);
        if (!vs_interrupt_check(error) ||
            (job->change.after.mode &&
             !vs_transaction_prepare(transaction, i, &job->change,
                                     S_ISREG(job->found.st_mode) ? &job->found : NULL, error)))
            return false;
    }
    if (!vs_transaction_sync(transaction, error))
        return false;
    for (guint i = 0; i < plan->jobs->len; i++)
        if (!do_job(plan, transaction, i, error))
            return false;
    return true;
}

bool vs_apply_plan_carry_out(const VsApplyPlan *plan, const char *run, GError **error)
{
    g_autofree char *name = g_strconcat(VS_APPLY_FOLDER_PREFIX, run, NULL);
    g_autofree char *left_over = g_build_filename(plan->changes->source, name, NULL);

    if (!plan->jobs->len)
        return vs_remove_tree(left_over, error);

    VsTransaction *transaction =
        vs_transaction_begin(plan->top, plan->changes->source, name, error);
    g_autoptr(GError) cause = NULL;

    if (!transaction)
        return false;

    bool done = do_jobs(plan, transaction, &cause);
    if (!vs_transaction_end(transaction, done, error))
        return false;
    return done || vs_error(error, cause->code, 0, "nothing was applied: %s", cause->message);
}
