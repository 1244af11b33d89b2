/* A root filesystem's names, in memory. Paths and links are hostile, and resolve only in here. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "host/base/error.h"

/* Hard links share one. */
typedef struct {
    mode_t mode;
    uint32_t uid, gid, mtime;
    int64_t size, offset; /* of a file's data, in the spool */
    char *target;         /* of a symbolic link */
    GBytes *capability;   /* or NULL */
    char *written_as;     /* the first of its names to be written */
} VsInode;

typedef struct VsDentry {
    VsInode *inode;
    struct VsDentry *parent;
    GTree *children; /* of a folder: a VsDentry by name */
    unsigned layer;  /* the last that wrote here or below */
    unsigned length; /* of its path */
} VsDentry;

typedef struct {
    VsDentry *root;
    unsigned layer;  /* that is being applied */
    uint64_t weight; /* about how much memory it has taken, with what was removed since */
    bool keeps_folders;
} VsRootTree;

VsRootTree *vs_root_tree_new(void);
void vs_root_tree_free(VsRootTree *tree);

/* A copy, counted, that owns the target and the capability. */
VsInode *vs_inode_new(VsInode model);
void vs_inode_release(VsInode *inode);

/* NULL if it is absent. With `follow`, a link at the end is followed too. */
VsDentry *vs_root_tree_find(VsRootTree *tree, const char *path, bool follow);

/* Takes `inode`. A folder keeps the contents of one that is there; all else is replaced. */
bool vs_root_tree_put(VsRootTree *tree, const char *path, VsInode *inode, GError **error);
/* Removes what lower layers have at `path`; or, with `contents`, what they have inside it. */
bool vs_root_tree_hide(VsRootTree *tree, const char *path, bool contents, GError **error);
