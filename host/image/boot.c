#include "host/image/boot.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "guest/wire/io.h"
#include "host/base/say.h"
#include "host/base/sha256.h"
#include "host/base/tool.h"
#include "host/image/recipe.h"
#include "host/store/files.h"
#include "host/store/paths.h"

#define KEPT_INITRAMFS 4
#define MODULES "modules.squashfs"
#define KERNEL_HEADER "header"
/* The most that a bzImage's setup code can take, and a sector of what follows. */
#define KERNEL_HEADER_SIZE ((gsize)257 * 512)

static const char *find_member(char *const *listing, const char *marker)
{
    for (; *listing; listing++)
        if (g_str_has_prefix(*listing, "file ") && strstr(*listing, marker))
            return *listing + strlen("file ");
    return NULL;
}

static bool keep_member(const char *squashfs, char *const *listing, const char *marker,
                        const char *folder, const char *name, GError **error)
{
    const char *line = find_member(listing, marker);

    if (!line)
        return vs_fail(error, "Debian's kernel package has no %s", name);

    g_autofree char *member = g_strndup(line, strcspn(line, " "));
    g_autofree char *path = g_build_filename(folder, name, NULL);
    vs_autofd int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0444);
    if (fd < 0 || fchmod(fd, 0444) != 0)
        return vs_fail_errno(error, "cannot create %s", path);
    return vs_tool_run(
               &(VsTool){.argv = (const char *[]){"rdsquashfs", "--cat", member, squashfs, NULL},
                         .package = "squashfs-tools-ng",
                         .output = fd},
               error) &&
           (fsync(fd) == 0 || vs_fail_errno(error, "cannot write %s", path));
}

/* Each of `members` is the end of a path, and is kept under its base name. */
static bool keep_loaders(const char *squashfs, char *const *listing, char *const *members,
                         const char *folder, GString *hashes, GError **error)
{
    for (; *members; members++) {
        g_autofree char *marker = g_strconcat(*members, " ", NULL);
        g_autofree char *name = g_path_get_basename(*members);
        g_autofree char *path = g_build_filename(folder, name, NULL);
        char sha256[VS_SHA256_HEX_SIZE];

        if (!keep_member(squashfs, listing, marker, folder, name, error) ||
            !vs_sha256_file(path, sha256, error))
            return false;
        g_string_append_printf(hashes, "-%.6s", sha256);
    }
    return true;
}

/* Packs what the recipe's last step has put in /volume. */
static bool keep_modules(const char *squashfs, const char *folder, GString *hashes, GError **error)
{
    g_autofree char *volume = g_build_filename(folder, MODULES, NULL);
    const char *argv[] = {"sqfs2tar", "--subdir", "volume", "--keep-as-dir", squashfs, NULL};
    char sha256[VS_SHA256_HEX_SIZE];
    int archive[2];

    if (pipe2(archive, O_CLOEXEC) != 0)
        return vs_fail_errno(error, "cannot create a pipe");

    VsToolRun *packer = vs_squashfs_packer(archive[0], volume, error);
    vs_close(&archive[0]);
    bool ok =
        packer &&
        vs_tool_run(&(VsTool){.argv = argv, .package = "squashfs-tools-ng", .output = archive[1]},
                    error);
    vs_close(&archive[1]);
    if ((packer && !vs_tool_finish(packer, NULL, NULL, ok ? error : NULL)) || !ok)
        return false;

    vs_autofd int fd = open(volume, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || fchmod(fd, 0444) != 0 || fsync(fd) != 0)
        return vs_fail_errno(error, "cannot finish %s", volume);
    if (!vs_sha256_file(volume, sha256, error))
        return false;
    g_string_append_printf(hashes, "-%.6s", sha256);
    return true;
}

static bool build_kernel(const char *folder, char **name, void *data, GError **error)
{
    const VsRecipe *recipe = data;
    g_autofree char *squashfs = g_build_filename(folder, "packages.squashfs", NULL);
    g_autofree char *kernel = g_build_filename(folder, "vmlinuz", NULL);
    g_auto(GStrv) modules = vs_recipe_list(recipe, "modules");
    g_auto(GStrv) loaders = vs_recipe_list(recipe, "loaders");
    g_autoptr(GString) hashes = g_string_new(NULL);
    char sha256[VS_SHA256_HEX_SIZE];

    vs_say("fetching the guest kernel%s; this happens once", *loaders ? " and boot loaders" : "");
    if (!vs_recipe_build(recipe, squashfs, error))
        return false;
    g_autofree char *described = vs_tool_capture(
        &(VsTool){.argv = (const char *[]){"rdsquashfs", "--describe", squashfs, NULL},
                  .package = "squashfs-tools-ng"},
        error);
    if (!described)
        return false;

    g_auto(GStrv) listing = g_strsplit(described, "\n", -1);
    if (!keep_member(squashfs, listing, "boot/vmlinuz-", folder, "vmlinuz", error) ||
        !keep_loaders(squashfs, listing, loaders, folder, hashes, error) ||
        !keep_modules(squashfs, folder, hashes, error))
        return false;
    for (int i = 0; modules[i]; i++) {
        g_autofree char *marker = g_strdup_printf("/%s.ko ", modules[i]);
        g_autofree char *numbered = g_strdup_printf("%02d-%s.ko", i, modules[i]);
        if (!keep_member(squashfs, listing, marker, folder, numbered, error))
            return false;
    }
    if (!vs_remove_tree(squashfs, error) || !vs_sha256_file(kernel, sha256, error))
        return false;
    *name = g_strdup_printf("%.12s-%.6s%s", sha256, recipe->key, hashes->str);
    return true;
}

/* One member of a cpio archive in the "newc" format. */
static void add_member(GString *archive, const char *name, mode_t mode, const char *data,
                       gsize size)
{
    g_string_append_printf(archive, "070701%08x%08x%08x%08x%08x%08x%08zx%032x%08zx%08x", 0, mode, 0,
                           0, 1, 0, size, 0, strlen(name) + 1, 0);
    g_string_append_len(archive, name, strlen(name) + 1);
    g_string_append_len(archive, "\0\0\0", -archive->len & 3);
    g_string_append_len(archive, data, size);
    g_string_append_len(archive, "\0\0\0", -archive->len & 3);
}

static bool add_file(GString *archive, const char *name, const char *source, GError **error)
{
    g_autofree char *data = NULL;
    gsize size;

    if (!g_file_get_contents(source, &data, &size, error))
        return false;
    add_member(archive, name, S_IFREG | 0755, data, size);
    return true;
}

static bool write_boot_file(const char *path, const char *data, gsize size, GError **error)
{
    return g_file_set_contents_full(path, data, size, G_FILE_SET_CONTENTS_DURABLE, 0444, error) &&
           (chmod(path, 0444) == 0 || vs_fail_errno(error, "cannot finish %s", path));
}

bool vs_boot_write_initramfs(const char *path, const char *kernel_folder, GError **error)
{
    g_autofree char *init = vs_helper_path("voidseal-init");
    g_auto(GStrv) files = kernel_folder ? vs_list_folder(kernel_folder) : g_new0(char *, 1);
    g_autoptr(GString) archive = g_string_new(NULL);

    if (!add_file(archive, "init", init, error))
        return false;
    add_member(archive, "modules", S_IFDIR | 0755, "", 0);
    for (char **file = files; *file; file++) {
        g_autofree char *source = g_build_filename(kernel_folder, *file, NULL);
        g_autofree char *member = g_build_filename("modules", *file, NULL);
        if (g_str_has_suffix(*file, ".ko") && !add_file(archive, member, source, error))
            return false;
    }
    add_member(archive, "TRAILER!!!", 0, "", 0);
    return write_boot_file(path, archive->str, archive->len, error);
}

static bool build_initramfs(const char *folder, G_GNUC_UNUSED char **name, void *kernel_folder,
                            GError **error)
{
    g_autofree char *path = g_build_filename(folder, "initramfs", NULL);
    g_autofree char *header = g_build_filename(folder, KERNEL_HEADER, NULL);
    g_autofree char *kernel = g_build_filename(kernel_folder, "vmlinuz", NULL);
    g_autoptr(GMappedFile) whole = g_mapped_file_new(kernel, false, error);

    vs_cache_trim(VS_INITRAMFS_CACHE, KEPT_INITRAMFS - 1);
    return whole && vs_boot_write_initramfs(path, kernel_folder, error) &&
           write_boot_file(header, g_mapped_file_get_contents(whole),
                           MIN(g_mapped_file_get_length(whole), KERNEL_HEADER_SIZE), error);
}

static VsBoot *get(const char *recipe_name, bool rebuild, GError **error)
{
    g_autoptr(VsRecipe) recipe = vs_recipe_load(recipe_name, NULL, NULL, error);
    g_autoptr(VsBoot) boot = g_new0(VsBoot, 1);
    g_autofree char *init = vs_helper_path("voidseal-init");
    char init_hash[VS_SHA256_HEX_SIZE];

    if (!recipe || !vs_sha256_file(init, init_hash, error))
        return NULL;
    boot->kernel_entry = vs_cache_get(
        &(VsCacheRequest){.cache = VS_KERNEL_CACHE,
                          .key = recipe->key,
                          .build = build_kernel,
                          .data = recipe,
                          .waiting = "waiting for another voidseal to fetch the guest kernel",
                          .rebuild = rebuild},
        error);
    if (!boot->kernel_entry)
        return NULL;

    boot->kernel_id = g_path_get_basename(boot->kernel_entry->path);
    boot->id = g_strdup_printf("%s-%.12s", boot->kernel_id, init_hash);

    g_autofree char *key = g_strconcat(boot->id, "-" KERNEL_HEADER, NULL);
    boot->initramfs_entry = vs_cache_get(&(VsCacheRequest){.cache = VS_INITRAMFS_CACHE,
                                                           .key = key,
                                                           .build = build_initramfs,
                                                           .data = boot->kernel_entry->path},
                                         error);
    if (!boot->initramfs_entry)
        return NULL;
    boot->kernel = g_build_filename(boot->kernel_entry->path, "vmlinuz", NULL);
    boot->modules = g_build_filename(boot->kernel_entry->path, MODULES, NULL);
    boot->initramfs = g_build_filename(boot->initramfs_entry->path, "initramfs", NULL);
    boot->kernel_header = g_build_filename(boot->initramfs_entry->path, KERNEL_HEADER, NULL);
    return g_steal_pointer(&boot);
}

VsBoot *vs_boot_get(bool rebuild, GError **error)
{
    return get("kernel", rebuild, error);
}

VsBoot *vs_boot_get_for_firmware(bool rebuild, GError **error)
{
    return get("firmware", rebuild, error);
}

void vs_boot_free(VsBoot *boot)
{
    if (!boot)
        return;
    vs_cache_entry_free(boot->kernel_entry);
    vs_cache_entry_free(boot->initramfs_entry);
    g_free(boot->kernel);
    g_free(boot->initramfs);
    g_free(boot->kernel_header);
    g_free(boot->modules);
    g_free(boot->kernel_id);
    g_free(boot->id);
    g_free(boot);
}
