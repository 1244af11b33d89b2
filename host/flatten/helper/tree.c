#include "host/flatten/helper/tree.h"

#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#define MOST_LINKS 40
/* Room for about two million members with ordinary names. */
#define MEMBER_WEIGHT 256
#define MOST_WEIGHT (UINT64_C(640) << 20)

VsInode *vs_inode_new(VsInode model)
{
    return g_rc_box_dup(sizeof model, &model);
}

static void clear_inode(void *data)
{
    VsInode *inode = data;

    g_free(inode->target);
    g_free(inode->written_as);
    g_bytes_unref(inode->capability);
}

void vs_inode_release(VsInode *inode)
{
    g_rc_box_release_full(inode, clear_inode);
}

static void free_dentry(void *data)
{
    VsDentry *place = data;

    g_clear_pointer(&place->children, g_tree_destroy);
    vs_inode_release(place->inode);
    g_free(place);
}

static int compare_names(const void *a, const void *b, G_GNUC_UNUSED void *data)
{
    return strcmp(a, b);
}

static VsDentry *new_dentry(VsDentry model)
{
    if (S_ISDIR(model.inode->mode))
        model.children = g_tree_new_full(compare_names, NULL, g_free, free_dentry);
    return g_memdup2(&model, sizeof model);
}

static VsInode *new_folder(void)
{
    return vs_inode_new((VsInode){.mode = S_IFDIR | 0755});
}

VsRootTree *vs_root_tree_new(void)
{
    VsRootTree tree = {.root = new_dentry((VsDentry){.inode = new_folder()})};

    return g_memdup2(&tree, sizeof tree);
}

void vs_root_tree_free(VsRootTree *tree)
{
    free_dentry(tree->root);
    g_free(tree);
}

static bool weigh(VsRootTree *tree, size_t bytes, GError **error)
{
    tree->weight += MEMBER_WEIGHT + bytes;
    return tree->weight <= MOST_WEIGHT || vs_refuse(error, "the layers have too many members");
}

/* Takes `inode`. */
static VsDentry *attach(VsRootTree *tree, VsDentry *folder, const char *name, VsInode *inode,
                        GError **error)
{
    size_t length = folder->length + 1 + strlen(name);
    bool fits = strlen(name) <= NAME_MAX && length < PATH_MAX;

    if (!(fits || vs_refuse(error, "its name is too long")) ||
        !weigh(tree, length + strlen(inode->target ?: ""), error)) {
        vs_inode_release(inode);
        return NULL;
    }

    VsDentry *place = new_dentry(
        (VsDentry){.inode = inode, .parent = folder, .layer = tree->layer, .length = length});
    g_tree_insert(folder->children, g_strdup(name), place);
    return place;
}

typedef struct {
    VsRootTree *tree;
    bool makes; /* missing folders */
    int links;
    GError **error;
} Walk;

/* Follows every link, as if the tree's root were the system's. */
static VsDentry *walk(Walk *how, VsDentry *at, const char *path)
{
    g_autofree char *copy = g_strdup(path);
    char *rest = copy;

    if (*path == '/')
        at = how->tree->root;
    for (const char *name; at && (name = strsep(&rest, "/"));) {
        if (!at->children)
            return vs_refuse(how->error, "a file stands where its folder should be"), NULL;
        if (!*name || g_str_equal(name, "."))
            continue;

        VsDentry *next =
            g_str_equal(name, "..") ? at->parent ?: at : g_tree_lookup(at->children, name);
        if (!next && how->makes)
            next = attach(how->tree, at, name, new_folder(), how->error);
        if (next && next->inode->target && ++how->links > MOST_LINKS)
            return vs_refuse(how->error, "its path is a circle of links"), NULL;
        at = next && next->inode->target ? walk(how, at, next->inode->target) : next;
    }
    return at;
}

VsDentry *vs_root_tree_find(VsRootTree *tree, const char *path, bool follow)
{
    g_autofree char *parent = g_path_get_dirname(path), *name = g_path_get_basename(path);
    VsDentry *place = walk(&(Walk){.tree = tree}, tree->root, follow ? path : parent);

    if (follow || !place)
        return place;
    return place->children ? g_tree_lookup(place->children, name) : NULL;
}

static VsDentry *open_folder(VsRootTree *tree, const char *path, GError **error)
{
    VsDentry *folder = walk(&(Walk){.tree = tree, .makes = true, .error = error}, tree->root, path);

    if (folder && !folder->children)
        return vs_refuse(error, "a file stands where its folder should be"), NULL;
    for (VsDentry *at = folder; at; at = at->parent)
        at->layer = tree->layer;
    return folder;
}

bool vs_root_tree_put(VsRootTree *tree, const char *path, VsInode *inode, GError **error)
{
    g_autofree char *parent = g_path_get_dirname(path), *name = g_path_get_basename(path);
    bool is_root = g_str_equal(path, "/");
    VsDentry *folder = open_folder(tree, parent, error);

    if (!folder || (is_root && !S_ISDIR(inode->mode))) {
        vs_inode_release(inode);
        return folder && vs_refuse(error, "the root must be a folder");
    }

    VsDentry *old = is_root ? folder : g_tree_lookup(folder->children, name);
    if (tree->keeps_folders && old && old->children && !S_ISDIR(inode->mode)) {
        vs_inode_release(inode);
        return vs_refuse(error, "it is a folder in the image; give the file another path");
    }
    if (!old || !old->children || !S_ISDIR(inode->mode))
        return attach(tree, folder, name, inode, error);
    vs_inode_release(old->inode);
    old->inode = inode;
    old->layer = tree->layer;
    return weigh(tree, 0, error);
}

/* A whiteout may come after its own layer's files, which stay. */
static void prune(VsDentry *folder, unsigned layer)
{
    g_autoptr(GPtrArray) doomed = g_ptr_array_new();

    for (GTreeNode *node = g_tree_node_first(folder->children); node;
         node = g_tree_node_next(node)) {
        VsDentry *child = g_tree_node_value(node);

        if (child->layer < layer)
            g_ptr_array_add(doomed, g_tree_node_key(node));
        else if (child->children)
            prune(child, layer);
    }
    for (guint i = 0; i < doomed->len; i++)
        g_tree_remove(folder->children, doomed->pdata[i]);
}

bool vs_root_tree_hide(VsRootTree *tree, const char *path, bool contents, GError **error)
{
    g_autofree char *parent = g_path_get_dirname(path), *name = g_path_get_basename(path);
    VsDentry *folder = vs_root_tree_find(tree, contents ? path : parent, true);

    if (!folder || !folder->children)
        return weigh(tree, 0, error);

    VsDentry *place = contents ? folder : g_tree_lookup(folder->children, name);
    if (place && !contents && place->layer < tree->layer)
        g_tree_remove(folder->children, name);
    else if (place && place->children)
        prune(place, tree->layer);
    return weigh(tree, 0, error);
}
