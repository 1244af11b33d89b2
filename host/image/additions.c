/* Makes one layer of the npm packages and the files, and has it flattened onto an image. */
#include "host/image/additions.h"

#include <string.h>
#include <sys/stat.h>

#include "host/base/sha256.h"
#include "host/base/tool.h"
#include "host/flatten/flatten.h"
#include "host/image/conda.h"
#include "host/image/npm.h"
#include "host/store/files.h"

#define COMMANDS "/usr/local/bin/"

typedef struct {
    char *archive, *tree;
    GPtrArray *links; /* of VsImageFile: the npm packages' commands */
    GPtrArray *sets;  /* of VsCondaSet */
} Repack;

static void clear_repack(Repack *repack)
{
    g_free(repack->archive);
    g_free(repack->tree);
    g_ptr_array_unref(repack->links);
    g_ptr_array_unref(repack->sets);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Repack, clear_repack)

static void free_image_file(VsImageFile *file)
{
    g_free(file->path);
    g_bytes_unref(file->content);
    g_free(file->link);
    g_free(file);
}

VsImageFile *vs_image_file_copy(const VsImageFile *file)
{
    VsImageFile copy = {.path = g_strdup(file->path),
                        .content = file->content ? g_bytes_ref(file->content) : NULL,
                        .link = g_strdup(file->link),
                        .executable = file->executable};

    return g_memdup2(&copy, sizeof copy);
}

GPtrArray *vs_image_files_new(void)
{
    return g_ptr_array_new_with_free_func((GDestroyNotify)free_image_file);
}

json_t *vs_image_files_identity(const GPtrArray *files)
{
    json_t *identity = json_object();

    for (guint i = 0; i < files->len; i++) {
        const VsImageFile *file = files->pdata[i];
        g_autofree char *hash =
            file->content ? g_compute_checksum_for_bytes(G_CHECKSUM_SHA256, file->content) : NULL;
        /* A link's text need not be UTF-8. */
        g_autofree char *link = file->link ? g_strescape(file->link, NULL) : NULL;

        json_object_set_new(identity, file->path,
                            json_pack("[s?s?b]", hash, link, file->executable));
    }
    return identity;
}

VsAdditions *vs_additions_new(void)
{
    VsAdditions additions = {.npm = g_ptr_array_new_with_free_func(g_free),
                             .conda = g_ptr_array_new_with_free_func(g_free),
                             .files = vs_image_files_new()};

    return g_memdup2(&additions, sizeof additions);
}

void vs_additions_free(VsAdditions *additions)
{
    g_ptr_array_unref(additions->npm);
    g_ptr_array_unref(additions->conda);
    g_ptr_array_unref(additions->files);
    g_free(additions);
}

char *vs_additions_key(const VsAdditions *additions, const char *base)
{
    g_autoptr(json_t) identity = vs_image_files_identity(additions->files);

    json_object_set_new(identity, "", json_string(base));
    for (guint i = 0; i < additions->npm->len; i++)
        json_object_set_new(identity, additions->npm->pdata[i], json_true());
    for (guint i = 0; i < additions->conda->len; i++) {
        g_autofree char *key = g_strconcat("conda ", additions->conda->pdata[i], NULL);
        json_object_set_new(identity, key, json_true());
    }
    g_autofree char *text = json_dumps(identity, JSON_COMPACT | JSON_SORT_KEYS);
    return vs_long_cache_key(text);
}

/* A later member replaces an earlier one. */
static bool append(const Repack *repack, const char *root, const GPtrArray *members, GError **error)
{
    const char *options[] = {"tar",
                             "--file",
                             repack->archive,
                             "--append",
                             "--format=gnu",
                             "--owner=0",
                             "--group=0",
                             "--numeric-owner",
                             "--mode=a+rX,go-w,ug-s",
                             "--no-unquote",
                             "--directory",
                             root,
                             "--"};
    g_autoptr(GPtrArray) argv = g_ptr_array_new();

    for (size_t i = 0; i < G_N_ELEMENTS(options); i++)
        g_ptr_array_add(argv, (char *)options[i]);
    g_ptr_array_extend(argv, (GPtrArray *)members, NULL, NULL);
    g_ptr_array_add(argv, NULL);
    return !members->len ||
           vs_tool_run(&(VsTool){.argv = (const char **)argv->pdata, .package = "tar"}, error);
}

static bool has_path(const GPtrArray *files, const char *path)
{
    for (guint i = 0; i < files->len; i++)
        if (g_str_equal(((const VsImageFile *)files->pdata[i])->path, path))
            return true;
    return false;
}

/* A file outranks a command, so that a pack can wrap a program or settle a clash. */
static bool link_commands(Repack *repack, const VsNpmLayer *layer, const GPtrArray *files,
                          GError **error)
{
    const json_t *commands = json_object_get(layer->manifest, "commands");

    for (size_t i = 0; i < json_array_size(commands); i++) {
        const char *command = json_string_value(json_array_get(commands, i)) ?: "";
        g_autofree char *path = g_strconcat(COMMANDS, command, NULL);

        if (has_path(files, path))
            continue;
        if (has_path(repack->links, path))
            return vs_refuse(error,
                             "two npm packages have the command %s\n"
                             "  leave one out, or choose with a link at %s in a pack's files",
                             command, path);
        VsImageFile link = {
            .path = g_steal_pointer(&path),
            .link = g_build_filename("/", layer->home, "node_modules/.bin", command, NULL)};
        g_ptr_array_add(repack->links, g_memdup2(&link, sizeof link));
    }
    return true;
}

/* Packages move their files from one version to the next. */
static bool check_links(const VsNpmLayer *layer, const GPtrArray *files, GError **error)
{
    g_autofree char *home = g_strconcat("/", layer->home, "/", NULL);

    for (guint i = 0; i < files->len; i++) {
        const VsImageFile *file = files->pdata[i];
        g_autofree char *target = g_strconcat(layer->root, file->link, NULL);

        if (file->link && g_str_has_prefix(file->link, home) && access(target, F_OK) != 0)
            return vs_refuse(error,
                             "%s would lead to %s, which npm did not fetch\n"
                             "  correct the link in the pack, or name a version that has that file",
                             file->path, file->link);
    }
    return true;
}

static bool write_file(const Repack *repack, const VsImageFile *file, GError **error)
{
    g_autofree char *path = g_strconcat(repack->tree, file->path, NULL);
    g_autofree char *folder = g_path_get_dirname(path);
    size_t size;

    if (!vs_make_folder(folder, error))
        return false;
    if (file->link)
        return symlink(file->link, path) == 0 || vs_fail_errno(error, "cannot create %s", path);

    const void *content = g_bytes_get_data(file->content, &size);
    return vs_store_bytes(path, content ?: "", size, error) &&
           (!file->executable || chmod(path, 0700) == 0 ||
            vs_fail_errno(error, "cannot make %s executable", path));
}

/* No path may lie below another, or writing it here would follow a link. */
static bool check_nesting(const GPtrArray *files, const VsImageFile *file, GError **error)
{
    g_autofree char *parent = g_strdup(file->path);

    for (char *slash; (slash = strrchr(parent, '/')) > parent;) {
        *slash = '\0';
        if (has_path(files, parent))
            return vs_refuse(error, "cannot add both %s and %s\n  change one path in its pack",
                             parent, file->path);
    }
    return true;
}

static bool add_files(Repack *repack, const GPtrArray *given, GError **error)
{
    g_autoptr(GPtrArray) files = g_ptr_array_new();
    g_autoptr(GPtrArray) added = g_ptr_array_new();

    g_ptr_array_extend(files, (GPtrArray *)given, NULL, NULL);
    g_ptr_array_extend(files, repack->links, NULL, NULL);
    for (guint i = 0; i < files->len; i++) {
        const VsImageFile *file = files->pdata[i];
        if (!check_nesting(files, file, error) || !write_file(repack, file, error))
            return false;
        g_ptr_array_add(added, file->path + 1);
    }
    return append(repack, repack->tree, added, error);
}

static bool add_package(Repack *repack, const VsAdditions *additions, const char *spec,
                        bool refetch, json_t *versions, GError **error)
{
    VsNpmLayer *layer = vs_npm_layer_get(spec, refetch, error);
    g_autoptr(GPtrArray) members = g_ptr_array_new();

    if (!layer)
        return false;
    g_ptr_array_add(members, layer->home);
    json_array_append(versions, json_object_get(layer->manifest, "package"));

    bool added = check_links(layer, additions->files, error) &&
                 append(repack, layer->root, members, error) &&
                 link_commands(repack, layer, additions->files, error);
    vs_npm_layer_free(layer);
    return added;
}

/* Returns them as VsFlattening takes them, or NULL. */
static GStrv get_conda_packages(Repack *repack, const GPtrArray *specs, bool refetch,
                                json_t *manifest, GError **error)
{
    g_autoptr(GStrvBuilder) packages = g_strv_builder_new();
    json_t *versions = json_array();

    json_object_set_new(manifest, "conda", versions);
    for (guint i = 0; i < specs->len; i++) {
        VsCondaSet *set = vs_conda_set_get(specs->pdata[i], refetch, error);

        if (!set)
            return NULL;
        g_ptr_array_add(repack->sets, set);
        json_array_append(versions, json_object_get(set->manifest, "package"));
        for (char **archive = set->archives; *archive; archive++)
            g_strv_builder_add_many(packages, *archive, set->home, NULL);
    }
    return g_strv_builder_end(packages);
}

bool vs_additions_apply(const VsAdditions *additions, const char *base_volume, const char *volume,
                        bool refetch, json_t *manifest, GError **error)
{
    g_auto(Repack)
        repack = {.archive = g_strconcat(volume, ".tar", NULL),
                  .tree = g_strconcat(volume, ".files", NULL),
                  .links = vs_image_files_new(),
                  .sets = g_ptr_array_new_with_free_func((GDestroyNotify)vs_conda_set_free)};
    json_t *versions = json_array(), *paths = json_array();

    json_object_set_new(manifest, "npm", versions);
    json_object_set_new(manifest, "files", paths);
    for (guint i = 0; i < additions->files->len; i++)
        json_array_append_new(paths,
                              json_string(((VsImageFile *)additions->files->pdata[i])->path));
    for (guint i = 0; i < additions->npm->len; i++)
        if (!add_package(&repack, additions, additions->npm->pdata[i], refetch, versions, error))
            return false;

    g_auto(GStrv) packages =
        get_conda_packages(&repack, additions->conda, refetch, manifest, error);
    if (!packages || !add_files(&repack, additions->files, error))
        return false;

    bool has_layer = additions->npm->len || additions->files->len;
    VsFlattening job = {.base = base_volume,
                        .layers = (const char *[]){has_layer ? repack.archive : NULL, NULL},
                        .packages = (const char **)packages,
                        .volume = volume,
                        .keeps_folders = true};
    return vs_flatten(&job, error) && vs_remove_tree(repack.archive, error) &&
           vs_remove_tree(repack.tree, error);
}
