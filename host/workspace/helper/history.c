#include "host/workspace/helper/history.h"

#include <string.h>

#include "host/store/files.h"
#include "host/workspace/helper/history_cache.h"
#include "host/workspace/helper/id_map.h"
#include "host/workspace/helper/lfs.h"
#include "host/workspace/helper/settings.h"

typedef struct {
    const VsGitCopy *copy;
    const VsRepo *repo;
    const VsGit *guest;
    const char *branch;     /* the one that is checked out, or NULL */
    VsId head;              /* the guest's, or NULL */
    GHashTable *local_tips; /* the guest's HEAD and branches */
} Making;

/* Each line is "ID NAME TARGET", where only a symbolic ref has the last. */
static bool write_refs(const Making *making, char **lines, GError **error)
{
    g_autoptr(GString) packed = g_string_new(NULL);

    for (; *lines; lines++) {
        g_auto(GStrv) words = g_strsplit(*lines, " ", 3);
        g_autofree char *pointer = g_strdup_printf("ref: %s\n", words[2]);
        VsId id = vs_id_mapped(making->copy->filter->ids, vs_id(words[0]));
        if (g_str_has_prefix(words[1], "refs/heads/"))
            g_hash_table_add(making->local_tips, (char *)id);
        if (!*words[2])
            g_string_append_printf(packed, "%s %s\n", id, words[1]);
        else if (!vs_git_put(making->guest, words[1], pointer, error))
            return false;
    }
    return vs_git_put(making->guest, "packed-refs", packed->str, error);
}

static bool copy_history(Making *making, GError **error)
{
    VsFilter *filter = making->copy->filter;
    VsId head = making->copy->index->head;
    g_autoptr(GHashTable) tips = vs_id_map_new();
    g_auto(GStrv) refs =
        vs_git_list(making->repo->git, NULL,
                    VS_ARGS("for-each-ref", "--format=%(objectname) %(refname) %(symref)",
                            "refs/heads", "refs/remotes", "refs/tags"),
                    '\n', error);

    if (!refs)
        return false;
    for (char **line = refs; *line; line++)
        g_hash_table_add(tips, (char *)vs_git_parse_id(making->guest, *line));
    if (head)
        g_hash_table_add(tips, (char *)head);
    if (!g_hash_table_size(tips))
        return true;
    if (!vs_pack_history(making->repo, filter, tips, making->guest, error))
        return false;
    making->head = vs_id_mapped(filter->ids, head);
    return write_refs(making, refs, error) && vs_filter_shallow(filter, making->guest, error);
}

/* There is none if the folder was never committed. */
static bool make_first_commit(Making *making, GError **error)
{
    VsFilter *filter = making->copy->filter;
    VsObjects *objects = filter->objects;
    VsId head = making->copy->index->head;
    VsLeaf folder = vs_tree_find(objects, vs_commit_tree(objects, head), making->repo->prefix);
    g_autofree char *identity = vs_repo_identity(making->repo);

    if (folder.mode != VS_MODE_TREE)
        return vs_objects_check(objects, error);
    making->head = vs_commit_write(objects, vs_filter_tree(filter, folder.id), NULL, identity,
                                   identity, "The workspace, without its history\n");
    vs_id_map_put(filter->ids, head, making->head);

    g_autoptr(GString) revision = g_string_append_c(g_string_new(making->head), '\n');
    g_autofree char *packed = g_strdup_printf("%s %s\n", making->head, making->branch ?: "");
    return vs_objects_check(objects, error) &&
           vs_pack_into(objects->git, revision, "--window=0", making->guest->folder, error) &&
           (!making->branch || vs_git_put(making->guest, "packed-refs", packed, error));
}

static bool set_head(const Making *making, GError **error)
{
    g_autofree char *text = making->branch ? g_strdup_printf("ref: %s\n", making->branch)
                                           : g_strconcat(making->head, "\n", NULL);

    if (making->head)
        g_hash_table_add(making->local_tips, (char *)making->head);
    return !text || vs_git_put(making->guest, "HEAD", text, error);
}

static bool copy_index(const Making *making, GError **error)
{
    const VsGitCopy *copy = making->copy;
    VsId tree = vs_commit_tree(copy->filter->objects, making->head);
    g_autoptr(GString) packed_already = g_string_new(NULL);

    if (tree)
        g_string_printf(packed_already, "^%s\n", tree);
    if (!vs_index_export(copy->index, copy->filter, tree, making->guest, error))
        return false;
    return !copy->has_staged_changes ||
           vs_pack_into(copy->index->shadow, packed_already, "--indexed-objects",
                        making->guest->folder, error);
}

static bool copy_settings(const Making *making, GError **error)
{
    const VsGitCopy *copy = making->copy;
    const VsRepo *repo = making->repo;
    g_autoptr(GString) rewritten = vs_id_map_text(copy->filter->ids, true);
    g_autofree char *rules = vs_outer_ignore_rules(repo);
    g_autofree char *hooks = vs_git_path(making->guest, "hooks");
    VsHistoryKind kind = !copy->history   ? VS_HISTORY_NONE
                         : rewritten->len ? VS_HISTORY_FILTERED
                                          : VS_HISTORY_WHOLE;

    return vs_make_folder(hooks, error) &&
           vs_git_put(making->guest, "info/exclude", rules, error) &&
           vs_write_guest_config(repo, kind, making->guest, error);
}

bool vs_make_git_directory(const VsGitCopy *copy, GError **error)
{
    const VsRepo *repo = copy->index->repo;
    g_autoptr(VsGit) guest = vs_git_create(copy->target, repo->git->sha256, error);
    g_autofree char *branch = vs_repo_branch(repo);
    g_autoptr(GHashTable) local_tips = vs_id_map_new();
    Making making = {
        .copy = copy, .repo = repo, .guest = guest, .branch = branch, .local_tips = local_tips};

    return guest && (copy->history ? copy_history : make_first_commit)(&making, error) &&
           set_head(&making, error) && copy_index(&making, error) &&
           vs_lfs_stage(repo, copy->filter->objects, local_tips, guest, error) &&
           copy_settings(&making, error);
}
