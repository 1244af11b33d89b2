#include "host/workspace/helper/stored_changes.h"

#include <fcntl.h>
#include <string.h>

#include "guest/wire/io.h"
#include "host/base/units.h"
#include "host/extract/records.h"
#include "host/store/files.h"
#include "host/store/sync.h"

typedef struct {
    int contents; /* -1 to only add up the size */
    uint64_t size;
    bool failed;
} Writer;

static json_t *save_version(Writer *writer, const VsVersion *version)
{
    json_int_t offset = (json_int_t)writer->size, size = version->size + version->tail_size;

    if (!version->mode)
        return NULL;
    writer->size += size;
    if (writer->contents < 0)
        return NULL;
    writer->failed = writer->failed ||
                     !vs_write_all(writer->contents, version->bytes, version->size) ||
                     !vs_write_all(writer->contents, version->tail, version->tail_size);
    return json_pack("[iII]", version->mode, offset, size);
}

static json_t *save_list(Writer *writer, const GPtrArray *list)
{
    json_t *saved = json_array();

    for (guint i = 0; i < list->len; i++) {
        const VsChange *change = list->pdata[i];
        bool has_content = !change->skipped || vs_change_is_offered(change);
        json_t *before = has_content ? save_version(writer, &change->before) : NULL;
        json_t *after = has_content ? save_version(writer, &change->after) : NULL;
        if (writer->contents < 0)
            continue;

        json_t *entry = json_pack("{so so* so* ss*}", "path", vs_path_encode(change->path),
                                  "before", before, "after", after, "skipped", change->skipped);
        if (change->skipped && change->skip_kind)
            json_object_set_new(entry, "skip_kind", json_integer(change->skip_kind));
        if (change->moved_to)
            json_object_set_new(entry, "moved_to", vs_path_encode(change->moved_to));
        if (change->permissions)
            json_object_set_new(entry, "permissions", json_integer(change->permissions));
        json_array_append_new(saved, entry);
    }
    return saved;
}

static json_t *save_repository(Writer *writer, const VsRepoWork *work)
{
    g_autofree char **carried = (char **)g_hash_table_get_keys_as_array(work->carried, NULL);
    json_t *refs = json_array(), *commits = json_array();

    for (guint i = 0; i < work->refs->len; i++) {
        const VsRef *ref = work->refs->pdata[i];
        json_array_append_new(refs, json_pack("{so ss* sb ss* ss* ss*}", "name",
                                              vs_path_encode(ref->name), "id", ref->id, "new",
                                              ref->is_new, "subject", ref->subject, "skipped",
                                              ref->skipped, "dropped", ref->dropped));
    }
    for (guint i = 0; i < work->commits->len; i++)
        json_array_append_new(commits, json_string(work->commits->pdata[i]));

    json_t *pack = save_version(writer, &work->pack);
    return json_pack("{so sb ss* ss* so so so* so so}", "path", vs_path_encode(work->place), "new",
                     work->is_new, "shallow", work->shallow, "head", work->head, "refs", refs,
                     "commits", commits, "pack", pack, "carried", vs_paths_encode(carried), "lfs",
                     save_list(writer, work->lfs));
}

static json_t *save_all(Writer *writer, const VsChanges *changes)
{
    json_t *commits = json_array(), *repositories = json_array();

    for (guint i = 0; i < changes->repositories->len; i++)
        json_array_append_new(repositories,
                              save_repository(writer, changes->repositories->pdata[i]));
    for (guint i = 0; i < changes->commits->len; i++) {
        const VsCommit *commit = changes->commits->pdata[i];
        json_t *text = save_version(writer, &commit->text);
        json_array_append_new(commits, json_pack("{so* so}", "text", text, "files",
                                                 save_list(writer, commit->changes)));
    }
    json_t *files = save_list(writer, changes->files);
    return json_pack("{si so so so so}", "format", VS_WORKSPACE_FORMAT, "files", files, "commits",
                     commits, "repositories", repositories, "uncommitted",
                     save_list(writer, changes->uncommitted));
}

/* An outbox is sparse, so it can claim far more than it cost the guest to write. */
static bool check_space(const VsChanges *changes, GError **error)
{
    Writer counter = {-1};

    json_decref(save_all(&counter, changes));
    if (counter.size <= vs_free_space(changes->store))
        return true;
    g_autofree char *needed = vs_format_size(counter.size);
    return vs_fail(error,
                   "the workspace's changes take %s, more than is free in %s\n"
                   "  make room there, and run voidseal diff",
                   needed, changes->store);
}

VsChanges *vs_changes_derive(const VsChanges *changes, const char *store, GError **error)
{
    bool made = vs_remove_tree(store, error) &&
                vs_workspace_link(changes->store, store, VS_ARGS(VS_WORKSPACE_RECORD), error);

    return made ? vs_changes_new(store, error) : NULL;
}

bool vs_changes_save(const VsChanges *changes, GError **error)
{
    g_autofree char *path = g_build_filename(changes->store, VS_WORKSPACE_CONTENTS, NULL);
    g_autofree char *list = g_build_filename(changes->store, VS_WORKSPACE_CHANGES, NULL);
    g_autofree char *record = g_build_filename(changes->store, VS_WORKSPACE_RECORD, NULL);
    g_autofree char *mark = g_build_filename(changes->store, VS_WORKSPACE_UNAPPLIED, NULL);

    if (!check_space(changes, error))
        return false;

    vs_autofd int contents = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    Writer writer = {contents, .failed = contents < 0};
    g_autoptr(json_t) saved = save_all(&writer, changes);
    if (writer.failed || close(vs_steal_fd(&contents)) != 0)
        return vs_fail_errno(error, "cannot write %s\n  make room there, and run voidseal diff",
                             path);
    if (!writer.size && !vs_has_work(changes))
        return vs_store_json(list, saved, error);
    /* The list says that all is there, and this is about to be the only copy. */
    return vs_sync_paths(VS_ARGS(path, record, mark, changes->store), error) &&
           vs_store_json(list, saved, error) && vs_sync_file(list, error);
}

bool vs_changes_mark_unapplied(const char *store, GError **error)
{
    g_autofree char *mark = g_build_filename(store, VS_WORKSPACE_UNAPPLIED, NULL);

    return vs_store_bytes(mark, "", 0, error);
}

void vs_changes_mark_applied(const VsChanges *changes)
{
    g_autofree char *mark = g_build_filename(changes->store, VS_WORKSPACE_UNAPPLIED, NULL);

    unlink(mark);
}

static bool load_version(const VsChanges *changes, json_t *saved, VsVersion *version)
{
    json_int_t whole = (json_int_t)g_mapped_file_get_length(changes->contents), offset, size;
    int mode;

    *version = (VsVersion){.bytes = ""};
    if (!saved)
        return true;
    if (json_unpack(saved, "[iII]", &mode, &offset, &size) != 0 || offset < 0 || size < 0 ||
        offset > whole || size > whole - offset)
        return false;
    *version =
        (VsVersion){mode, size ? g_mapped_file_get_contents(changes->contents) + offset : "", size};
    return mode == VS_MODE_FILE || mode == VS_MODE_PROGRAM || mode == VS_MODE_LINK;
}

static bool load_list(const VsChanges *changes, const json_t *saved, GPtrArray *list)
{
    for (size_t i = 0; i < json_array_size(saved); i++) {
        const json_t *entry = json_array_get(saved, i);
        const char *skipped = json_string_value(json_object_get(entry, "skipped"));
        g_autofree char *path = vs_path_decode(json_object_get(entry, "path"));
        VsVersion before, after;
        if (!path || (!skipped && vs_path_objection(path, strlen(path))) ||
            !load_version(changes, json_object_get(entry, "before"), &before) ||
            !load_version(changes, json_object_get(entry, "after"), &after))
            return false;

        VsChange *change = vs_change_add(list, path, before, after);
        vs_change_skip(change, (VsSkipKind)vs_json_integer(entry, "skip_kind"), skipped);
        change->moved_to = vs_path_decode(json_object_get(entry, "moved_to"));
        change->permissions = vs_json_integer(entry, "permissions") & 0777;
    }
    return json_is_array(saved);
}

static VsId load_id(const json_t *saved)
{
    return vs_id(json_string_value(saved));
}

static bool load_repository(VsChanges *changes, const json_t *saved)
{
    g_autofree char *place = vs_path_decode(json_object_get(saved, "path"));
    g_auto(GStrv) carried = vs_paths_decode(json_object_get(saved, "carried"));
    const json_t *refs = json_object_get(saved, "refs"),
                 *commits = json_object_get(saved, "commits");
    VsRepoWork *work = vs_repo_work_add(changes, place ?: "");

    work->is_new = json_is_true(json_object_get(saved, "new"));
    work->shallow = g_strdup(json_string_value(json_object_get(saved, "shallow")));
    work->head = load_id(json_object_get(saved, "head"));
    for (size_t i = 0; i < json_array_size(refs); i++) {
        const json_t *entry = json_array_get(refs, i);
        g_autofree char *name = vs_path_decode(json_object_get(entry, "name"));
        VsRef *ref = vs_ref_add(work, name ?: "*", load_id(json_object_get(entry, "id")));
        ref->is_new = json_is_true(json_object_get(entry, "new"));
        ref->subject = g_strdup(json_string_value(json_object_get(entry, "subject")));
        ref->dropped = g_strdup(json_string_value(json_object_get(entry, "dropped")));
        ref->skipped = json_string_value(json_object_get(entry, "skipped"));
    }
    for (size_t i = 0; i < json_array_size(commits); i++)
        g_ptr_array_add(work->commits, (char *)load_id(json_array_get(commits, i)));
    for (char **edit = carried; *edit; edit++)
        g_hash_table_add(work->carried, g_strdup(*edit));
    return load_version(changes, json_object_get(saved, "pack"), &work->pack) &&
           load_list(changes, json_object_get(saved, "lfs"), work->lfs);
}

static bool load_all(VsChanges *changes)
{
    const json_t *commits = json_object_get(changes->stored, "commits");
    const json_t *repositories = json_object_get(changes->stored, "repositories");

    for (size_t i = 0; i < json_array_size(repositories); i++)
        if (!load_repository(changes, json_array_get(repositories, i)))
            return false;
    for (size_t i = 0; i < json_array_size(commits); i++) {
        const json_t *commit = json_array_get(commits, i);
        VsVersion text;
        if (!load_version(changes, json_object_get(commit, "text"), &text) ||
            !load_list(changes, json_object_get(commit, "files"),
                       vs_commit_add(changes, text)->changes))
            return false;
    }
    return load_list(changes, json_object_get(changes->stored, "files"), changes->files) &&
           load_list(changes, json_object_get(changes->stored, "uncommitted"),
                     changes->uncommitted);
}

VsChanges *vs_changes_load(const char *store, GError **error)
{
    g_autoptr(VsChanges) changes = vs_changes_new(store, error);

    if (!changes)
        return NULL;

    g_autofree char *list = g_build_filename(changes->store, VS_WORKSPACE_CHANGES, NULL);
    g_autofree char *contents = g_build_filename(changes->store, VS_WORKSPACE_CONTENTS, NULL);
    if (!(changes->stored = vs_load_json(list, VS_WORKSPACE_FORMAT, error)))
        return NULL;
    if ((changes->contents = g_mapped_file_new(contents, false, NULL)) && load_all(changes))
        return g_steal_pointer(&changes);
    vs_fail(error, "the changes in %s are damaged\n  remove the run with voidseal rm",
            changes->store);
    return NULL;
}
