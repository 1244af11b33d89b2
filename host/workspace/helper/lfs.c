#include "host/workspace/helper/lfs.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "host/store/files.h"
#include "host/workspace/helper/id_map.h"

#define VERSION_LINE "version https://git-lfs.github.com/spec/v1\n"
#define SHORTEST_POINTER 126
#define LONGEST_POINTER 145
#define HASH_SIZE 64

bool vs_repo_uses_lfs(const VsRepo *repo)
{
    g_autofree char *folder = repo->git ? g_build_filename(repo->common, "lfs", NULL) : NULL;

    return folder && (access(folder, F_OK) == 0 || vs_repo_setting(repo, "lfs.storage")) &&
           (vs_repo_setting(repo, "filter.lfs.clean") ||
            vs_repo_setting(repo, "filter.lfs.process"));
}

char *vs_lfs_parse_pointer(const char *bytes, size_t size)
{
    static const char start[] = VERSION_LINE "oid sha256:";

    if (size < SHORTEST_POINTER || size > LONGEST_POINTER ||
        memcmp(bytes, start, strlen(start)) != 0)
        return NULL;

    g_autofree char *rest = g_strndup(bytes + strlen(start), size - strlen(start));
    return g_regex_match_simple("^[0-9a-f]{64}\nsize [0-9]+\n\\z", rest, G_REGEX_RAW, 0)
               ? g_strndup(rest, HASH_SIZE)
               : NULL;
}

static char *hash_content(const char *bytes, size_t size)
{
    return g_compute_checksum_for_data(G_CHECKSUM_SHA256, (const guchar *)bytes, size);
}

char *vs_lfs_make_pointer(const char *bytes, size_t size)
{
    g_autofree char *hash = hash_content(bytes, size);

    return g_strdup_printf(VERSION_LINE "oid sha256:%s\nsize %zu\n", hash, size);
}

char *vs_lfs_path(const VsRepo *repo, const char *hash)
{
    g_autofree char *storage =
        g_canonicalize_filename(vs_repo_setting(repo, "lfs.storage") ?: "lfs", repo->common);

    return g_strdup_printf("%s/objects/%.2s/%.2s/%s", storage, hash, hash + 2, hash);
}

bool vs_lfs_store(const VsRepo *repo, const char *bytes, size_t size, GError **error)
{
    g_autofree char *hash = hash_content(bytes, size), *path = vs_lfs_path(repo, hash);
    g_autofree char *folder = g_path_get_dirname(path);
    g_autoptr(GError) cause = NULL;

    if (access(path, F_OK) == 0)
        return true;
    if (g_mkdir_with_parents(folder, 0777) != 0)
        return vs_fail_errno(error, "cannot create %s", folder);
    return g_file_set_contents_full(path, bytes, (gssize)size,
                                    G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE,
                                    0666, &cause) ||
           vs_fail(error, "cannot write %s: %s", path, cause->message);
}

static bool stage_content(const VsRepo *repo, const GString *pointer, const VsGit *guest,
                          GError **error)
{
    g_autofree char *hash = vs_lfs_parse_pointer(pointer->str, pointer->len);
    g_autofree char *from = hash ? vs_lfs_path(repo, hash) : NULL;

    if (!from || !g_file_test(from, G_FILE_TEST_IS_REGULAR))
        return true;

    g_autofree char *folder =
        g_strdup_printf("%s/" VS_LFS_OBJECTS "/%.2s/%.2s", guest->folder, hash, hash + 2);
    *strrchr(from, '/') = '\0';
    return vs_make_folder(folder, error) && vs_share_file(from, folder, hash, error);
}

bool vs_lfs_stage(const VsRepo *repo, VsObjects *objects, GHashTable *tips, const VsGit *guest,
                  GError **error)
{
    if (!vs_repo_uses_lfs(repo) || !g_hash_table_size(tips))
        return true;

    g_autoptr(GString) revisions = vs_append_revisions(g_string_new(NULL), "", tips);
    g_auto(GStrv) small = vs_git_list(
        objects->git, revisions,
        VS_ARGS("rev-list", "--stdin", "--no-walk", "--objects", "--no-object-names",
                "--missing=allow-any", ("--filter=blob:limit=" G_STRINGIFY(LONGEST_POINTER))),
        '\n', error);
    for (char **id = small; id && *id; id++) {
        const char *type;
        g_autoptr(GString) object = vs_objects_find(objects, vs_id(*id), &type);
        if (object && !stage_content(repo, object, guest, error))
            return false;
    }
    return small && vs_objects_check(objects, error);
}

GHashTable *vs_find_attributes(const VsGit *shadow, const GPtrArray *paths, GError **error)
{
    g_autoptr(GString) input = g_string_new(NULL);

    for (guint i = 0; i < paths->len; i++)
        g_string_append_c(g_string_append(input, paths->pdata[i]), '\0');

    g_auto(GStrv) fields = vs_git_list(
        shadow, input,
        VS_ARGS("check-attr", "--stdin", "-z", "filter", "ident", "working-tree-encoding"), 0,
        error);
    if (!fields)
        return NULL;

    /* They come in threes: a path, an attribute and its value. */
    GHashTable *found = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    for (char **field = fields; field[0] && field[1] && field[2]; field += 3)
        if (!g_str_has_prefix(field[2], "uns") && !g_hash_table_contains(found, field[0]))
            g_hash_table_insert(found, g_strdup(field[0]),
                                g_strconcat(field[1], "=", field[2], NULL));
    return found;
}
