#include "host/flatten/helper/layer.h"

#include <archive.h>
#include <archive_entry.h>
#include <limits.h>
#include <string.h>

#include "guest/wire/io.h"
#include "host/base/units.h"

#define READ_SIZE (256 * 1024)
#define TAR_BLOCK 512
#define WHITEOUT ".wh."
#define OPAQUE WHITEOUT WHITEOUT ".opq"
#define LARGEST_CAPABILITY 64

typedef struct archive Archive;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Archive, archive_read_free)

typedef struct {
    Archive *raw; /* decompresses; NULL once it has ended */
    int64_t size, room;
    bool is_packed; /* what `raw` yields is still compressed */
} Stream;

/* Docker takes a tar whose last member lacks its padding, and umoci insert writes such. */
static la_ssize_t read_padded(Archive *tar, void *data, const void **bytes)
{
    static const char padding[TAR_BLOCK];
    Stream *stream = data;
    la_int64_t offset;
    size_t size = 0;
    int status = ARCHIVE_OK;

    while (stream->raw && !size && status == ARCHIVE_OK)
        status = archive_read_data_block(stream->raw, bytes, &size, &offset);
    if (status < ARCHIVE_OK || stream->size > stream->room) {
        archive_set_error(tar, EINVAL, "%s",
                          status < ARCHIVE_OK ? archive_error_string(stream->raw) ?: "it is damaged"
                                              : "it unpacks to too much");
        return -1;
    }
    if (!size) {
        stream->raw = NULL;
        *bytes = padding;
        size = stream->is_packed ? 0 : -stream->size & (TAR_BLOCK - 1);
    }
    stream->size += (int64_t)size;
    return (la_ssize_t)size;
}

static bool fail_to_read(Archive *archive, GError **error)
{
    return vs_refuse(error, "it is not a whole tar archive: %s",
                     archive_error_string(archive) ?: "it is damaged");
}

/* Absolute, with no empty or dot segment. */
static char *clean_path(const char *name, GError **error)
{
    g_autofree char *framed = g_strconcat("/", name, "/", NULL);

    if (!name || strlen(name) >= PATH_MAX)
        return vs_refuse(error, "its name is missing or too long"), NULL;
    if (strstr(framed, "/../"))
        return vs_refuse(error, "no path may have \"..\" in it"), NULL;
    return g_canonicalize_filename(framed + strspn(framed, "/"), "/");
}

static bool reserve(VsSpool *spool, int64_t size, GError **error)
{
    int64_t most = MIN(spool->room, spool->space);

    if (size >= 0 && size <= most - spool->size) {
        spool->size += size;
        return true;
    }

    g_autofree char *shown = vs_format_size(most);
    return vs_refuse(error, "the layers unpack to more than %s, %s", shown,
                     most == spool->room ? "which is out of all proportion to their size"
                                         : "which is half of the free disk space");
}

static bool store_data(Archive *tar, const VsInode *inode, const VsSpool *spool, GError **error)
{
    const void *bytes;
    la_int64_t offset;
    size_t size;
    int status;

    while ((status = archive_read_data_block(tar, &bytes, &size, &offset)) == ARCHIVE_OK) {
        if (offset < 0 || offset > inode->size || size > (uint64_t)(inode->size - offset))
            return vs_refuse(error, "it has data beyond its end");
        /* Zeroes take no room, which is all that most bombs have. */
        if (!size || (!*(const char *)bytes && !memcmp(bytes, (const char *)bytes + 1, size - 1)))
            continue;
        if (!vs_pwrite_all(spool->fd, bytes, size, inode->offset + offset))
            return vs_fail_errno(error, "cannot store it");
    }
    return status == ARCHIVE_EOF || fail_to_read(tar, error);
}

/* Only a file's capabilities are kept. The guest's overlay would act on some of the others. */
static bool read_attributes(struct archive_entry *entry, VsInode *inode, bool *opaque,
                            GError **error)
{
    const char *name;
    const void *value;
    size_t size;

    archive_entry_xattr_reset(entry);
    while (archive_entry_xattr_next(entry, &name, &value, &size) == ARCHIVE_OK) {
        if (g_str_equal(name, "security.capability") && !inode->capability &&
            size <= LARGEST_CAPABILITY)
            inode->capability = g_bytes_new(value, size);
        if (g_str_equal(name, "trusted.overlay.opaque"))
            *opaque = S_ISDIR(inode->mode) && size == 1 && *(const char *)value == 'y';
        if (g_str_equal(name, "trusted.overlay.redirect") ||
            g_str_equal(name, "trusted.overlay.metacopy"))
            return vs_refuse(error, "it has %s, which only its own overlay can follow", name);
    }
    return true;
}

static bool add_hard_link(VsRootTree *tree, const char *path, const char *name, GError **error)
{
    g_autofree char *target = clean_path(name, error);
    const VsDentry *place = target ? vs_root_tree_find(tree, target, false) : NULL;

    if (target && (!place || place->children))
        return vs_refuse(error, "it is a hard link to %s, which is no file of the image", target);
    return target && vs_root_tree_put(tree, path, g_rc_box_acquire(place->inode), error);
}

static bool add_inode(VsRootTree *tree, Archive *tar, struct archive_entry *entry, const char *path,
                      const VsSpool *spool, GError **error)
{
    mode_t mode = archive_entry_mode(entry);
    la_int64_t uid = archive_entry_uid(entry), gid = archive_entry_gid(entry);
    const char *target = S_ISLNK(mode) ? archive_entry_symlink(entry) ?: "" : NULL;
    bool opaque = false;

    if (uid < 0 || uid >= UINT32_MAX || gid < 0 || gid >= UINT32_MAX)
        return vs_refuse(error, "its owner is out of range");
    if (target && (!*target || strlen(target) >= PATH_MAX))
        return vs_refuse(error, "it is a link with no target, or too long a one");

    VsInode *inode = vs_inode_new((VsInode){
        .mode = mode,
        .uid = uid,
        .gid = gid,
        .mtime = CLAMP(archive_entry_mtime(entry), 0, UINT32_MAX),
        .size = S_ISREG(mode) ? archive_entry_size(entry) : 0,
        .offset = spool->size - archive_entry_size(entry),
        .target = g_strdup(target),
    });
    if (!read_attributes(entry, inode, &opaque, error) ||
        (S_ISREG(mode) && !store_data(tar, inode, spool, error))) {
        vs_inode_release(inode);
        return false;
    }
    return vs_root_tree_put(tree, path, inode, error) &&
           (!opaque || vs_root_tree_hide(tree, path, true, error));
}

static bool add_member(VsRootTree *tree, Archive *tar, struct archive_entry *entry, VsSpool *spool,
                       GError **error)
{
    g_autofree char *path = clean_path(archive_entry_pathname(entry), error);

    if (!path || !reserve(spool, archive_entry_size(entry), error))
        return false;

    g_autofree char *folder = g_path_get_dirname(path), *name = g_path_get_basename(path);
    if (g_str_equal(name, OPAQUE))
        return vs_root_tree_hide(tree, folder, true, error);
    if (g_str_has_prefix(name, WHITEOUT)) {
        g_autofree char *hidden = g_build_filename(folder, name + strlen(WHITEOUT), NULL);
        return !name[strlen(WHITEOUT)] || vs_root_tree_hide(tree, hidden, false, error);
    }
    if (archive_entry_hardlink(entry))
        return add_hard_link(tree, path, archive_entry_hardlink(entry), error);

    mode_t mode = archive_entry_mode(entry);
    if (S_ISREG(mode) || S_ISDIR(mode) || S_ISLNK(mode) || S_ISFIFO(mode))
        return add_inode(tree, tar, entry, path, spool, error);
    /* A device is left out. Overlayfs writes its whiteouts as devices. */
    return vs_root_tree_hide(tree, path, false, error);
}

static bool open_stream(Archive *raw, int layer, Stream *stream, GError **error)
{
    struct archive_entry *entry;

    archive_read_support_filter_gzip(raw);
    archive_read_support_filter_zstd(raw);
    archive_read_support_filter_bzip2(raw);
    archive_read_support_filter_xz(raw);
    archive_read_support_format_raw(raw);
    archive_read_support_format_empty(raw);

    int status = archive_read_open_fd(raw, layer, READ_SIZE);
    if (status == ARCHIVE_OK)
        status = archive_read_next_header(raw, &entry);
    stream->raw = status == ARCHIVE_OK ? raw : NULL;
    return status >= ARCHIVE_OK || fail_to_read(raw, error);
}

static void move_into(const char *home, struct archive_entry *entry)
{
    g_autofree char *path = g_build_filename(home, archive_entry_pathname(entry), NULL);
    g_autofree char *target = g_build_filename(home, archive_entry_hardlink(entry), NULL);

    archive_entry_copy_pathname(entry, path);
    if (archive_entry_hardlink(entry))
        archive_entry_copy_hardlink(entry, target);
    /* As for a pack's other files. */
    archive_entry_set_uid(entry, 0);
    archive_entry_set_gid(entry, 0);
    archive_entry_set_perm(entry, archive_entry_perm(entry) & 0111 ? 0755 : 0644);
    archive_entry_xattr_clear(entry);
}

/* `home` is NULL for the root. */
static bool apply(VsRootTree *tree, Stream *stream, const char *home, VsSpool *spool,
                  GError **error)
{
    g_autoptr(Archive) tar = archive_read_new();
    struct archive_entry *entry;
    int status;

    /* Headers count here, and not in the spool. */
    stream->room = 2 * spool->room;
    tree->layer++;
    archive_read_support_format_tar(tar);
    archive_read_support_format_empty(tar);
    if (stream->is_packed)
        archive_read_support_filter_zstd(tar);
    if (archive_read_open(tar, stream, NULL, read_padded, NULL) != ARCHIVE_OK)
        return fail_to_read(tar, error);
    /* It warns of each name beyond ASCII, and leaves the bytes as they are. */
    while ((status = archive_read_next_header(tar, &entry)) == ARCHIVE_OK ||
           status == ARCHIVE_WARN) {
        if (home)
            move_into(home, entry);
        if (!add_member(tree, tar, entry, spool, error)) {
            g_prefix_error(error, "%.200s: ", archive_entry_pathname(entry) ?: "a member");
            return false;
        }
    }
    return status == ARCHIVE_EOF || fail_to_read(tar, error);
}

bool vs_layer_apply(VsRootTree *tree, int layer, VsSpool *spool, GError **error)
{
    g_autoptr(Archive) raw = archive_read_new();
    Stream stream = {0};

    return open_stream(raw, layer, &stream, error) && apply(tree, &stream, NULL, spool, error);
}

bool vs_conda_package_apply(VsRootTree *tree, int package, const char *home, VsSpool *spool,
                            GError **error)
{
    g_autoptr(Archive) raw = archive_read_new();
    struct archive_entry *entry;
    char magic[2] = "";
    Stream stream = {0};

    if (pread(package, magic, sizeof magic, 0) > 0 && memcmp(magic, "PK", sizeof magic) != 0)
        return open_stream(raw, package, &stream, error) &&
               apply(tree, &stream, home, spool, error);

    /* A .conda file is a zip that holds pkg-NAME.tar.zst. */
    archive_read_support_format_zip_seekable(raw);
    if (archive_read_open_fd(raw, package, READ_SIZE) == ARCHIVE_OK)
        while (archive_read_next_header(raw, &entry) == ARCHIVE_OK)
            if (g_str_has_prefix(archive_entry_pathname(entry) ?: "", "pkg-"))
                return apply(tree, &(Stream){.raw = raw, .is_packed = true}, home, spool, error);
    return vs_refuse(error, "it is not a conda package");
}
