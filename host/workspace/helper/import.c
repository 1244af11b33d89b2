#include "host/workspace/helper/import.h"

#include <stdio.h>
#include <string.h>

#include "guest/wire/io.h"
#include "host/base/escape.h"
#include "host/base/say.h"
#include "host/workspace/helper/judge.h"
#include "host/workspace/helper/lfs.h"
#include "host/workspace/helper/new_repository.h"
#include "host/workspace/helper/unfilter.h"

#define SKIPPED_SHOWN 20

typedef struct {
    VsImport *import;
    VsJudge *judge;
    GHashTable *submodules;
    GHashTable *skipped_paths;
    GHashTable *bases; /* for two commits' ids, the tree of their merge base */
} Review;

static VsId base_tree(const Review *review, VsId first, VsId second)
{
    VsObjects *objects = review->import->objects;
    g_autofree char *key = g_strconcat(first, second, NULL);
    void *tree;

    if (g_hash_table_lookup_extended(review->bases, key, NULL, &tree))
        return tree;

    VsId base = vs_git_ask_id(objects->git, VS_ARGS("merge-base", first, second), NULL);
    tree = (char *)vs_commit_tree(objects, base);
    g_hash_table_insert(review->bases, g_steal_pointer(&key), tree);
    return tree;
}

/* A merge may take a change that another parent made, which was judged in its turn or is the
 * operator's. */
static bool take_from_parent(const Review *review, const VsRewrittenCommit *commit, VsEdit *edit)
{
    VsObjects *objects = review->import->objects;

    for (guint i = 1; i < commit->parents->len; i++) {
        VsId theirs = vs_commit_tree(objects, commit->parents->pdata[i]);
        VsId base = base_tree(review, commit->parents->pdata[0], commit->parents->pdata[i]);
        if (!vs_same_leaf(vs_tree_find(objects, theirs, edit->path), edit->after) ||
            vs_same_leaf(vs_tree_find(objects, base, edit->path), edit->after))
            continue;
        edit->after = vs_tree_find(objects, vs_commit_tree(objects, commit->new_parents->pdata[i]),
                                   edit->path);
        return true;
    }
    return false;
}

static VsVersion read_version(const VsImport *import, VsLeaf leaf, bool with_content)
{
    VsVersion version = {.bytes = ""};

    if (with_content && leaf.mode && leaf.mode != VS_MODE_GITLINK)
        version = vs_changes_keep(import->changes, g_string_free_to_bytes(vs_objects_read(
                                                       import->objects, leaf.id, "blob")));
    version.mode = leaf.mode;
    return version;
}

static void add_for_judging(const VsImport *import, GPtrArray *list, const VsEdit *edit)
{
    const char *prefix = import->repo->prefix;
    bool is_inside = g_str_has_prefix(edit->path, prefix);
    g_autofree char *path =
        g_build_filename(import->work->place, edit->path + (is_inside ? strlen(prefix) : 0), NULL);
    VsChange *change =
        vs_change_add(list, path, read_version(import, edit->before, vs_may_be_harmless(path)),
                      read_version(import, edit->after, S_ISLNK(edit->after.mode)));

    if (!is_inside)
        change->skipped = "it lies outside the workspace";
}

static void note_skipped(const Review *review, const VsChange *change)
{
    VsVersion nothing = {0};

    if (g_hash_table_add(review->skipped_paths, g_strdup(change->path)))
        vs_change_skip(vs_change_add(review->import->skipped, change->path, nothing, nothing),
                       change->skip_kind, change->skipped);
}

static VsId make_tree(void *data, const VsRewrittenCommit *commit)
{
    const Review *review = data;
    const VsImport *import = review->import;
    VsObjects *objects = import->objects;
    VsId theirs = vs_first_tree(objects, commit->parents);
    VsId ours = vs_first_tree(objects, commit->new_parents);
    g_autoptr(GArray) edits = vs_tree_diff(objects, theirs, commit->tree), kept = vs_edits_new();
    g_autoptr(GPtrArray) list = vs_change_list_new();
    bool is_same = ours == theirs;

    for (guint i = 0; i < edits->len; i++)
        add_for_judging(import, list, &g_array_index(edits, VsEdit, i));
    vs_judge_commit(review->judge, list);
    for (guint i = 0; i < edits->len; i++) {
        VsEdit edit = g_array_index(edits, VsEdit, i);
        const VsChange *change = list->pdata[i];
        g_autofree char *description = change->skipped ? vs_describe_edit(&edit) : NULL;
        if (change->skipped && !g_hash_table_contains(import->work->carried, description) &&
            !take_from_parent(review, commit, &edit)) {
            note_skipped(review, change);
            is_same = false;
            continue;
        }
        if (edit.after.mode == VS_MODE_GITLINK)
            edit.after.id = vs_id_mapped(review->submodules, edit.after.id);
        is_same &= vs_same_leaf(edit.after, g_array_index(edits, VsEdit, i).after);
        vs_edits_add(kept, edit.path, edit.before, edit.after);
    }
    return is_same ? commit->tree : vs_tree_edit(objects, ours, kept);
}

static bool judge_commits(VsImport *import, GHashTable *submodules, GError **error)
{
    const VsRepoWork *work = import->work;
    g_autoptr(VsJudge) judge = work->commits->len ? vs_judge_new(import->changes) : NULL;
    g_autoptr(GHashTable) paths = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) bases = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Review review = {.import = import,
                     .judge = judge,
                     .submodules = submodules,
                     .skipped_paths = paths,
                     .bases = bases};
    VsRewrite rewrite = {.objects = import->objects,
                         .ids = import->ids,
                         .make_tree = make_tree,
                         .data = &review,
                         .escapes = true};

    for (guint i = 0; i < work->commits->len; i++) {
        VsId id = vs_rewrite_commit(&rewrite, work->commits->pdata[i]);
        g_ptr_array_add(import->commits, (char *)id);
        if (*work->place)
            vs_id_map_put(submodules, work->commits->pdata[i], id);
    }
    for (guint i = 0; i < work->refs->len; i++) {
        VsRef ref = *(const VsRef *)work->refs->pdata[i];
        if (!ref.id || ref.skipped)
            continue;
        ref.id = vs_rewrite_tip(&rewrite, ref.id);
        g_ptr_array_add(import->refs, g_memdup2(&ref, sizeof ref));
    }
    return vs_objects_check(import->objects, error);
}

VsImport *vs_import_new(const VsChanges *changes, const VsRepoWork *work, const VsScratch *scratch,
                        GHashTable *submodules, GError **error)
{
    g_autoptr(VsImport) import = g_new0(VsImport, 1);
    g_autofree char *folder = vs_scratch_path(scratch);

    *import = (VsImport){.changes = changes,
                         .work = work,
                         .repo = vs_open_repository(changes, work->place, error),
                         .ids = vs_id_map_new(),
                         .refs = g_ptr_array_new_with_free_func(g_free),
                         .commits = g_ptr_array_new(),
                         .skipped = vs_change_list_new(),
                         .scratch = scratch};
    if (!import->repo || !(import->shadow = vs_repo_shadow(import->repo, folder, error)) ||
        !vs_repo_work_unpack(work, import->shadow, error))
        return NULL;
    import->objects = vs_objects_open(import->shadow);
    return judge_commits(import, submodules, error) ? g_steal_pointer(&import) : NULL;
}

void vs_import_free(VsImport *import)
{
    g_clear_pointer(&import->objects, vs_objects_close);
    g_clear_pointer(&import->shadow, vs_git_free);
    g_clear_pointer(&import->repo, vs_repo_free);
    g_hash_table_unref(import->ids);
    g_ptr_array_unref(import->refs);
    g_ptr_array_unref(import->commits);
    g_ptr_array_unref(import->skipped);
    g_free(import);
}

static bool add_objects(const VsImport *import, VsId tip, GError **error)
{
    g_autoptr(GPtrArray) tips = g_ptr_array_new();
    VsRef branch = {.id = tip};
    const GPtrArray *lfs = import->work->lfs;

    g_ptr_array_extend(tips, import->refs, NULL, NULL);
    g_ptr_array_add(tips, &branch);
    for (guint i = 0; i < lfs->len && vs_repo_uses_lfs(import->repo); i++) {
        const VsVersion *content = &((const VsChange *)lfs->pdata[i])->after;
        if (!vs_lfs_store(import->repo, content->bytes, content->size, error))
            return false;
    }

    g_autoptr(GString) revisions = vs_list_new_work(import->objects, tips, import->commits);
    vs_autofd int pack = vs_objects_check(import->objects, error)
                             ? vs_git_pack(import->shadow, revisions, import->scratch, error)
                             : -1;
    return pack >= 0 &&
           vs_git_take_pack(import->repo->git, pack, vs_repo_is_partial(import->repo), error);
}

/* Each is "ID NAME". */
static GStrv list_refs(const VsRepo *repo, const char *namespace, GError **error)
{
    return vs_git_list(repo->git, NULL,
                       VS_ARGS("for-each-ref", "--format=%(objectname) %(refname)", namespace),
                       '\n', error);
}

static bool update_refs(const VsRepo *repo, const GString *orders, GError **error)
{
    return !orders->len || vs_git_run(repo->git, orders,
                                      VS_ARGS("update-ref", "--no-deref", "--create-reflog", "-m",
                                              "voidseal apply", "--stdin"),
                                      error);
}

/* A live run may have made a/b of its branch a since the last time. */
static GString *clear_the_way(const VsImport *import, const char *namespace, char *const *existing)
{
    GString *orders = g_string_new(NULL);

    for (; *existing; existing++) {
        const char *whole = strchr(*existing, ' ') + 1, *old = whole + strlen(namespace);
        bool clashes = false;
        for (guint i = 0; i < import->refs->len; i++) {
            const char *new = ((const VsRef *)import->refs->pdata[i])->name;
            clashes |= vs_path_within(old, new) != vs_path_within(new, old);
        }
        if (clashes)
            g_string_append_printf(orders, "delete %s\n", whole);
    }
    return orders;
}

static void say_skipped(const VsImport *import)
{
    for (guint i = 0; i < MIN(import->skipped->len, SKIPPED_SHOWN); i++) {
        const VsChange *change = import->skipped->pdata[i];
        g_autofree char *name = vs_escape_name(change->path);
        vs_say("left %s out of the commits: %s%s", name, change->skipped,
               vs_change_is_offered(change) ? "; apply --include takes it" : "");
    }
    if (import->skipped->len > SKIPPED_SHOWN)
        vs_say("left %u more paths out of the commits", import->skipped->len - SKIPPED_SHOWN);
}

bool vs_import_finish(const VsImport *import, const char *run, VsId tip, GError **error)
{
    g_autofree char *namespace = g_strconcat(VS_REF_NAMESPACE, run, "/", NULL);
    g_autofree char *place = vs_escape_name(import->work->place);
    g_auto(GStrv) existing = list_refs(import->repo, namespace, error);

    if (!existing)
        return false;

    g_autoptr(GString) clearing = clear_the_way(import, namespace, existing);
    g_autoptr(GString) orders = g_string_new(NULL), said = g_string_new(NULL);
    for (guint i = 0; i < import->refs->len; i++) {
        const VsRef *ref = import->refs->pdata[i];
        g_autofree char *line = g_strconcat(ref->id, " ", namespace, ref->name, NULL);
        if (g_strv_contains((const char *const *)existing, line))
            continue;
        g_string_append_printf(orders, "update %s%s %s\n", namespace, ref->name, ref->id);
        g_string_append_printf(said, "%-8s  %s%s%s%s\n", "ref", namespace, ref->name,
                               *place ? " in " : "", place);
    }
    if ((orders->len || tip) && !add_objects(import, tip, error))
        return false;
    if (!update_refs(import->repo, clearing, error) || !update_refs(import->repo, orders, error))
        return false;
    say_skipped(import);
    fputs(said->str, stdout);
    return true;
}

bool vs_import_left_work(const VsImport *import)
{
    for (guint i = 0; i < import->skipped->len; i++)
        if (vs_change_is_offered(import->skipped->pdata[i]))
            return true;
    return false;
}

bool vs_import_all(const VsPending *pending, const VsScratch *scratch, GHashTable *submodules,
                   bool only_nested, GError **failure)
{
    const VsChanges *changes = pending->changes;
    bool whole = true, has_failed = false;

    for (guint i = 0; i < changes->repositories->len; i++) {
        const VsRepoWork *work = changes->repositories->pdata[i];
        g_autoptr(VsImport) import = NULL;
        g_autoptr(GError) error = NULL;
        if (!vs_count_refs(work) || (only_nested && !*work->place))
            continue;
        if (work->is_new)
            vs_keep_new_repository(work, pending->store, &error);
        else if ((import = vs_import_new(changes, work, scratch, submodules, &error)))
            vs_import_finish(import, pending->run, NULL, &error);
        if (error)
            vs_say("the run's commits were not applied, and it keeps them: %s", error->message);
        whole &= import && !error && !vs_import_left_work(import);
        has_failed |= error != NULL;
    }
    if (has_failed)
        return vs_fail(failure, "not all of the run's commits are in\n"
                                "  mend the cause, and apply again. Fetch a commit that is missing "
                                "from a clone that has it");
    return whole;
}

static int undo_in(const VsChanges *changes, const char *place, const char *namespace,
                   GError **error)
{
    g_autoptr(VsRepo) repo = vs_open_repository(changes, place, NULL);
    g_auto(GStrv) existing = repo ? list_refs(repo, namespace, error) : NULL;
    g_autoptr(GString) orders = g_string_new(NULL);

    if (!existing)
        return repo ? -1 : 0;
    for (char **line = existing; *line; line++)
        g_string_append_printf(orders, "delete%s\n", strchr(*line, ' '));
    return update_refs(repo, orders, error) ? (int)g_strv_length(existing) : -1;
}

int vs_import_undo(const VsChanges *changes, const char *run, GError **error)
{
    g_autofree char *namespace = g_strconcat(VS_REF_NAMESPACE, run, "/", NULL);
    int count = undo_in(changes, "", namespace, error);

    for (char **place = changes->nested; count >= 0 && *place; place++) {
        int more = undo_in(changes, *place, namespace, error);
        count = more < 0 ? -1 : count + more;
    }
    return count;
}
