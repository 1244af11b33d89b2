/* voidseal-flatten ROOM SPACE foreign|own keep|replace [PACKAGE-FOLDER...]. It runs in a cell that
 * host/flatten/flatten.c makes. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "guest/wire/io.h"
#include "host/base/json.h"
#include "host/flatten/helper/layer.h"
#include "host/flatten/helper/places.h"
#include "host/flatten/helper/writer.h"

#define LARGEST_ACCOUNT_FILE (1 << 20)
#define PIPE_SIZE (1 << 20)

/* Returns our end of the tool's stdin or stdout, or -1. */
static int start_tool(const char *const *argv, bool reads, GPid *pid, GError **error)
{
    int fd = -1;

    g_spawn_async_with_pipes(NULL, (char **)argv, NULL,
                             G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD, NULL, NULL, pid,
                             reads ? &fd : NULL, reads ? NULL : &fd, NULL, error);
    fcntl(fd, F_SETPIPE_SZ, PIPE_SIZE);
    return fd;
}

static bool finish_tool(GPid pid, const char *name, GError **error)
{
    int status = -1;

    waitpid(pid, &status, 0);
    return status == 0 || vs_fail(error, "%s failed", name);
}

static bool apply_base(VsRootTree *tree, VsSpool *spool, GError **error)
{
    char rest[4096];
    GPid pid;

    if (access(VS_FLATTEN_BASE, F_OK) != 0)
        return true;

    vs_autofd int tar =
        start_tool((const char *[]){"sqfs2tar", VS_FLATTEN_BASE, NULL}, false, &pid, error);
    if (tar < 0 || !vs_layer_apply(tree, tar, spool, error))
        return false;
    while (read(tar, rest, sizeof rest) > 0)
        continue;
    return finish_tool(pid, "sqfs2tar", error);
}

static bool apply_packages(VsRootTree *tree, char *const *homes, VsSpool *spool, GError **error)
{
    for (unsigned i = 0; homes[i]; i++) {
        g_autofree char *path = g_strdup_printf(VS_FLATTEN_PACKAGE, i + 1);
        vs_autofd int package = open(path, O_RDONLY | O_CLOEXEC);

        if (package < 0)
            return vs_fail_errno(error, "cannot open a package for %s", homes[i]);
        if (!vs_conda_package_apply(tree, package, homes[i], spool, error)) {
            g_prefix_error(error, "a package for %s: ", homes[i]);
            return false;
        }
    }
    return true;
}

static bool apply_layers(VsRootTree *tree, VsSpool *spool, GError **error)
{
    for (unsigned number = 1;; number++) {
        g_autofree char *path = g_strdup_printf(VS_FLATTEN_LAYER, number);
        vs_autofd int layer = open(path, O_RDONLY | O_CLOEXEC);

        if (layer < 0)
            return errno == ENOENT || vs_fail_errno(error, "cannot open layer %u", number);
        if (!vs_layer_apply(tree, layer, spool, error)) {
            g_prefix_error(error, "layer %u: ", number);
            return false;
        }
    }
}

static bool put_text(VsRootTree *tree, const char *path, const char *text, VsSpool *spool,
                     GError **error)
{
    VsInode file = {.mode = S_IFREG | 0644, .size = (int64_t)strlen(text), .offset = spool->size};

    spool->size += file.size;
    if (!vs_pwrite_all(spool->fd, text, file.size, file.offset))
        return vs_fail_errno(error, "cannot store %s", path);
    return vs_root_tree_put(tree, path, vs_inode_new(file), error);
}

/* Init mounts on the first of these before it has entered the root, so none may be a link. The
 * files are those that Docker replaces too. */
static bool furnish(VsRootTree *tree, VsSpool *spool, GError **error)
{
    static const struct {
        const char *path;
        mode_t mode;
        bool may_be_link;
    } folders[] = {{"/dev", 0755},       {"/proc", 0555},       {"/sys", 0555},
                   {"/in", 0755},        {"/out", 0755},        {"/work", 0755},
                   {"/mnt", 0755, true}, {"/tmp", 01777, true}, {"/run", 0755, true},
                   {"/etc", 0755, true}};

    for (size_t i = 0; i < G_N_ELEMENTS(folders); i++) {
        const VsDentry *place = vs_root_tree_find(tree, folders[i].path, folders[i].may_be_link);
        VsInode folder = {.mode = S_IFDIR | folders[i].mode};

        if ((!place || !place->children) &&
            !vs_root_tree_put(tree, folders[i].path, vs_inode_new(folder), error))
            return false;
    }
    return put_text(tree, "/etc/resolv.conf", "", spool, error) &&
           put_text(tree, "/etc/hostname", "voidseal\n", spool, error) &&
           put_text(tree, "/etc/hosts", "127.0.0.1 localhost voidseal\n::1 localhost\n", spool,
                    error);
}

static bool pack(const VsRootTree *tree, const VsSpool *spool, GError **error)
{
    /* lz4, because the guest may have to decompress under emulation. */
    const char *argv[] = {"tar2sqfs", "--quiet",    "--force",   "--no-skip",       "--compressor",
                          "lz4",      "--defaults", "mode=0755", VS_FLATTEN_VOLUME, NULL};
    GPid pid;

    if (ftruncate(spool->fd, spool->size) != 0)
        return vs_fail_errno(error, "cannot store the files");

    vs_autofd int tar = start_tool(argv, true, &pid, error);
    if (tar < 0 || !vs_root_tree_write(tree, spool->fd, tar, error))
        return false;
    vs_close(&tar);
    return finish_tool(pid, "tar2sqfs", error);
}

static json_t *read_text(VsRootTree *tree, const char *path, const VsSpool *spool)
{
    const VsDentry *place = vs_root_tree_find(tree, path, true);
    size_t size = place ? MIN(place->inode->size, LARGEST_ACCOUNT_FILE) : 0;
    g_autofree char *text = g_malloc0(size + 1);

    return vs_json_text(size && pread(spool->fd, text, size, place->inode->offset) > 0 ? text : "");
}

static void print_facts(VsRootTree *tree, const VsSpool *spool)
{
    json_t *filled = json_array();

    for (const char *const *path = (const char *[]){"/in", "/out", "/work", NULL}; *path; path++) {
        const VsDentry *place = vs_root_tree_find(tree, *path, false);

        if (place && place->children && g_tree_nnodes(place->children))
            json_array_append_new(filled, json_string(*path));
    }

    g_autoptr(json_t) facts =
        json_pack("{so so so}", "passwd", read_text(tree, "/etc/passwd", spool), "group",
                  read_text(tree, "/etc/group", spool), "filled", filled);
    json_dumpfd(facts, STDOUT_FILENO, JSON_COMPACT);
}

int main(int argc, char **argv)
{
    g_autoptr(GError) error = NULL;

    if (argc < 5)
        return 2;

    VsSpool spool = {.fd = VS_FLATTEN_SPOOL_FD,
                     .room = strtoll(argv[1], NULL, 10),
                     .space = strtoll(argv[2], NULL, 10)};
    VsRootTree *tree = vs_root_tree_new();
    tree->keeps_folders = g_str_equal(argv[4], "keep");
    signal(SIGPIPE, SIG_IGN);
    if (apply_base(tree, &spool, &error) && apply_packages(tree, argv + 5, &spool, &error) &&
        apply_layers(tree, &spool, &error) &&
        (!g_str_equal(argv[3], "foreign") || furnish(tree, &spool, &error)) &&
        pack(tree, &spool, &error))
        print_facts(tree, &spool);
    else
        fprintf(stderr, "%s\n", error->message);
    vs_root_tree_free(tree);
    return error != NULL;
}
