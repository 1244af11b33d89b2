/* Makes a branch of a run's work: the commits that HEAD ended on, and then what was left
 * uncommitted. The work tree, the index and HEAD are not touched. */
#include <string.h>

#include "host/base/escape.h"
#include "host/base/say.h"
#include "host/workspace/helper/guest_refs.h"
#include "host/workspace/helper/import.h"
#include "host/workspace/helper/judge.h"
#include "host/workspace/helper/lfs.h"
#include "host/workspace/helper/pending.h"
#include "host/workspace/helper/rewrite.h"
#include "host/workspace/helper/stored_changes.h"
#include "host/workspace/helper/verbs.h"

typedef struct {
    const VsChanges *changes;
    VsImport *import;
    VsObjects *objects;
    const char *run, *identity;
    GHashTable *submodules;
    char *const *taken; /* as in VsPending */
    VsId tip;           /* NULL before the first commit */
    VsId fork; /* where the guest's commits left yours, if a sync has brought more of those */
    bool leaves_files; /* some that apply would write stay out of it */
} Branch;

static char *in_repository(const Branch *branch, const char *path)
{
    return g_strconcat(branch->import->repo->prefix, path, NULL);
}

static VsId write_lfs_pointer(const Branch *branch, const VsVersion *version)
{
    g_autofree char *pointer = vs_lfs_make_pointer(version->bytes, version->size);
    VsObjects *objects = branch->objects;

    if (!objects->failure)
        vs_lfs_store(branch->import->repo, version->bytes, version->size, &objects->failure);
    return vs_objects_write(objects, "blob", pointer, strlen(pointer));
}

/* Converts it as git add would, but runs no filter. */
static VsId write_blob(const Branch *branch, const char *path, const VsVersion *version,
                       const char *attribute)
{
    VsObjects *objects = branch->objects;
    g_autofree char *hash = vs_lfs_parse_pointer(version->bytes, version->size);
    bool is_plain = !attribute && !memchr(version->bytes, '\r', version->size);

    if (S_ISLNK(version->mode) || is_plain || hash || !version->size || objects->failure)
        return vs_objects_write(objects, "blob", version->bytes, version->size);
    if (!g_strcmp0(attribute, VS_LFS_ATTRIBUTE) && vs_repo_uses_lfs(branch->import->repo))
        return write_lfs_pointer(branch, version);

    VsGitCall call = {.args = VS_ARGS("hash-object", "-w", "--stdin", "--path", path),
                      .input = version->bytes,
                      .input_size = version->size};
    g_autoptr(GString) id = vs_git_call(objects->git, &call, &objects->failure);
    return id ? vs_git_parse_id(objects->git, id->str) : vs_objects_write(objects, "blob", "", 0);
}

static VsId put_changes(const Branch *branch, VsId tree, const GPtrArray *list)
{
    VsObjects *objects = branch->objects;
    bool heeds_modes = vs_repo_flag(branch->import->repo, "core.filemode", true);
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GArray) edits = vs_edits_new();

    for (guint i = 0; i < list->len; i++)
        g_ptr_array_add(paths, in_repository(branch, ((const VsChange *)list->pdata[i])->path));

    g_autoptr(GHashTable) attributes =
        objects->failure ? NULL : vs_find_attributes(objects->git, paths, &objects->failure);
    for (guint i = 0; attributes && i < list->len; i++) {
        const VsChange *change = list->pdata[i];
        const char *path = paths->pdata[i];
        VsLeaf leaf = {.mode = change->after.mode};
        if (change->skipped)
            continue;

        VsLeaf old = heeds_modes && leaf.mode ? leaf : vs_tree_find(objects, tree, path);
        if (old.mode == VS_MODE_GITLINK && !leaf.mode)
            continue;
        if (S_ISREG(old.mode) && S_ISREG(leaf.mode))
            leaf.mode = old.mode;
        if (leaf.mode)
            leaf.id =
                write_blob(branch, path, &change->after, g_hash_table_lookup(attributes, path));
        vs_edits_add(edits, path, old, leaf);
    }
    return vs_tree_edit(objects, tree, edits);
}

static void commit(Branch *branch, VsId tree, const char *author, const char *message)
{
    branch->tip =
        vs_commit_write(branch->objects, tree, branch->tip, author, branch->identity, message);
    g_ptr_array_add(branch->import->commits, (char *)branch->tip);
}

static bool commit_edits(Branch *branch, const GArray *edits, const char *subject)
{
    g_autofree char *message = g_strdup_printf("%s run %s\n", subject, branch->run);
    VsId tree = vs_commit_tree(branch->objects, branch->tip);

    if (edits->len)
        commit(branch, vs_tree_edit(branch->objects, tree, edits), branch->identity, message);
    return edits->len;
}

/* Git prints names and messages as they are, so they pass the terminal filter here. */
static void replay(Branch *branch, const VsCommit *theirs)
{
    static const char sound_author[] =
        "\\A[^<>\n]{1,200}\n[^<>\n]{0,200}\n(0|[1-9][0-9]{0,9}) [+-](0[0-9]|1[0-4])[0-5][0-9]\n";
    g_autofree char *raw = g_strndup(theirs->text.bytes, theirs->text.size);
    g_autoptr(GString) text = g_string_new(raw);

    g_string_replace(text, "\r\n", "\n", 0);
    g_autofree char *safe = vs_escape_text(text->str);
    g_auto(GStrv) lines = g_strsplit(safe, "\n", 4);
    g_autofree char *author = g_regex_match_simple(sound_author, safe, G_REGEX_RAW, 0)
                                  ? g_strdup_printf("%s <%s> %s", lines[0], lines[1], lines[2])
                                  : NULL;
    g_autofree char *message =
        g_strconcat(g_strchomp(g_strv_length(lines) == 4 ? lines[3] : safe), "\n", NULL);
    VsId tree = vs_commit_tree(branch->objects, branch->tip);

    commit(branch, put_changes(branch, tree, theirs->changes), author ?: branch->identity, message);
}

/* What the operator had not committed, and the guest's commits have not touched either. */
static GArray *list_still_uncommitted(const Branch *branch, VsId start, VsId staged)
{
    VsObjects *objects = branch->objects;
    VsId tree = vs_commit_tree(objects, branch->tip);
    g_autoptr(GArray) all = vs_tree_diff(objects, start, staged);
    g_autoptr(GHashTable) changed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    const GPtrArray *files = branch->changes->files;
    GArray *left = vs_edits_new();

    for (guint i = 0; tree != start && i < files->len; i++)
        g_hash_table_add(changed, in_repository(branch, ((const VsChange *)files->pdata[i])->path));
    for (guint i = 0; i < all->len; i++) {
        const VsEdit *edit = &g_array_index(all, VsEdit, i);
        if (!g_hash_table_contains(changed, edit->path) &&
            vs_same_leaf(vs_tree_find(objects, tree, edit->path), edit->before))
            vs_edits_add(left, edit->path, edit->before, edit->after);
    }
    return left;
}

/* Outside a sparse checkout, a commit changes a path without touching a file. */
static bool is_not_checked_out(const Branch *branch, GHashTable *changed, const char *path)
{
    const VsRepo *repo = branch->import->repo;
    g_autofree char *file = g_build_filename(repo->folder, path, NULL);
    struct stat status;

    return vs_repo_flag(repo, "core.sparsecheckout", false) &&
           !g_hash_table_contains(changed, path) && lstat(file, &status) != 0;
}

/* Whether the path's file says nothing: the guest never had it, or it is skipped or ignored. */
static bool stays_as_committed(const Branch *branch, GHashTable *changed, const VsEdit *edit)
{
    const char *path = edit->path + strlen(branch->import->repo->prefix);
    const VsHoldBack *rules = &branch->changes->rules;
    g_autofree char *above = g_strconcat(path, "/", NULL);

    if (!g_str_has_prefix(edit->path, branch->import->repo->prefix))
        return true;
    if (edit->before.mode == VS_MODE_GITLINK || edit->after.mode == VS_MODE_GITLINK)
        return true;
    if (is_not_checked_out(branch, changed, path))
        return true;
    for (char *slash; (slash = strrchr(above, '/'));) {
        *slash = '\0';
        const VsChange *change = g_hash_table_lookup(changed, above);
        if (change && change->skipped && change->skip_kind != VS_SKIP_UNSAFE)
            return true;
    }
    return vs_leaf_is_held_back(rules, branch->objects, path, edit->before) ||
           vs_leaf_is_held_back(rules, branch->objects, path, edit->after);
}

static void add_moved_submodules(const Branch *branch, VsId tree, GArray *edits)
{
    for (guint i = 0; i < branch->changes->repositories->len; i++) {
        const VsRepoWork *work = branch->changes->repositories->pdata[i];
        g_autofree char *path = in_repository(branch, work->place);
        VsLeaf old = vs_tree_find(branch->objects, tree, path);
        VsId head = vs_id_mapped(branch->submodules, work->head);
        if (old.mode == VS_MODE_GITLINK && head && head != old.id)
            vs_edits_add(edits, path, old, (VsLeaf){VS_MODE_GITLINK, head});
    }
}

static bool was_changed_since_fork(const Branch *branch, const char *path)
{
    VsObjects *objects = branch->objects;

    return branch->fork &&
           !vs_same_leaf(
               vs_tree_find(objects, vs_commit_tree(objects, branch->fork), path),
               vs_tree_find(objects, vs_commit_tree(objects, branch->changes->start), path));
}

/* The last commit is made from the reviewed changes, so whatever the guest's commits hold, the
 * branch ends as diff shows. */
static GArray *list_last_edits(const Branch *branch, VsId staged)
{
    VsObjects *objects = branch->objects;
    const GPtrArray *files = branch->changes->files;
    VsId tree = vs_commit_tree(objects, branch->tip);
    g_autoptr(GArray) all = vs_tree_diff(objects, tree, put_changes(branch, staged, files));
    g_autoptr(GHashTable) changed = vs_index_by_path(files);
    GArray *edits = vs_edits_new();

    for (guint i = 0; i < all->len; i++) {
        const VsEdit *edit = &g_array_index(all, VsEdit, i);
        if (!stays_as_committed(branch, changed, edit) ||
            was_changed_since_fork(branch, edit->path))
            vs_edits_add(edits, edit->path, edit->before, edit->after);
    }
    add_moved_submodules(branch, tree, edits);
    return edits;
}

static bool is_in_commit(const Branch *branch, VsId id, const char *path)
{
    g_autofree char *whole = in_repository(branch, path);

    return vs_tree_find(branch->objects, vs_commit_tree(branch->objects, id), whole).mode;
}

/* To let a file into the sandbox is not to have it committed: the branch may be pushed. */
static void skip_untracked(Branch *branch)
{
    const VsChanges *changes = branch->changes;

    for (guint i = 0; i < changes->files->len; i++) {
        VsChange *change = changes->files->pdata[i];
        const char *path = change->path;

        if (change->skipped || !vs_is_included(&changes->rules, path) ||
            vs_is_included(&(VsHoldBack){changes->source, branch->taken}, path) ||
            !(vs_is_secret_shaped(path) || vs_repo_ignores(branch->import->repo, path, false)) ||
            is_in_commit(branch, branch->tip, path) || is_in_commit(branch, changes->start, path))
            continue;
        vs_change_skip(change, VS_SKIP_UNSAFE,
                       "git does not track it; apply without --branch writes it");
        branch->leaves_files = true;
    }
}

static void find_fork(Branch *branch)
{
    VsId start = branch->changes->start;

    if (!branch->changes->synced || !start || branch->tip == start)
        return;

    VsId fork =
        vs_git_ask_id(branch->objects->git, VS_ARGS("merge-base", branch->tip, start), NULL);
    if (fork == branch->tip)
        branch->tip = start;
    else if (fork != start)
        branch->fork = fork;
}

/* Otherwise the commits that were synced would come back as changes of the run's. */
static void commit_merge(Branch *branch, const GArray *edits)
{
    VsObjects *objects = branch->objects;
    g_autofree char *text = g_strdup_printf(
        "tree %s\nparent %s\nparent %s\nauthor %s\ncommitter %s\n\n"
        "Merge what was synced, and the uncommitted changes of run %s\n",
        vs_tree_edit(objects, vs_commit_tree(objects, branch->tip), edits), branch->tip,
        branch->changes->start, branch->identity, branch->identity, branch->run);

    branch->tip = vs_objects_write(objects, "commit", text, strlen(text));
    g_ptr_array_add(branch->import->commits, (char *)branch->tip);
}

static bool build(Branch *branch, GError **error)
{
    const VsChanges *changes = branch->changes;
    VsId start = vs_commit_tree(branch->objects, changes->start);
    VsId staged = put_changes(branch, start, changes->uncommitted);

    branch->tip = vs_id_mapped(branch->import->ids, branch->import->work->head) ?: changes->start;
    find_fork(branch);

    g_autoptr(GArray) yours = list_still_uncommitted(branch, start, staged);
    if (commit_edits(branch, yours, "Uncommitted work from before"))
        vs_say("one of the branch's commits holds your own uncommitted work, as the run found it");
    for (guint i = 0; i < changes->commits->len; i++)
        replay(branch, changes->commits->pdata[i]);
    skip_untracked(branch);

    g_autoptr(GArray) last = list_last_edits(branch, staged);
    if (branch->fork)
        commit_merge(branch, last);
    else
        commit_edits(branch, last, "Uncommitted changes of");
    return vs_objects_check(branch->objects, error);
}

static void skip_nested(const VsChanges *changes, const GPtrArray *list)
{
    for (guint i = 0; i < list->len; i++) {
        VsChange *change = list->pdata[i];
        for (char **place = changes->nested; *place && !change->skipped; place++)
            if (vs_path_within(change->path, *place) ||
                (change->after.mode && vs_path_within(*place, change->path)))
                vs_change_skip(change, VS_SKIP_UNSAFE,
                               "it is in a submodule; apply without --branch writes it");
    }
}

/* Sets `whole` to whether the branch can take all that apply would write. */
static bool judge_all(const VsChanges *changes, bool *whole, GError **error)
{
    g_autoptr(VsJudge) judge = changes->commits->len ? vs_judge_new(changes) : NULL;

    /* A commit needs only the pointer. */
    for (guint i = 0; i < changes->files->len; i++) {
        VsChange *change = changes->files->pdata[i];
        if (change->skip_kind == VS_SKIP_UNFETCHED)
            change->skipped = NULL;
    }
    if (!vs_judge_files(changes, error))
        return false;
    for (guint i = 0; i < changes->commits->len; i++) {
        const VsCommit *theirs = changes->commits->pdata[i];
        vs_judge_commit(judge, theirs->changes);
        skip_nested(changes, theirs->changes);
    }

    guint unsafe = vs_count_skipped(changes->files);
    skip_nested(changes, changes->files);
    *whole = vs_count_skipped(changes->files) == unsafe;
    return true;
}

static const VsRepoWork *find_top_work(VsChanges *changes)
{
    for (guint i = 0; i < changes->repositories->len; i++) {
        const VsRepoWork *work = changes->repositories->pdata[i];
        if (!*work->place && (work->head || vs_count_refs(work)))
            return work;
    }
    return vs_repo_work_add(changes, "");
}

static bool check_start(const VsChanges *changes, const VsRepo *repo, GError **error)
{
    return !changes->start ||
           vs_git_run(repo->git, NULL, VS_ARGS("cat-file", "-e", changes->start), NULL) ||
           vs_refuse(error,
                     "the run began at commit %s, which %s no longer has\n  apply without --branch",
                     changes->start, repo->folder);
}

static bool create_branch(const Branch *branch, const char *reference, GError **error)
{
    g_autofree char *note = g_strdup_printf("voidseal apply %s", branch->run);
    g_autofree char *shown = vs_escape_name(reference + strlen("refs/heads/"));
    const VsImport *import = branch->import;
    const char *start = branch->changes->start;
    g_autofree char *range = g_strconcat(start ?: "", start ? ".." : "", branch->tip, NULL);
    g_auto(GStrv) count =
        vs_git_list(import->shadow, NULL, VS_ARGS("rev-list", "--count", range), '\n', error);

    if (!count || !vs_git_run(import->repo->git, NULL,
                              VS_ARGS("update-ref", "-m", note, reference, branch->tip, ""), error))
        return false;
    printf("made the branch %s, with %s new commit%s\n", shown, count[0],
           g_strcmp0(count[0], "1") ? "s" : "");
    return true;
}

static bool make_branch(const VsPending *pending, const char *reference, GError **error)
{
    VsChanges *changes = pending->changes;
    g_autoptr(VsScratch) scratch = vs_scratch_new(changes->store, error);
    g_autoptr(GHashTable) submodules = vs_id_map_new();
    bool whole;

    if (!scratch || !judge_all(changes, &whole, error))
        return false;

    g_autoptr(GError) failure = NULL;
    whole &= vs_import_all(pending, scratch, submodules, true, &failure);
    if (failure)
        return g_propagate_error(error, g_steal_pointer(&failure)), false;

    g_autoptr(VsImport) import =
        vs_import_new(changes, find_top_work(changes), scratch, submodules, error);
    if (!import)
        return false;

    g_autofree char *identity = vs_repo_identity(import->repo);
    Branch branch = {.changes = changes,
                     .import = import,
                     .objects = import->objects,
                     .run = pending->run,
                     .identity = identity,
                     .submodules = submodules,
                     .taken = pending->taken};
    bool has_changes = vs_has_work(changes) || import->work->head;
    if (has_changes && !build(&branch, error))
        return false;
    if (branch.tip == changes->start)
        branch.tip = NULL;
    if (!vs_import_finish(import, pending->run, branch.tip, error))
        return false;
    vs_say_skipped(changes->files, pending->run);
    vs_say_lost_refs(changes);
    if (!branch.tip)
        printf("run %s has no changes for a branch\n", pending->run);
    else if (!create_branch(&branch, reference, error))
        return false;
    if (whole && !branch.leaves_files && !vs_import_left_work(import))
        vs_changes_mark_applied(changes);
    return vs_pending_forget_shown(pending, error);
}

/* Before the first commit, the branch that is checked out has no ref yet. */
static bool is_taken(const VsRepo *repo, const char *reference)
{
    g_autofree char *current = vs_repo_branch(repo);

    return g_strcmp0(current, reference) == 0 ||
           vs_git_run(repo->git, NULL, VS_ARGS("show-ref", "--verify", "--quiet", reference), NULL);
}

json_t *vs_branch(const json_t *request, GError **error)
{
    g_autofree char *name = vs_path_decode(json_object_get(request, "branch"));
    g_autofree char *reference = g_strconcat("refs/heads/", name, NULL);
    g_autoptr(VsPending) pending = vs_pending_load(request, false, error);
    g_autoptr(VsRepo) repo = pending ? vs_open_repository(pending->changes, "", error) : NULL;

    if (!repo || !check_start(pending->changes, repo, error))
        return NULL;
    if (!vs_is_ref_name(name) || *name == '-' || g_str_equal(name, "HEAD")) {
        vs_refuse(error, "\"%s\" cannot be the name of a branch\n  try one like agent/fix", name);
        return NULL;
    }

    bool taken = is_taken(repo, reference);
    if (taken)
        vs_say("there is already a branch %s\n  choose another name", name);
    if (taken || !vs_pending_was_shown(pending))
        return json_pack("{sb}", "conflict", true);
    return make_branch(pending, reference, error) ? json_object() : NULL;
}
