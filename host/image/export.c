#include "host/image/export.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "guest/wire/io.h"
#include "host/base/sha256.h"
#include "host/base/tool.h"
#include "host/cell/cell.h"
#include "host/image/blank.h"
#include "host/image/disks.h"
#include "host/store/files.h"
#include "host/store/paths.h"
#include "host/store/sparse.h"

#define CELL_UID 1000

/* The entry's plain files, and the link of each key that leads to it. */
static void list_entry(GStrvBuilder *members, const char *cache, const VsCacheEntry *entry)
{
    g_autofree char *folder = vs_cache_path(cache);
    g_auto(GStrv) files = vs_list_folder(entry->path), keys = vs_list_folder(folder);
    const char *name = basename(entry->path);

    for (char **file = files; *file; file++) {
        g_autofree char *path = g_build_filename(entry->path, *file, NULL);
        g_autofree char *member = g_build_filename(cache, name, *file, NULL);

        if (g_file_test(path, G_FILE_TEST_IS_REGULAR))
            g_strv_builder_add(members, member);
    }
    for (char **key = keys; *key; key++) {
        g_autofree char *path = g_build_filename(folder, *key, NULL);
        g_autofree char *target = g_file_read_link(path, NULL);
        g_autofree char *member = g_build_filename(cache, *key, NULL);

        if (g_strcmp0(target, name) == 0)
            g_strv_builder_add(members, member);
    }
}

bool vs_image_export(const VsImage *image, const VsBoot *boot, const char *path, GError **error)
{
    g_autoptr(GPtrArray) held = g_ptr_array_new_with_free_func((GDestroyNotify)vs_cache_entry_free);
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    g_autofree char *caches = vs_cache_path(NULL);
    const json_t *keys = json_object_get(image->manifest, "keys");

    g_strv_builder_add_many(words, "tar", "--create", "--owner=0", "--group=0", "--numeric-owner",
                            "--directory", caches, "--", NULL);
    list_entry(words, VS_KERNEL_CACHE, boot->kernel_entry);
    list_entry(words, VS_IMAGE_CACHE, image->entry);
    for (size_t i = 0; i + 1 < json_array_size(keys); i++) {
        VsCacheEntry *below =
            vs_cache_find(VS_IMAGE_CACHE, json_string_value(json_array_get(keys, i)) ?: "-");

        if (below)
            list_entry(words, VS_IMAGE_CACHE, below);
        g_ptr_array_add(held, below);
    }

    g_auto(GStrv) argv = g_strv_builder_end(words);
    vs_autofd int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file < 0)
        return vs_refuse_errno(error, "cannot create %s\n  name another file", path);
    if (vs_tool_run(&(VsTool){.argv = (const char **)argv, .package = "tar", .output = file},
                    error) &&
        (fsync(file) == 0 || vs_fail_errno(error, "cannot write %s", path)))
        return true;
    unlink(path);
    return false;
}

static bool is_entry_name(const char *name)
{
    return name && *name && !name[strspn(name, G_CSET_DIGITS "abcdef-")];
}

static bool has_type(const char *path, mode_t type, off_t *size)
{
    struct stat status;

    if (lstat(path, &status) != 0)
        return false;
    *size = status.st_size;
    return (status.st_mode & S_IFMT) == type;
}

static bool copy_entry(const char *folder, char **name, void *source, GError **error)
{
    g_auto(GStrv) files = vs_list_folder(source);

    for (char **file = files; *file; file++) {
        g_autofree char *from = g_build_filename(source, *file, NULL);
        g_autofree char *to = g_build_filename(folder, *file, NULL);
        off_t size;

        if (!has_type(from, S_IFREG, &size))
            continue;
        if (!vs_blank_volume(to, size, error) || !vs_copy_sparse(from, to, error))
            return false;

        vs_autofd int fd = open(to, O_RDONLY | O_CLOEXEC);
        if (fchown(fd, geteuid(), getegid()) != 0 || fchmod(fd, 0444) != 0 || fsync(fd) != 0)
            return vs_fail_errno(error, "cannot finish %s", to);
    }
    *name = g_path_get_basename(source);
    return true;
}

static bool take_cache(const char *draft, const char *cache, GError **error)
{
    g_autofree char *folder = g_build_filename(draft, cache, NULL);
    off_t size;
    g_auto(GStrv) keys = has_type(folder, S_IFDIR, &size) ? vs_list_folder(folder) : NULL;
    bool found = false;

    for (char **key = keys; key && *key; key++) {
        g_autofree char *link = g_build_filename(folder, *key, NULL);
        g_autofree char *name = g_file_read_link(link, NULL);
        g_autofree char *source = g_build_filename(folder, name, NULL);

        if (!is_entry_name(*key) || !is_entry_name(name) || !has_type(source, S_IFDIR, &size))
            continue;

        g_autoptr(VsCacheEntry) entry = vs_cache_get(
            &(VsCacheRequest){
                .cache = cache, .key = *key, .build = copy_entry, .data = source, .rebuild = true},
            error);
        if (!entry)
            return false;
        found = true;
    }
    return found ||
           vs_refuse(error, "the file has no %s\n  give one that voidseal image export made",
                     cache);
}

static bool unpack(int file, const char *folder, GError **error)
{
    g_autoptr(VsCell) cell = vs_cell_new(CELL_UID);
    const char *argv[] = {"tar", "--extract", "--no-same-owner", "--directory=/draft", NULL};

    vs_cell_bind_system(cell);
    vs_cell_bind(cell, "--bind", folder, "/draft");
    vs_cell_pass_fd(cell, file, STDIN_FILENO);
    return vs_make_folder(folder, error) && vs_cell_give(folder, error) &&
           vs_cell_filter_syscalls(cell, error) && vs_cell_start(cell, argv, error) &&
           vs_cell_finish(cell, "unpacking the file", error);
}

bool vs_image_load(const char *path, const char *sha256, GError **error)
{
    vs_autofd int file = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    g_autofree char *opened = g_strdup_printf("/proc/self/fd/%d", file);
    char found[VS_SHA256_HEX_SIZE];

    if (file < 0)
        return vs_refuse_errno(error, "cannot open %s\n  check the path", path);
    if (!g_file_test(opened, G_FILE_TEST_IS_REGULAR))
        return vs_refuse(error, "%s is not a file\n  give one that voidseal image export made",
                         path);
    if (!vs_sha256_file(opened, found, error))
        return false;
    if (g_ascii_strcasecmp(found, sha256) != 0)
        return vs_refuse(error,
                         "%s does not match --sha256: its hash is %s\n"
                         "  nothing was loaded; copy the file again",
                         path, found);

    g_autoptr(VsDiskDraft) draft = vs_disk_draft_new(error);
    g_autofree char *folder = draft ? g_build_filename(draft->path, "entries", NULL) : NULL;
    return draft && unpack(file, folder, error) && take_cache(folder, VS_KERNEL_CACHE, error) &&
           take_cache(folder, VS_IMAGE_CACHE, error);
}
