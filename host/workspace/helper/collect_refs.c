#include "host/workspace/helper/collect_refs.h"

#include <string.h>

#include "guest/wire/io.h"
#include "host/base/escape.h"
#include "host/workspace/helper/checker.h"
#include "host/workspace/helper/guest_index.h"
#include "host/workspace/helper/guest_refs.h"
#include "host/workspace/helper/lfs.h"
#include "host/workspace/helper/synced.h"
#include "host/workspace/helper/unfilter.h"

#define MOST_WORKTREES 32
/* After the refs have failed together, this many are tried alone. */
#define MOST_SINGLE_CHECKS 50
#define LONGEST_SUBJECT 200
#define LARGEST_SHALLOW (1 << 20)

typedef struct {
    VsChanges *changes;
    const VsVolumeReader *base;
    const VsVolumeNode *top;
    const VsScratch *scratch;
    GHashTable *submodules; /* for a guest's id of a commit below the top, the operator's */
} Collection;

/* One repository on its way back. */
typedef struct {
    const Collection *collection;
    const VsGitDirectory *theirs;
    VsRepoWork *work;
    VsCheckerRequest check;
    VsGuestRefs *before, *after;
    GHashTable *staged_tips;
    GHashTable *ids; /* for the guest's id of a commit or tag, the operator's */
} Intake;

static void skip_ref(VsRef *ref, const char *reason)
{
    ref->skipped = g_intern_string(reason);
}

static void skip_ref_for(VsRef *ref, const GError *error)
{
    g_autofree char *line = g_strdelimit(g_strndup(error->message, 400), "\n", ' ');
    g_autofree char *shown = vs_escape_name(line);

    skip_ref(ref, shown);
}

static bool is_live(const VsRef *ref)
{
    return ref->id && !ref->skipped;
}

static void read_staged(const VsVolumeReader *volume, const VsVolumeNode *git, const char *path,
                        GHashTable *files)
{
    VsVolumeNode node = vs_volume_find(volume, git, path);
    g_auto(GStrv) names = vs_volume_list(&node);

    if (S_ISREG(node.mode))
        g_hash_table_insert(files, g_strdup(path), g_string_free_to_bytes(vs_read_node(&node)));
    for (char **name = names; *name; name++) {
        g_autofree char *below = g_build_filename(path, *name, NULL);
        read_staged(volume, git, below, files);
    }
}

static bool has_setting(const VsVolumeReader *volume, const VsVolumeNode *git, const char *text)
{
    VsVolumeNode node = vs_volume_find(volume, git, "config");
    g_autoptr(GString) config = vs_read_node(&node);

    return strstr(config->str, text);
}

VsGuestRefs *vs_read_staged_refs(const VsVolumeReader *volume, const VsVolumeNode *git,
                                 VsGit *format)
{
    g_autoptr(GHashTable) staged =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_bytes_unref);

    *format = (VsGit){.sha256 = has_setting(volume, git, "\tobjectformat = sha256\n")};
    read_staged(volume, git, "HEAD", staged);
    read_staged(volume, git, "packed-refs", staged);
    read_staged(volume, git, "refs", staged);
    return vs_guest_refs_parse(staged, format);
}

static void read_refs(Intake *intake)
{
    VsCheckerRequest *check = &intake->check;
    VsGit format;

    intake->before = vs_read_staged_refs(check->base, &check->staged, &format);
    intake->after = vs_guest_refs_parse(intake->theirs->files, &format);
    check->sha256 = format.sha256;
    check->is_partial = has_setting(check->base, &check->staged, "\tpromisor = ");
    for (guint i = 0; check->synced && i < check->synced->refs->len; i++) {
        const VsRef *ref = check->synced->refs->pdata[i];
        if (ref->id)
            g_hash_table_add(intake->staged_tips, (char *)ref->id);
    }

    g_autoptr(GList) tips = g_hash_table_get_values(intake->before->named);
    for (const GList *tip = tips; tip; tip = tip->next)
        g_hash_table_add(intake->staged_tips, tip->data);
}

static const char *name_objection(GHashTable *named, const char *name)
{
    g_autofree char *above = g_strdup(name);

    if (!vs_is_ref_name(name))
        return "its name is not a sound one";
    for (char *slash; (slash = strrchr(above, '/'));) {
        *slash = '\0';
        if (g_hash_table_contains(named, above))
            return "its name clashes with another";
    }
    return g_hash_table_lookup(named, name) ? NULL : "it cannot be read";
}

static VsId find_staged_tip(const Intake *intake, const char *name)
{
    return g_str_equal(name, "HEAD") ? intake->before->head
                                     : g_hash_table_lookup(intake->before->named, name);
}

static void list_changed_refs(const Intake *intake)
{
    GHashTable *before = intake->before->named, *after = intake->after->named;
    g_autoptr(GList) old = g_list_sort(g_hash_table_get_keys(before), (GCompareFunc)strcmp);
    g_autoptr(GList) new = g_list_sort(g_hash_table_get_keys(after), (GCompareFunc)strcmp);
    VsRepoWork *work = intake->work;

    for (const GList *name = new; name; name = name->next) {
        VsId id = g_hash_table_lookup(after, name->data);
        VsId was = find_staged_tip(intake, name->data);
        if ((id && id == was) || vs_was_given(intake->check.synced, name->data, id))
            continue;
        if (work->refs->len == VS_MOST_REFS) {
            skip_ref(vs_ref_add(work, "*", NULL), "there are too many more");
            return;
        }
        VsRef *ref = vs_ref_add(work, name->data, id);
        ref->is_new = !was && !vs_last_given(intake->check.synced, name->data);
        skip_ref(ref, name_objection(after, name->data));
    }
    for (const GList *name = old; name; name = name->next)
        if (!g_hash_table_contains(after, name->data) && !g_str_equal(name->data, "HEAD"))
            vs_ref_add(work, name->data, NULL);
}

static void list_detached(const Intake *intake)
{
    g_autoptr(GHashTable) seen = vs_id_map_new();
    const GPtrArray *left = intake->after->left;

    for (guint i = 0; i < left->len; i++) {
        g_autofree char *name = g_strdup_printf("detached/%u", i + 1);
        if (g_hash_table_contains(intake->staged_tips, left->pdata[i]) ||
            !g_hash_table_add(seen, left->pdata[i]))
            continue;
        VsRef *ref = vs_ref_add(intake->work, name, left->pdata[i]);
        ref->is_new = ref->is_from_reflog = true;
    }
}

static void commit_worktrees(const Intake *intake, const VsChecker *checker)
{
    guint count = 0;

    for (guint i = 0; i < intake->work->refs->len; i++) {
        VsRef *ref = intake->work->refs->pdata[i];
        const GPtrArray *files = g_hash_table_lookup(intake->theirs->worktrees, ref->name);
        g_autoptr(GError) error = NULL;
        if (!files || !is_live(ref))
            continue;
        if (++count > MOST_WORKTREES)
            skip_ref(ref, "there are too many worktrees");
        else if (!(ref->id = vs_checker_commit_worktree(checker, ref->id, files, &error)))
            skip_ref_for(ref, error);
    }
}

static gboolean is_object(void *path, G_GNUC_UNUSED void *bytes, G_GNUC_UNUSED void *data)
{
    return g_str_has_prefix(path, "objects/");
}

/* Without new objects the index has nothing that the host lacks. */
static bool may_have_staged_work(const Intake *intake)
{
    GHashTable *files = intake->theirs->files;

    return intake->after->head && g_hash_table_contains(files, "index") &&
           g_hash_table_find(files, is_object, NULL);
}

static void commit_index(const Intake *intake, const VsChecker *checker)
{
    const Collection *collection = intake->collection;
    VsGuestIndex index = {.checker = checker,
                          .index = g_hash_table_lookup(intake->theirs->files, "index"),
                          .head = intake->after->head,
                          .place = intake->work->place,
                          .changes = collection->changes,
                          .base = collection->base,
                          .top = collection->top};
    VsId id = may_have_staged_work(intake) ? vs_commit_index(&index) : NULL;

    if (id)
        vs_ref_add(intake->work, "index", id)->is_new = true;
}

/* What the refs from `first` up to `end` reach, and the guest was not given. */
static GString *list_revisions(const Intake *intake, guint first, guint end)
{
    GString *revisions = vs_append_revisions(g_string_new(NULL), "^", intake->staged_tips);

    for (guint i = first; i < end; i++) {
        const VsRef *ref = intake->work->refs->pdata[i];
        if (is_live(ref))
            g_string_append_printf(revisions, "%s\n", ref->id);
    }
    return revisions;
}

static void check_refs(const Intake *intake, const VsChecker *checker)
{
    const GPtrArray *refs = intake->work->refs;
    g_autoptr(GString) all = list_revisions(intake, 0, refs->len);
    g_autoptr(GError) failure = NULL;
    guint tried = 0;

    if (vs_checker_check(checker, all, &failure))
        return;
    for (guint i = 0; i < refs->len; i++) {
        g_autoptr(GError) own = NULL;
        if (!is_live(refs->pdata[i]))
            continue;
        g_autoptr(GString) one = list_revisions(intake, i, i + 1);
        if (++tried > MOST_SINGLE_CHECKS || !vs_checker_check(checker, one, &own))
            skip_ref_for(refs->pdata[i], own ?: failure);
    }
}

static void describe_refs(const Intake *intake, VsObjects *objects)
{
    for (guint i = 0; i < intake->work->refs->len; i++) {
        VsRef *ref = intake->work->refs->pdata[i];
        VsId commit = is_live(ref) ? vs_peel_to_commit(objects, ref->id) : NULL;
        if (is_live(ref) && !commit)
            skip_ref(ref, "it leads to no commit");
        if (!commit)
            continue;

        g_autoptr(GString) text = vs_objects_read(objects, commit, "commit");
        const char *message = strstr(text->str, "\n\n") ?: "\n\n";
        g_autofree char *subject =
            g_strndup(message + 2, MIN(strcspn(message + 2, "\r\n"), LONGEST_SUBJECT));
        ref->subject = vs_escape_name(subject);
    }
}

/* A commit of the reflog needs a ref only if nothing else leads to it. */
static void drop_reached(const Intake *intake, VsObjects *objects, char *const *commits)
{
    g_autoptr(GHashTable) unreached = vs_id_map_new();
    GPtrArray *refs = intake->work->refs;

    for (char *const *id = commits; *id; id++)
        g_hash_table_add(unreached, (char *)vs_id(*id));
    for (; intake->after->left->len && *commits; commits++) {
        g_autoptr(GString) text = vs_objects_read(objects, *commits, "commit");
        g_autoptr(GPtrArray) parents = vs_header_ids(objects->git, text, "parent");
        for (guint i = 0; i < parents->len; i++)
            g_hash_table_remove(unreached, parents->pdata[i]);
    }
    for (guint i = 0; i < refs->len; i++) {
        const VsRef *ref = refs->pdata[i];
        if (is_live(ref) && !ref->is_from_reflog)
            g_hash_table_remove(unreached, vs_peel_to_commit(objects, ref->id));
    }
    for (guint i = refs->len; i--;) {
        const VsRef *ref = refs->pdata[i];
        if (is_live(ref) && ref->is_from_reflog && !g_hash_table_contains(unreached, ref->id))
            g_ptr_array_remove_index(refs, i);
    }
}

static bool needs_mapping(const Intake *intake, const char *prefix)
{
    if (intake->work->is_new)
        return false;
    return g_hash_table_size(intake->ids) || g_hash_table_size(intake->collection->submodules) ||
           *prefix;
}

static bool map_back(const Intake *intake, VsObjects *objects, const char *prefix,
                     char *const *commits, GError **error)
{
    const VsChanges *changes = intake->collection->changes;
    VsRepoWork *work = intake->work;
    VsUnfilter unfilter = {.objects = objects,
                           .rules = &changes->rules,
                           .place = work->place,
                           .prefix = prefix,
                           .root_parent = *prefix && !intake->before->head ? changes->start : NULL,
                           .submodules = intake->collection->submodules,
                           .ids = intake->ids,
                           .staged = intake->staged_tips,
                           .carried = work->carried};
    VsRewrite tags = {.objects = objects, .ids = intake->ids};

    if (!vs_unfilter(&unfilter, commits, error))
        return false;
    for (guint i = 0; i < work->refs->len; i++) {
        VsRef *ref = work->refs->pdata[i];
        VsId was = find_staged_tip(intake, ref->name);
        if (is_live(ref))
            ref->id = vs_rewrite_tip(&tags, ref->id);
        if (is_live(ref) && was && !*prefix && g_str_has_prefix(ref->name, "heads/"))
            ref->dropped = vs_find_dropped(&unfilter, vs_id_mapped(intake->ids, was), ref->id);
    }
    return vs_objects_check(objects, error);
}

static bool save_pack(const Intake *intake, VsObjects *objects, char *const *commits,
                      GError **error)
{
    VsRepoWork *work = intake->work;

    for (; *commits; commits++)
        g_ptr_array_add(work->commits, (char *)vs_id_mapped(intake->ids, vs_id(*commits)));

    g_autoptr(GString) revisions = vs_list_new_work(objects, work->refs, work->commits);
    vs_autofd int pack = vs_objects_check(objects, error)
                             ? vs_git_pack(objects->git, revisions, intake->check.scratch, error)
                             : -1;
    return pack >= 0 && (vs_changes_map(intake->collection->changes, pack, &work->pack) ||
                         vs_fail_errno(error, "cannot read the new commits"));
}

/* A git directory with the checked objects, the staged ones and, if need be, the operator's. */
static VsGit *gather(const Intake *intake, const VsChecker *checker, bool with_ours, GError **error)
{
    g_autofree char *folder = vs_scratch_path(intake->check.scratch);
    g_autoptr(VsRepo) repo =
        with_ours ? vs_open_repository(intake->collection->changes, intake->work->place, error)
                  : NULL;
    g_autoptr(VsGit) git = NULL;

    if (with_ours && !repo)
        return NULL;
    git = vs_git_create(folder, intake->check.sha256, error);
    if (!git || !vs_git_borrow(git, checker->checked->folder, error) ||
        !vs_git_borrow(git, checker->staged->folder, error) ||
        (repo && !vs_git_borrow(git, repo->common, error)))
        return NULL;

    g_autoptr(GString) shallow = g_string_new(intake->check.shallow);
    g_auto(GStrv) ends = g_strsplit(shallow->str, "\n", -1);
    for (char **end = ends; *end && **end; end++)
        g_string_append_printf(shallow, "%s\n", vs_id_mapped(intake->ids, vs_id(*end)));
    if (shallow->len && !vs_git_put(git, "shallow", shallow->str, error))
        return NULL;
    return g_steal_pointer(&git);
}

static bool bring_back(const Intake *intake, GError **error)
{
    const char *prefix = *intake->work->place ? "" : intake->collection->changes->prefix;
    g_autoptr(VsChecker) checker = vs_checker_new(&intake->check, error);

    if (!checker)
        return false;
    commit_index(intake, checker);
    commit_worktrees(intake, checker);
    if (!vs_count_refs(intake->work))
        return true;
    check_refs(intake, checker);

    bool maps = needs_mapping(intake, prefix);
    g_autoptr(VsGit) git = gather(intake, checker, maps, error);
    if (!git)
        return false;

    g_autoptr(VsObjects) objects = vs_objects_open(git);
    describe_refs(intake, objects);

    g_autoptr(GString) revisions = list_revisions(intake, 0, intake->work->refs->len);
    g_auto(GStrv) commits = vs_git_list(
        git, revisions, VS_ARGS("rev-list", "--topo-order", "--reverse", "--stdin"), '\n', error);
    if (!commits)
        return false;
    drop_reached(intake, objects, commits);
    return (!maps || map_back(intake, objects, prefix, commits, error)) &&
           save_pack(intake, objects, commits, error);
}

static void load_originals(const Intake *intake)
{
    const VsChanges *changes = intake->collection->changes;
    const json_t *repositories = json_object_get(changes->record, "repositories");
    const VsGit format = {.sha256 = intake->check.sha256};

    for (size_t i = 0; i < json_array_size(repositories); i++) {
        const json_t *repository = json_array_get(repositories, i);
        g_autofree char *place = vs_path_decode(json_object_get(repository, "path"));
        if (g_strcmp0(place, intake->work->place) == 0)
            vs_id_map_parse(intake->ids, &format, vs_json_string(repository, "originals"));
    }
    /* Older records do not list the one commit of a workspace without history. */
    if (!*intake->work->place && !changes->synced && intake->before->head &&
        intake->before->head != changes->start)
        vs_id_map_put(intake->ids, intake->before->head, changes->start);
}

static void take_lfs_objects(const Intake *intake)
{
    GHashTableIter each;
    void *path, *bytes;

    g_hash_table_iter_init(&each, intake->theirs->files);
    while (g_hash_table_iter_next(&each, &path, &bytes)) {
        VsVersion content = {.mode = VS_MODE_FILE};
        content.bytes = g_bytes_get_data(bytes, &content.size);
        if (g_str_has_prefix(path, VS_LFS_OBJECTS "/"))
            vs_change_add(intake->work->lfs, basename(path), (VsVersion){0}, content);
    }
}

static void skip_all(VsRepoWork *work, const GError *error)
{
    g_ptr_array_set_size(work->commits, 0);
    for (guint i = 0; i < work->refs->len; i++)
        if (is_live(work->refs->pdata[i]))
            skip_ref_for(work->refs->pdata[i], error);
}

/* Where HEAD is, unless that did not come back. */
static VsId find_head(const Intake *intake)
{
    VsId head = vs_id_mapped(intake->ids, intake->after->head);

    if (g_hash_table_contains(intake->staged_tips, intake->after->head))
        return head;
    for (guint i = 0; i < intake->work->refs->len; i++) {
        const VsRef *ref = intake->work->refs->pdata[i];
        if (is_live(ref) && ref->id == head)
            return head;
    }
    return NULL;
}

/* Where a repository's history ends is the guest's to say only if it made the repository. */
static GString *read_shallow(const Intake *intake)
{
    VsVolumeNode node = vs_volume_find(intake->check.base, &intake->check.staged, "shallow");
    GBytes *theirs = g_hash_table_lookup(intake->theirs->files, "shallow");
    GString *shallow = vs_read_node(&node);

    if (!intake->work->is_new || !theirs || !g_bytes_get_size(theirs))
        return shallow;

    g_autofree char *text =
        g_strndup(g_bytes_get_data(theirs, NULL), MIN(g_bytes_get_size(theirs), LARGEST_SHALLOW));
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    for (char **line = lines; *line; line++) {
        VsId id = vs_git_parse_id(&(VsGit){.sha256 = false}, *line);
        if (id)
            g_string_append_printf(shallow, "%s\n", id);
    }
    intake->work->shallow = g_strdup(shallow->str);
    return shallow;
}

static void take_in(Intake *intake)
{
    VsRepoWork *work = intake->work;
    g_autoptr(GError) error = NULL;

    read_refs(intake);
    work->is_new = !S_ISDIR(intake->check.staged.mode);

    g_autoptr(GString) shallow = read_shallow(intake);
    intake->check.shallow = shallow->str;
    load_originals(intake);
    list_changed_refs(intake);
    list_detached(intake);
    take_lfs_objects(intake);
    if (intake->theirs->is_cut_short)
        skip_ref(vs_ref_add(work, "*", NULL), "the guest left some of git's files behind");
    if ((vs_count_refs(work) || may_have_staged_work(intake)) && !bring_back(intake, &error))
        skip_all(work, error);
    if (intake->after->head != intake->before->head &&
        !vs_was_given(intake->check.synced, "HEAD", intake->after->head))
        work->head = find_head(intake);
}

static void collect_repository(const Collection *collection, const char *place,
                               const VsGitDirectory *theirs)
{
    g_autofree char *git = g_build_filename(place, ".git", NULL);
    g_autoptr(GHashTable) staged_tips = vs_id_map_new(), ids = vs_id_map_new();
    Intake intake = {.collection = collection,
                     .theirs = theirs,
                     .work = vs_repo_work_add(collection->changes, place),
                     .check = {.scratch = collection->scratch,
                               .base = collection->base,
                               .staged = vs_volume_find(collection->base, collection->top, git),
                               .synced = vs_synced_work(collection->changes, place),
                               .files = theirs->files},
                     .staged_tips = staged_tips,
                     .ids = ids};
    GHashTableIter pairs;
    void *guests, *ours;

    take_in(&intake);
    g_hash_table_iter_init(&pairs, ids);
    while (*place && g_hash_table_iter_next(&pairs, &guests, &ours))
        if (guests != ours)
            vs_id_map_put(collection->submodules, guests, ours);
    vs_guest_refs_free(intake.before);
    vs_guest_refs_free(intake.after);
}

/* Even of a submodule that the guest left alone, as its parent may name any of its commits. */
static void load_submodules(const Collection *collection)
{
    const json_t *repositories = json_object_get(collection->changes->record, "repositories");

    for (size_t i = 0; i < json_array_size(repositories); i++) {
        const json_t *repository = json_array_get(repositories, i);
        const char *originals = vs_json_string(repository, "originals");
        const VsGit format = {.sha256 = strcspn(originals, " ") == 64};
        if (*vs_json_string(repository, "path"))
            vs_id_map_parse(collection->submodules, &format, originals);
    }
}

bool vs_collect_refs(VsChanges *changes, const VsGitFiles *files, const VsVolumeReader *base,
                     const VsVolumeNode *top)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GList) places =
        g_list_sort(g_hash_table_get_keys(files->directories), (GCompareFunc)strcmp);
    g_autoptr(VsScratch) scratch = places ? vs_scratch_new(changes->store, &error) : NULL;
    g_autoptr(GHashTable) submodules = vs_id_map_new();
    Collection collection = {
        .changes = changes, .base = base, .top = top, .scratch = scratch, .submodules = submodules};

    if (error || files->is_cut_short)
        skip_ref(vs_ref_add(vs_repo_work_add(changes, ""), "*", NULL),
                 "there was no room for all of git's files");
    if (scratch)
        load_submodules(&collection);
    /* Submodules first, as their parent's trees name their commits. */
    for (const GList *place = g_list_last(places); scratch && place; place = place->prev)
        collect_repository(&collection, place->data,
                           g_hash_table_lookup(files->directories, place->data));
    return !vs_count_lost_refs(changes);
}
