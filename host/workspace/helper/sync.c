/* Works out what brings the host's newer files into a live workspace. It is apply the other way
 * round, except that the guest's files are known only from a snapshot, so each change says what it
 * expects to find. */
#include "host/workspace/helper/sync.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "guest/wire/beneath.h"
#include "guest/wire/copy.h"
#include "guest/wire/io.h"
#include "guest/wire/workspace_layout.h"
#include "host/base/escape.h"
#include "host/base/order.h"
#include "host/base/say.h"
#include "host/workspace/helper/applied.h"
#include "host/workspace/helper/plan.h"
#include "host/workspace/helper/stored_changes.h"
#include "host/workspace/helper/verbs.h"

#define CONFLICTS_SHOWN 40
#define SHA1_SIZE 20

typedef struct {
    VsSync sync;
    int source;          /* the operator's folder */
    GHashTable *paths;   /* all that may differ between any two of the trees */
    GHashTable *theirs;  /* the guest's changes, by path */
    GHashTable *applied; /* likewise */
    GHashTable *stay;    /* the folders that will still hold a file of the guest's */
    GPtrArray *jobs;     /* of VsChange, from the guest's version; a merge is `is_named` */
    guint conflicts;
} Plan;

static VsVersion version_in(const VsStagedTree *tree, const char *path)
{
    VsVolumeNode node = vs_volume_find(tree->volume, &tree->top, path);

    return vs_version_of(&node);
}

/* Two volumes may cut the same content in different places. */
static bool is_same(const VsChanges *memory, VsVersion a, VsVersion b)
{
    if (a.mode != b.mode || a.size + a.tail_size != b.size + b.tail_size)
        return false;
    if (a.size == b.size)
        return (!a.size || memcmp(a.bytes, b.bytes, a.size) == 0) &&
               (!a.tail_size || memcmp(a.tail, b.tail, a.tail_size) == 0);
    b = vs_whole_version(memory, b);
    return vs_same_content(&a, &b);
}

/* Adds each file of `node` that the other tree lacks or, with `compares`, has otherwise. */
static void find_differences(Plan *plan, const VsStagedTree *const trees[2], const char *path,
                             const VsVolumeNode nodes[2], bool compares)
{
    g_auto(GStrv) names = vs_volume_list(&nodes[0]);
    VsVersion ours = vs_version_of(&nodes[0]), other = vs_version_of(&nodes[1]);

    if (ours.mode && (!other.mode || (compares && !is_same(plan->sync.next, ours, other))))
        g_hash_table_add(plan->paths, g_strdup(path));
    for (char **name = names; *name; name++) {
        g_autofree char *below = g_build_filename(path, *name, NULL);
        VsVolumeNode children[] = {vs_volume_find(trees[0]->volume, &nodes[0], *name),
                                   vs_volume_find(trees[1]->volume, &nodes[1], *name)};
        if (!g_str_equal(*name, ".git"))
            find_differences(plan, trees, below, children, compares);
    }
}

static void add_paths(Plan *plan, const VsChanges *changes)
{
    for (guint i = 0; changes && i < changes->files->len; i++)
        g_hash_table_add(plan->paths, g_strdup(((const VsChange *)changes->files->pdata[i])->path));
}

static VsVersion given_version(const Plan *plan, const char *path)
{
    const VsSync *sync = &plan->sync;

    return vs_given_version(sync->live, sync->first.volume, &sync->first.top, path);
}

static VsVersion guest_version(const Plan *plan, const char *path)
{
    const VsChange *change = g_hash_table_lookup(plan->theirs, path);

    return change ? change->after : given_version(plan, path);
}

static void conflict(Plan *plan, const char *path, const char *why)
{
    g_autofree char *name = vs_escape_name(path);

    if (++plan->conflicts <= CONFLICTS_SHOWN)
        vs_say("conflict: %s %s", name, why);
}

/* A file that is now ignored or held back has not been deleted. */
static bool is_only_unseen(const Plan *plan, const char *path)
{
    vs_autofd int fd = vs_open_beneath(plan->source, path, O_PATH | O_NOFOLLOW, 0);
    struct stat status;

    return fstat(fd, &status) == 0 && !S_ISDIR(status.st_mode);
}

static void plan_write(Plan *plan, const char *path, VsVersion base, VsVersion ours)
{
    const VsChanges *memory = plan->sync.next;
    const VsChange *change = g_hash_table_lookup(plan->theirs, path);
    VsVersion theirs = vs_whole_version(memory, guest_version(plan, path)), merged;

    if (change && change->skipped && !vs_change_is_offered(change)) {
        conflict(plan, path, "is something in the guest that cannot come back");
    } else if (is_same(memory, theirs, ours)) {
        return;
    } else if (is_same(memory, theirs, base)) {
        vs_change_add(plan->jobs, path, theirs, ours);
    } else if (vs_merge_versions(memory, vs_whole_version(memory, base), theirs,
                                 vs_whole_version(memory, ours), &merged)) {
        merged.mode = ours.mode == base.mode ? theirs.mode : ours.mode;
        if (!is_same(memory, theirs, merged))
            vs_change_add(plan->jobs, path, theirs, merged)->is_named = true;
    } else {
        conflict(plan, path,
                 !theirs.mode ? "was deleted in the guest"
                 : !base.mode ? "is new on both sides"
                              : "has changed in the guest");
    }
}

static void plan_path(Plan *plan, const char *path)
{
    VsSync *sync = &plan->sync;
    const VsChange *applied = g_hash_table_lookup(plan->applied, path);
    VsVersion first = version_in(&sync->first, path), ours = version_in(&sync->latest, path);
    VsVersion given = given_version(plan, path), base = applied ? applied->after : given;

    if (!ours.mode && is_only_unseen(plan, path))
        ours = given;
    else if (!is_same(sync->next, base, ours))
        plan_write(plan, path, base, ours);
    if (!is_same(sync->next, first, ours))
        vs_change_add(sync->next->files, path, first, ours);
}

/* A file cannot go where the guest keeps a folder, nor below one of its files. */
static void check_shapes(Plan *plan)
{
    g_autoptr(GHashTable) jobs = vs_index_by_path(plan->jobs);
    const GPtrArray *theirs = plan->sync.live->files;

    for (guint i = 0; i < theirs->len; i++) {
        const VsChange *change = theirs->pdata[i];
        const VsChange *job = g_hash_table_lookup(jobs, change->path);
        g_autofree char *above = g_strdup(change->path);

        for (char *slash; (job ?: change)->after.mode && (slash = strrchr(above, '/'));) {
            *slash = '\0';
            g_hash_table_add(plan->stay, g_strdup(above));
        }
    }
    for (guint i = 0; i < plan->jobs->len; i++) {
        const VsChange *job = plan->jobs->pdata[i];
        g_autofree char *above = g_strdup(job->path);

        if (job->after.mode && g_hash_table_contains(plan->stay, job->path))
            conflict(plan, job->path, "is a folder in the guest, with files that the run made");
        for (char *slash; job->after.mode && (slash = strrchr(above, '/'));) {
            *slash = '\0';
            if (!g_hash_table_contains(jobs, above) && guest_version(plan, above).mode)
                conflict(plan, job->path, "needs a folder where the guest has a file or a link");
        }
    }
}

static void make_plan(Plan *plan)
{
    const VsSync *sync = &plan->sync;

    find_differences(plan, (const VsStagedTree *[]){&sync->latest, &sync->first}, "",
                     (VsVolumeNode[]){sync->latest.top, sync->first.top}, true);
    find_differences(plan, (const VsStagedTree *[]){&sync->first, &sync->latest}, "",
                     (VsVolumeNode[]){sync->first.top, sync->latest.top}, false);
    add_paths(plan, sync->live->synced);
    add_paths(plan, sync->live->applied);

    guint count;
    g_autofree char **paths = (char **)g_hash_table_get_keys_as_array(plan->paths, &count);
    qsort(paths, count, sizeof *paths, vs_compare_names);
    for (char **path = paths; *path; path++)
        plan_path(plan, *path);
    check_shapes(plan);
}

static VsRecordType type_of(const VsVersion *version)
{
    return !version->mode           ? VS_RECORD_REMOVED
           : S_ISLNK(version->mode) ? VS_RECORD_LINK
                                    : VS_RECORD_FILE;
}

static bool write_job(int file, const VsChange *job)
{
    const VsVersion *after = &job->after;
    g_autoptr(GChecksum) hash = g_checksum_new(G_CHECKSUM_SHA1);
    uint8_t digest[SHA1_SIZE];
    VsRecord expected = {VS_COPY_EXPECTED, type_of(&job->before),
                         .size = job->before.mode ? sizeof digest : 0};
    VsRecord change = {
        .type = type_of(after), .mode = after->mode & 0777, .size = after->size + after->tail_size};

    g_checksum_update(hash, (const guchar *)job->before.bytes, (gssize)job->before.size);
    g_checksum_get_digest(hash, digest, &(gsize){sizeof digest});
    return vs_copy_send(file, expected, job->path, digest) &&
           vs_copy_send(file, change, job->path, NULL) &&
           vs_write_all(file, after->bytes, after->size) &&
           vs_write_all(file, after->tail, after->tail_size);
}

/* Deletions first, to make room. */
static bool write_jobs(const Plan *plan, json_t *lines, GError **error)
{
    g_autofree char *path = g_build_filename(plan->sync.folder, VS_SYNC_RECORDS, NULL);
    vs_autofd int file = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);

    for (int writes = 0; writes <= 1; writes++)
        for (guint i = 0; i < plan->jobs->len; i++) {
            const VsChange *job = plan->jobs->pdata[i];
            if ((job->after.mode != 0) != writes)
                continue;
            if (!write_job(file, job))
                return vs_fail_errno(error, "cannot write %s", path);

            g_autofree char *name = vs_escape_name(job->path);
            const char *kind = job->before.mode ? "modified" : "added";
            json_array_append_new(lines, json_sprintf("%-8s  %s",
                                                      job->is_named ? "merged"
                                                      : writes      ? kind
                                                                    : "deleted",
                                                      name));
        }
    return true;
}

static json_t *plan_all(VsSync sync, bool again, GError **error)
{
    const VsChanges *live = sync.live;
    vs_autofd int source = vs_workspace_open(live, O_PATH, error);
    g_autoptr(GPtrArray) jobs = vs_change_list_new();
    g_autoptr(GHashTable) paths = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) stay = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) theirs = vs_index_by_path(live->files);
    g_autoptr(GHashTable) applied = vs_index_by_path(live->applied ? live->applied->files : jobs);
    g_autoptr(json_t) lines = json_array(), steps = json_array();
    Plan plan = {sync, source, paths, theirs, applied, stay, jobs};

    if (source < 0)
        return NULL;
    if (g_hash_table_contains(theirs, ".")) {
        vs_fail(error, "the run has more changes than can be compared, so nothing was synced");
        return NULL;
    }
    make_plan(&plan);
    if (!plan.conflicts &&
        (!write_jobs(&plan, lines, error) || !vs_sync_refs(&sync, again, steps, error) ||
         !vs_changes_save(sync.next, error)))
        return NULL;
    return json_pack("{si sO sO}", "conflicts", plan.conflicts, "lines", lines, "steps", steps);
}

static bool open_tree(const char *store, VsStagedTree *tree, GError **error)
{
    g_autofree char *path = g_build_filename(store, VS_WORKSPACE_BASE, NULL);

    if ((tree->volume = vs_volume_open(path, error)))
        tree->top = vs_volume_find(tree->volume, NULL, VS_WORKSPACE_FOLDER);
    return tree->volume;
}

json_t *vs_sync(const json_t *request, GError **error)
{
    g_autofree char *store = vs_path_decode(json_object_get(request, "store"));
    g_autofree char *folder = g_build_filename(store, VS_WORKSPACE_LIVE, NULL);
    g_autofree char *next_store = g_build_filename(folder, VS_SYNC_NEXT, NULL);
    g_autoptr(VsChanges) live = vs_changes_load(folder, error);
    g_autoptr(VsChanges) next = live ? vs_changes_new(next_store, error) : NULL;
    VsSync sync = {.live = live, .next = next, .folder = folder};
    json_t *reply = NULL;

    if (!next || !vs_load_applied(live, store, NULL, NULL, error))
        return NULL;
    if (open_tree(store, &sync.first, error) && open_tree(next_store, &sync.latest, error))
        reply = plan_all(sync, json_is_true(json_object_get(request, "again")), error);
    g_clear_pointer(&sync.first.volume, vs_volume_close);
    g_clear_pointer(&sync.latest.volume, vs_volume_close);
    return reply;
}
