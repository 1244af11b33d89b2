/* Tar headers, with their checksums put right, as two layers of an image; and the same bytes as
 * a conda package. */
#include <sys/mman.h>
#include <sys/stat.h>

#include "guest/wire/io.h"
#include "host/flatten/helper/layer.h"
#include "tests/fuzz/fuzz.h"

#define BLOCK 512
#define CHECKSUM_AT 148
#define MAGIC_AT 257
#define ROOM (1 << 20)

static void mend_checksums(unsigned char *bytes, size_t size)
{
    for (unsigned char *block = bytes; block + BLOCK <= bytes + size; block += BLOCK) {
        unsigned sum = 0;

        if (memcmp(block + MAGIC_AT, "ustar", strlen("ustar")) != 0)
            continue;
        memset(block + CHECKSUM_AT, ' ', 8);
        for (size_t i = 0; i < BLOCK; i++)
            sum += block[i];
        snprintf((char *)block + CHECKSUM_AT, 7, "%06o", sum & 0777777);
    }
}

static void check_folder(const VsDentry *folder, const VsSpool *spool, bool is_package)
{
    for (GTreeNode *node = g_tree_node_first(folder->children); node;
         node = g_tree_node_next(node)) {
        const char *name = g_tree_node_key(node);
        const VsDentry *child = g_tree_node_value(node);
        const VsInode *inode = child->inode;

        require(*name && !strchr(name, '/') && strcmp(name, ".") != 0 && strcmp(name, "..") != 0);
        require(!S_ISCHR(inode->mode) && !S_ISBLK(inode->mode) && child->parent == folder);
        require(!inode->size || (inode->offset >= 0 && inode->offset + inode->size <= spool->size));
        require(!is_package ||
                (!(inode->mode & 07000) && !inode->uid && !inode->gid && !inode->capability));
        if (child->children)
            check_folder(child, spool, is_package);
    }
}

static bool unpack(int file, bool is_package)
{
    vs_autofd int store = memfd_create("spool", 0);
    VsSpool spool = {.fd = store, .room = ROOM, .space = ROOM};
    VsRootTree *tree = vs_root_tree_new();

    lseek(file, 0, SEEK_SET);
    bool ok = is_package ? vs_conda_package_apply(tree, file, "/opt/a", &spool, NULL)
                         : vs_layer_apply(tree, file, &spool, NULL);
    lseek(file, 0, SEEK_SET);
    if (!is_package)
        vs_layer_apply(tree, file, &spool, NULL);
    require(spool.size <= ROOM && lseek(store, 0, SEEK_END) <= ROOM);
    check_folder(tree->root, &spool, is_package);
    vs_root_tree_free(tree);
    return ok;
}

bool fuzz(const char *data, size_t size)
{
    g_autofree unsigned char *bytes = g_memdup2(data, size);
    vs_autofd int file = memfd_create("layer", 0);

    if (size)
        mend_checksums(bytes, size);
    require(vs_pwrite_all(file, bytes, size, 0));

    bool as_layer = unpack(file, false);
    return unpack(file, true) || as_layer;
}
