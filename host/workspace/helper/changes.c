#include "host/workspace/helper/changes.h"

#include <fcntl.h>
#include <string.h>

#include "guest/wire/beneath.h"
#include "guest/wire/io.h"
#include "host/base/say.h"
#include "host/store/files.h"
#include "host/workspace/helper/stored_changes.h"

#define LOST_SHOWN 20

static void free_commit(void *commit)
{
    g_ptr_array_unref(((VsCommit *)commit)->changes);
    g_free(commit);
}

VsCommit *vs_commit_add(VsChanges *changes, VsVersion text)
{
    VsCommit *commit = g_memdup2(&(VsCommit){text, vs_change_list_new()}, sizeof *commit);

    g_ptr_array_add(changes->commits, commit);
    return commit;
}

VsRepoWork *vs_repo_work_add(VsChanges *changes, const char *place)
{
    VsRepoWork *work = vs_repo_work_new(place);

    g_ptr_array_add(changes->repositories, work);
    return work;
}

static void read_record(VsChanges *changes)
{
    const json_t *record = changes->record;

    changes->source = vs_path_decode(json_object_get(record, "source"));
    changes->nested = vs_paths_decode(json_object_get(record, "nested"));
    changes->include = vs_paths_decode(json_object_get(record, "include"));
    changes->rules = (VsHoldBack){.source = changes->source, .include = changes->include};
    changes->start = vs_id(json_string_value(json_object_get(record, "head")));
    changes->prefix = vs_path_decode(json_object_get(record, "prefix"));
    if (changes->prefix || !changes->source)
        return;

    /* Older records lack it. */
    g_autoptr(VsRepo) repo = vs_repo_open(changes->source, true, NULL);
    changes->prefix = g_strdup(repo ? repo->prefix : "");
}

static bool load_synced(VsChanges *changes, GError **error)
{
    g_autofree char *store = g_build_filename(changes->store, VS_WORKSPACE_SYNCED, NULL);

    if (!(changes->synced = vs_changes_load(store, error)))
        return false;
    changes->given = vs_index_by_path(changes->synced->files);
    json_decref(changes->record);
    changes->record = json_incref(changes->synced->record);
    return true;
}

VsChanges *vs_changes_new(const char *store, GError **error)
{
    g_autoptr(VsChanges) changes = g_new0(VsChanges, 1);

    changes->store = g_strdup(store);
    changes->files = vs_change_list_new();
    changes->repositories = g_ptr_array_new_with_free_func((GDestroyNotify)vs_repo_work_free);
    changes->commits = g_ptr_array_new_with_free_func(free_commit);
    changes->earlier = g_hash_table_new(g_str_hash, g_str_equal);
    changes->folders = g_ptr_array_new_with_free_func(g_free);
    changes->uncommitted = vs_change_list_new();
    changes->memory = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);

    g_autofree char *path = g_build_filename(store, VS_WORKSPACE_RECORD, NULL);
    if (!(changes->record = vs_load_json(path, VS_WORKSPACE_FORMAT, error)))
        return NULL;
    if (vs_workspace_has(store, VS_WORKSPACE_SYNCED) && !load_synced(changes, error))
        return NULL;
    read_record(changes);
    if (changes->source)
        return g_steal_pointer(&changes);
    vs_fail(error, "%s is damaged\n  remove the run with voidseal rm", path);
    return NULL;
}

void vs_changes_free(VsChanges *changes)
{
    g_ptr_array_unref(changes->files);
    g_ptr_array_unref(changes->commits);
    g_ptr_array_unref(changes->uncommitted);
    g_ptr_array_unref(changes->folders);
    g_hash_table_unref(changes->earlier);
    g_clear_pointer(&changes->applied, vs_changes_free);
    g_clear_pointer(&changes->given, g_hash_table_unref);
    g_clear_pointer(&changes->synced, vs_changes_free);
    g_clear_pointer(&changes->contents, g_mapped_file_unref);
    json_decref(changes->stored);
    json_decref(changes->record);
    g_ptr_array_unref(changes->repositories);
    g_ptr_array_unref(changes->memory);
    g_strfreev(changes->nested);
    g_strfreev(changes->include);
    g_free(changes->prefix);
    g_free(changes->source);
    g_free(changes->store);
    g_free(changes);
}

int vs_workspace_open(const VsChanges *changes, int flags, GError **error)
{
    vs_autofd int root = open("/", O_PATH | O_DIRECTORY | O_CLOEXEC);
    int top = vs_open_beneath(root, changes->source + 1, flags | O_DIRECTORY, 0);

    if (top < 0)
        vs_refuse_errno(error, "cannot open the workspace %s\n  put the folder back there",
                        changes->source);
    return top;
}

VsRepo *vs_open_repository(const VsChanges *changes, const char *place, GError **error)
{
    g_autofree char *folder = g_build_filename(changes->source, place, NULL);
    vs_autofd int top = vs_workspace_open(changes, O_PATH, error);
    vs_autofd int inner = top < 0 ? -1 : vs_open_beneath(top, *place ? place : ".", O_PATH, 0);
    g_autoptr(VsRepo) repo = inner >= 0 ? vs_repo_open(folder, !*place, error) : NULL;

    if (repo && repo->git && (*place || json_is_true(json_object_get(changes->record, "git"))))
        return g_steal_pointer(&repo);
    if (repo || (top >= 0 && inner < 0))
        vs_refuse(error, "%s is not in a git repository\n  only its files can be applied", folder);
    return NULL;
}

const char *vs_place_of(const VsChanges *changes, const char *path)
{
    const char *deepest = "";

    for (char **place = changes->nested; *place; place++)
        if (strlen(*place) > strlen(deepest) && strlen(path) > strlen(*place) &&
            vs_path_within(path, *place))
            deepest = *place;
    return deepest;
}

VsVersion vs_changes_keep(const VsChanges *changes, GBytes *bytes)
{
    VsVersion version = {.mode = VS_MODE_FILE};

    version.bytes = g_bytes_get_data(bytes, &version.size) ?: "";
    g_ptr_array_add(changes->memory, bytes);
    return version;
}

bool vs_changes_map(const VsChanges *changes, int file, VsVersion *version)
{
    g_autoptr(GMappedFile) mapped = file < 0 ? NULL : g_mapped_file_new_from_fd(file, false, NULL);

    if (mapped)
        *version = vs_changes_keep(changes, g_mapped_file_get_bytes(mapped));
    return mapped != NULL;
}

guint vs_count_commits(const VsChanges *changes)
{
    guint count = changes->commits->len;

    for (guint i = 0; i < changes->repositories->len; i++)
        count += ((const VsRepoWork *)changes->repositories->pdata[i])->commits->len;
    return count;
}

guint vs_count_all_refs(const VsChanges *changes)
{
    guint count = 0;

    for (guint i = 0; i < changes->repositories->len; i++)
        count += vs_count_refs(changes->repositories->pdata[i]);
    return count;
}

static guint list_lost_refs(const VsChanges *changes, guint most_said)
{
    guint count = 0;

    for (guint i = 0; i < changes->repositories->len; i++) {
        const VsRepoWork *work = changes->repositories->pdata[i];
        for (guint j = 0; j < work->refs->len; j++) {
            const VsRef *ref = work->refs->pdata[j];
            if (!ref->skipped || ++count > most_said)
                continue;
            g_autofree char *label = vs_ref_label(work, ref);
            vs_say("%s did not come back, and is only on the run's disk: %s", label, ref->skipped);
        }
    }
    return count;
}

guint vs_count_lost_refs(const VsChanges *changes)
{
    return list_lost_refs(changes, 0);
}

void vs_say_lost_refs(const VsChanges *changes)
{
    guint count = list_lost_refs(changes, LOST_SHOWN);

    if (count > LOST_SHOWN)
        vs_say("nor did %u more refs", count - LOST_SHOWN);
    for (guint i = 0; i < changes->repositories->len; i++) {
        const VsRepoWork *work = changes->repositories->pdata[i];
        for (guint j = 0; j < work->refs->len; j++) {
            const VsRef *ref = work->refs->pdata[j];
            g_autofree char *label = ref->dropped ? vs_ref_label(work, ref) : NULL;
            if (label)
                vs_say(
                    "the run rewrote %s, where the held-back %s is no longer as you committed it\n"
                    "your own branch still has that version",
                    label, ref->dropped);
        }
    }
}

bool vs_has_work(const VsChanges *changes)
{
    return vs_count_skipped(changes->files) < changes->files->len || changes->commits->len ||
           vs_count_all_refs(changes);
}
