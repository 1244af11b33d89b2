/* No guest could write the volume, but it has been in a cell, so every offset is checked. What is
 * damaged reads as absent. */
#include "host/stage/volume.h"

#include <endian.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "guest/wire/io.h"
#include "host/base/interrupt.h"
#include "host/stage/erofs.h"

struct VsVolumeReader {
    char *bytes;
    uint64_t size, root;
};

VsVolumeReader *vs_volume_open(const char *path, GError **error)
{
    vs_autofd int fd = open(path, O_RDONLY | O_CLOEXEC);

    return vs_volume_map(fd, path, error);
}

VsVolumeReader *vs_volume_map(int fd, const char *path, GError **error)
{
    StoredSuper super = {0};
    char *bytes = MAP_FAILED;

    errno = EBADMSG;
    bool readable = fd >= 0 && pread(fd, &super, sizeof super, SUPER_OFFSET) == sizeof super;
    off_t size = (off_t)le32toh(super.blocks) * BLOCK;
    if (readable && le32toh(super.magic) == MAGIC && size <= lseek(fd, 0, SEEK_END))
        bytes = mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0);
    if (bytes == MAP_FAILED) {
        vs_fail_errno(error, "cannot read the staged copy %s", path);
        return NULL;
    }
    return g_memdup2(&(VsVolumeReader){bytes, size, le16toh(super.root_nid)},
                     sizeof(VsVolumeReader));
}

void vs_volume_close(VsVolumeReader *volume)
{
    munmap(volume->bytes, volume->size);
    g_free(volume);
}

static bool holds(const VsVolumeReader *volume, uint64_t offset, uint64_t size)
{
    return offset <= volume->size && size <= volume->size - offset;
}

static VsVolumeNode read_node(const VsVolumeReader *volume, uint64_t nid)
{
    StoredInode inode;

    if (nid > volume->size / SLOT || !holds(volume, nid * SLOT, sizeof inode))
        return (VsVolumeNode){0};
    memcpy(&inode, volume->bytes + nid * SLOT, sizeof inode);

    uint64_t size = le64toh(inode.size), tail_at = nid * SLOT + sizeof inode;
    uint64_t tail = le16toh(inode.format) & FORMAT_INLINE_TAIL ? size % BLOCK : 0;
    uint64_t head_at = (uint64_t)le32toh(inode.first_block) * BLOCK;
    if (!holds(volume, head_at, size - tail) || !holds(volume, tail_at, tail))
        return (VsVolumeNode){0};
    return (VsVolumeNode){
        le16toh(inode.mode),
        {(time_t)le64toh(inode.mtime), le32toh(inode.mtime_nanoseconds)},
        {{volume->bytes + head_at, size - tail}, {volume->bytes + tail_at, tail}}};
}

static size_t count_blocks(const VsVolumeNode *folder)
{
    return S_ISDIR(folder->mode)
               ? (folder->parts[0].size + folder->parts[1].size + BLOCK - 1) / BLOCK
               : 0;
}

/* False past the block's last name. */
static bool read_name(const VsVolumeNode *folder, size_t block, size_t index,
                      char name[NAME_MAX + 1], uint64_t *nid)
{
    size_t head = folder->parts[0].size, at = block * BLOCK;
    const char *bytes = at < head ? folder->parts[0].bytes + at : folder->parts[1].bytes;
    size_t size = at < head ? MIN(head - at, BLOCK) : folder->parts[1].size;
    const StoredName *names = (const StoredName *)bytes;
    size_t count =
        size < sizeof *names ? 0 : MIN(le16toh(names->name_offset), size) / sizeof *names;

    if (index >= count)
        return false;
    size_t start = le16toh(names[index].name_offset);
    size_t end = index + 1 < count ? le16toh(names[index + 1].name_offset) : size;
    if (start >= end || end > size)
        return false;
    size_t length = strnlen(bytes + start, MIN(end - start, NAME_MAX));
    *(char *)mempcpy(name, bytes + start, length) = '\0';
    *nid = le64toh(names[index].nid);
    return length && !strchr(name, '/');
}

static VsVolumeNode find_child(const VsVolumeReader *volume, const VsVolumeNode *folder,
                               const char *wanted)
{
    char name[NAME_MAX + 1];
    size_t low = 0, high = count_blocks(folder);
    uint64_t nid;

    while (high - low > 1) {
        size_t middle = (low + high) / 2;
        if (read_name(folder, middle, 0, name, &nid) && strcmp(name, wanted) <= 0)
            low = middle;
        else
            high = middle;
    }
    for (size_t i = 0; high && read_name(folder, low, i, name, &nid); i++)
        if (g_str_equal(name, wanted))
            return read_node(volume, nid);
    return (VsVolumeNode){0};
}

VsVolumeNode vs_volume_find(const VsVolumeReader *volume, const VsVolumeNode *folder,
                            const char *path)
{
    VsVolumeNode node = folder ? *folder : read_node(volume, volume->root);
    g_auto(GStrv) names = g_strsplit(path, "/", -1);

    for (char **name = names; *name; name++)
        node = find_child(volume, &node, *name);
    return node;
}

GStrv vs_volume_list(const VsVolumeNode *folder)
{
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    char name[NAME_MAX + 1];
    uint64_t nid;

    for (size_t block = 0; block < count_blocks(folder); block++)
        for (size_t i = 0; read_name(folder, block, i, name, &nid); i++)
            if (!g_str_equal(name, ".") && !g_str_equal(name, ".."))
                g_strv_builder_add(names, name);
    return g_strv_builder_end(names);
}

static bool unpack_contents(const VsVolumeReader *volume, const VsVolumeNode *node, int folder,
                            const struct stat *top);

static bool unpack_node(const VsVolumeReader *volume, const VsVolumeNode *node, int parent,
                        const char *name, const struct stat *top)
{
    vs_autofd int fd = -1;

    if (S_ISLNK(node->mode)) {
        g_autoptr(GString) target = g_string_new_len(node->parts[0].bytes, node->parts[0].size);
        g_string_append_len(target, node->parts[1].bytes, node->parts[1].size);
        return symlinkat(target->str, parent, name) == 0;
    }
    if (S_ISDIR(node->mode))
        return mkdirat(parent, name, 0755) == 0 &&
               (fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) >= 0 &&
               unpack_contents(volume, node, fd, top);
    fd = openat(parent, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return fd >= 0 && vs_write_all(fd, node->parts[0].bytes, node->parts[0].size) &&
           vs_write_all(fd, node->parts[1].bytes, node->parts[1].size) &&
           fchmod(fd, node->mode & 0755) == 0;
}

static bool unpack_contents(const VsVolumeReader *volume, const VsVolumeNode *node, int folder,
                            const struct stat *top)
{
    g_auto(GStrv) names = vs_volume_list(node);

    for (char **name = names; *name; name++) {
        VsVolumeNode child = find_child(volume, node, *name);
        struct timespec times[] = {child.mtime, child.mtime};
        if (vs_interrupt_signal() || !unpack_node(volume, &child, folder, *name, top) ||
            utimensat(folder, *name, times, AT_SYMLINK_NOFOLLOW) != 0 ||
            fchownat(folder, *name, top->st_uid, top->st_gid, AT_SYMLINK_NOFOLLOW) != 0)
            return false;
    }
    return true;
}

bool vs_volume_unpack(const VsVolumeReader *volume, const VsVolumeNode *folder, const char *target,
                      GError **error)
{
    vs_autofd int fd = open(target, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct stat top;

    return (fd >= 0 && fstat(fd, &top) == 0 && unpack_contents(volume, folder, fd, &top)) ||
           (vs_interrupt_check(error) &&
            vs_fail_errno(error,
                          "cannot copy the workspace into %s\n"
                          "  check the free space there, or set VOIDSEAL_HOME to another disk",
                          target));
}
