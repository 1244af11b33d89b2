#include "host/image/uefi.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "guest/wire/io.h"
#include "host/base/sha256.h"
#include "host/base/tool.h"
#include "host/image/blank.h"
#include "host/image/boot.h"
#include "host/store/files.h"
#include "host/store/paths.h"
#include "host/store/sparse.h"

#define VOLUME "volume"
#define KEPT_VOLUMES 6
#define MIB (1 << 20)
#define SECTOR 512
/* A MiB comes before the partitions and one after them, for the two copies of their table. */
#define EFI_PARTITION_MIB 64
#define VOLUMES_AT_MIB (1 + EFI_PARTITION_MIB)
#define SEED_MIB 16

static const char *const seed_files[] = {"user-data", "meta-data", "network-config"};

static bool run_mtools(const char *const *argv, int input, GError **error)
{
    return vs_tool_run(&(VsTool){.argv = argv, .package = "mtools", .input = input}, error);
}

static char *read_seed_file(const char *relative, GError **error)
{
    g_autofree char *folder = vs_shipped_path("seed");
    g_autofree char *path = g_build_filename(folder, relative, NULL);
    char *text = NULL;

    g_file_get_contents(path, &text, NULL, error);
    return text;
}

static bool make_blank(const char *path, off_t mib, GError **error)
{
    vs_autofd int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

    return (fd >= 0 && ftruncate(fd, mib * MIB) == 0) ||
           vs_fail_errno(error, "cannot create %s", path);
}

/* mtools reads "@@" in a name as an offset, so it gets the volume as its stdin. */
static bool put_file(int volume, const char *at, const char *folder, const char *name,
                     const char *target, GError **error)
{
    g_autofree char *source = g_build_filename(folder, name, NULL);

    return run_mtools((const char *[]){"mcopy", "-i", at, source, target, NULL}, volume, error);
}

/* A volume that is copied into a partition. */
typedef struct {
    const char *source;
    off_t start_mib, size_mib;
    int disk;
} Partition;

static bool write_table(const char *path, const Partition *partitions, size_t count, GError **error)
{
    g_autoptr(GString) table = g_string_new("label: gpt\n");

    g_string_append_printf(table, "start=1MiB, size=%dMiB, type=uefi\n", EFI_PARTITION_MIB);
    for (size_t i = 0; i < count; i++)
        g_string_append_printf(table, "start=%jdMiB, size=%jdMiB, type=linux\n",
                               (intmax_t)partitions[i].start_mib, (intmax_t)partitions[i].size_mib);
    vs_autofd int script = vs_text_as_file(table->str);
    return vs_tool_run(&(VsTool){.argv = (const char *[]){"sfdisk", "--quiet", "--no-reread",
                                                          "--no-tell-kernel", path, NULL},
                                 .package = "fdisk",
                                 .input = script},
                       error);
}

static bool write_settings(const char *path, const char *root_at, GError **error)
{
    g_autofree char *common = read_seed_file("grub.cfg", error);
    g_autofree char *text = g_strconcat("set root_at=", root_at, "\n", common, NULL);

    return common && vs_store_bytes(path, text, strlen(text), error);
}

static bool fill_efi_partition(const char *path, const VsBoot *boot, const char *root_at,
                               GError **error)
{
    static const char at[] = "/dev/stdin@@1M";
    g_autofree char *sectors = g_strdup_printf("%d", EFI_PARTITION_MIB * (MIB / SECTOR));
    g_autofree char *settings = g_strconcat(path, ".cfg", NULL);
    const char *kept = boot->kernel_entry->path;
    vs_autofd int disk = open(path, O_RDWR | O_CLOEXEC);

    /* Debian's signed GRUB looks for its settings in EFI/debian. */
    const char *format[] = {"mformat", "-i", at,   "-F",   "-T", sectors,    "-h", "64",
                            "-s",      "32", "-H", "2048", "-v", "VOIDSEAL", "::", NULL};
    const char *make_folders[] = {"mmd", "-i", at, "::EFI", "::EFI/BOOT", "::EFI/debian", NULL};

    if (disk < 0)
        return vs_fail_errno(error, "cannot open %s", path);
    if (!run_mtools(format, disk, error) || !run_mtools(make_folders, disk, error))
        return false;
    if (!put_file(disk, at, kept, "shimx64.efi.signed", "::EFI/BOOT/BOOTX64.EFI", error) ||
        !put_file(disk, at, kept, "grubx64.efi.signed", "::EFI/BOOT/grubx64.efi", error))
        return false;
    if (!put_file(disk, at, boot->kernel, NULL, "::vmlinuz", error) ||
        !put_file(disk, at, boot->initramfs, NULL, "::initramfs", error))
        return false;
    return write_settings(settings, root_at, error) &&
           put_file(disk, at, settings, NULL, "::EFI/debian/grub.cfg", error) &&
           vs_remove_tree(settings, error);
}

static bool write_chunk(off_t offset, const uint8_t *bytes, size_t size, void *data)
{
    const Partition *partition = data;

    return vs_pwrite_all(partition->disk, bytes, size, partition->start_mib * MIB + offset);
}

/* After the EFI partition comes the image, if there is one, and last the kernel's modules. */
static bool write_disk(const char *path, const VsBoot *boot, const VsImage *image, GError **error)
{
    Partition partitions[2];
    size_t count = 0;
    off_t end_mib = VOLUMES_AT_MIB;

    if (image)
        partitions[count++].source = image->volume;
    partitions[count++].source = boot->modules;
    for (Partition *partition = partitions; partition < partitions + count; partition++) {
        struct stat status;

        if (stat(partition->source, &status) != 0)
            return vs_fail_errno(error, "cannot read %s", partition->source);
        partition->start_mib = end_mib;
        end_mib += partition->size_mib = status.st_size / MIB + 1;
    }
    if (!make_blank(path, end_mib + 1, error) || !write_table(path, partitions, count, error) ||
        !fill_efi_partition(path, boot, image ? "partition" : "volume", error))
        return false;

    vs_autofd int disk = open(path, O_WRONLY | O_CLOEXEC);
    for (size_t i = 0; i < count; i++) {
        partitions[i].disk = disk;
        if (!vs_read_sparse(partitions[i].source, write_chunk, &partitions[i], error))
            return false;
    }
    return true;
}

bool vs_uefi_write_disk(const char *path, const VsImage *image, bool rebuild, GError **error)
{
    g_autoptr(VsBoot) boot = vs_boot_get_for_firmware(rebuild, error);

    return boot && write_disk(path, boot, image, error);
}

static bool finish(const char *path, char **name, GError **error)
{
    vs_autofd int fd = open(path, O_RDONLY | O_CLOEXEC);
    char sha256[VS_SHA256_HEX_SIZE];

    if (fd < 0 || fchmod(fd, 0444) != 0 || fsync(fd) != 0)
        return vs_fail_errno(error, "cannot finish %s", path);
    if (!vs_sha256_file(path, sha256, error))
        return false;
    *name = g_strndup(sha256, 20);
    vs_cache_trim(VS_UEFI_CACHE, KEPT_VOLUMES - 1);
    return true;
}

static bool build_boot_disk(const char *folder, char **name, void *boot, GError **error)
{
    g_autofree char *path = g_build_filename(folder, VOLUME, NULL);

    return write_disk(path, boot, NULL, error) && finish(path, name, error);
}

static bool build_seed(const char *folder, char **name, G_GNUC_UNUSED void *data, GError **error)
{
    static const char at[] = "/dev/stdin";
    g_autofree char *path = g_build_filename(folder, VOLUME, NULL);
    g_autofree char *initramfs = g_build_filename(folder, "initramfs", NULL);
    g_autofree char *sectors = g_strdup_printf("%d", SEED_MIB * (MIB / SECTOR));
    g_autofree char *texts = vs_shipped_path("seed/nocloud");
    g_autofree char *init = vs_helper_path("voidseal-init");

    if (!make_blank(path, SEED_MIB, error) || !vs_boot_write_initramfs(initramfs, NULL, error))
        return false;
    vs_autofd int volume = open(path, O_RDWR | O_CLOEXEC);
    if (!run_mtools((const char *[]){"mformat", "-i", at, "-T", sectors, "-h", "64", "-s", "32",
                                     "-v", "CIDATA", "::", NULL},
                    volume, error))
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(seed_files); i++)
        if (!put_file(volume, at, texts, seed_files[i], "::", error))
            return false;
    return put_file(volume, at, init, NULL, "::", error) &&
           put_file(volume, at, initramfs, NULL, "::", error) && vs_remove_tree(initramfs, error) &&
           finish(path, name, error);
}

static VsUefiVolume *get(const char *identity, VsCacheBuildFunc *build, void *data, GError **error)
{
    g_autofree char *key = vs_cache_key(identity);
    VsCacheEntry *entry = vs_cache_get(
        &(VsCacheRequest){.cache = VS_UEFI_CACHE, .key = key, .build = build, .data = data}, error);

    if (!entry)
        return NULL;
    VsUefiVolume volume = {.entry = entry,
                           .path = g_build_filename(entry->path, VOLUME, NULL),
                           .id = g_path_get_basename(entry->path)};
    return g_memdup2(&volume, sizeof volume);
}

VsUefiVolume *vs_uefi_boot_disk(GError **error)
{
    g_autoptr(VsBoot) boot = vs_boot_get_for_firmware(false, error);
    g_autofree char *settings = boot ? read_seed_file("grub.cfg", error) : NULL;

    if (!settings)
        return NULL;
    g_autofree char *identity = g_strconcat(boot->id, settings, NULL);
    return get(identity, build_boot_disk, boot, error);
}

VsUefiVolume *vs_uefi_seed(GError **error)
{
    g_autofree char *init = vs_helper_path("voidseal-init");
    char init_hash[VS_SHA256_HEX_SIZE];

    if (!vs_sha256_file(init, init_hash, error))
        return NULL;

    g_autoptr(GString) identity = g_string_new(init_hash);
    for (size_t i = 0; i < G_N_ELEMENTS(seed_files); i++) {
        g_autofree char *relative = g_build_filename("nocloud", seed_files[i], NULL);
        g_autofree char *text = read_seed_file(relative, error);
        if (!text)
            return NULL;
        g_string_append(identity, text);
    }
    return get(identity->str, build_seed, NULL, error);
}

void vs_uefi_volume_free(VsUefiVolume *volume)
{
    if (!volume)
        return;
    vs_cache_entry_free(volume->entry);
    g_free(volume->path);
    g_free(volume->id);
    g_free(volume);
}
