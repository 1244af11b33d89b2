#include "host/flatten/helper/writer.h"

#include <archive.h>
#include <archive_entry.h>
#include <string.h>
#include <unistd.h>

#define BLOCK_SIZE (256 * 1024)

typedef struct {
    struct archive *tar;
    struct archive_entry *entry;
    GString *path;
    int spool;
} Writer;

static bool write_data(const Writer *writer, const VsInode *inode)
{
    static char block[BLOCK_SIZE];

    for (int64_t done = 0; done < inode->size;) {
        ssize_t count =
            pread(writer->spool, block, MIN(inode->size - done, BLOCK_SIZE), inode->offset + done);

        if (count <= 0 || archive_write_data(writer->tar, block, count) != count)
            return false;
        done += count;
    }
    return true;
}

static bool write_member(const Writer *writer, const VsDentry *place)
{
    struct archive_entry *entry = archive_entry_clear(writer->entry);
    VsInode *inode = place->inode;

    archive_entry_copy_pathname(entry, writer->path->str);
    archive_entry_set_mode(entry, inode->mode);
    archive_entry_set_uid(entry, inode->uid);
    archive_entry_set_gid(entry, inode->gid);
    archive_entry_set_mtime(entry, inode->mtime, 0);
    if (inode->written_as) {
        archive_entry_copy_hardlink(entry, inode->written_as);
        return archive_write_header(writer->tar, entry) >= ARCHIVE_WARN;
    }
    inode->written_as = g_strdup(writer->path->str);
    archive_entry_set_size(entry, inode->size);
    archive_entry_copy_symlink(entry, inode->target);
    if (inode->capability)
        archive_entry_xattr_add_entry(entry, "security.capability",
                                      g_bytes_get_data(inode->capability, NULL),
                                      g_bytes_get_size(inode->capability));
    return archive_write_header(writer->tar, entry) >= ARCHIVE_WARN && write_data(writer, inode);
}

static bool write_contents(const Writer *writer, const VsDentry *folder)
{
    size_t length = writer->path->len;

    for (GTreeNode *node = g_tree_node_first(folder->children); node;
         node = g_tree_node_next(node)) {
        const VsDentry *place = g_tree_node_value(node);

        g_string_append_printf(writer->path, "%s%s", length ? "/" : "",
                               (char *)g_tree_node_key(node));
        if (!write_member(writer, place) || (place->children && !write_contents(writer, place)))
            return false;
        g_string_truncate(writer->path, length);
    }
    return true;
}

bool vs_root_tree_write(const VsRootTree *tree, int spool, int output, GError **error)
{
    g_autoptr(GString) path = g_string_new(NULL);
    Writer writer = {archive_write_new(), archive_entry_new(), path, spool};

    archive_write_set_format_pax_restricted(writer.tar);
    archive_write_set_options(writer.tar, "hdrcharset=BINARY,xattrheader=SCHILY");
    archive_write_set_bytes_per_block(writer.tar, BLOCK_SIZE);
    archive_write_set_bytes_in_last_block(writer.tar, 1);

    bool ok = archive_write_open_fd(writer.tar, output) == ARCHIVE_OK &&
              write_contents(&writer, tree->root) && archive_write_close(writer.tar) == ARCHIVE_OK;
    if (!ok)
        vs_fail(error, "cannot pack %.200s: %s", path->str,
                archive_error_string(writer.tar) ?: g_strerror(errno));
    archive_entry_free(writer.entry);
    archive_write_free(writer.tar);
    return ok;
}
