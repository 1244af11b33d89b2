/* A YAML file as a tree of bounded size, with aliases and merge keys already resolved. */
#pragma once

#include "host/yaml/problems.h"

typedef enum {
    VS_NODE_SCALAR,
    VS_NODE_LIST,
    VS_NODE_MAP,
} VsNodeKind;

typedef struct {
    VsNodeKind kind;
    VsPlace place;
    char *text;        /* a scalar's, as written: the field decides what type it has */
    bool null;         /* an unquoted nothing, "~" or "null" */
    GPtrArray *keys;   /* a map's: scalars, each text once */
    GPtrArray *values; /* a map's or a list's */
    struct {
        size_t nodes, bytes, depth;
    } expanded; /* its size with aliases written out */
} VsNode;

typedef struct VsTree {
    char *path;
    GPtrArray *nodes; /* owns them all, since an alias gives a node a second parent */
    const VsNode *root;
    struct VsTree *base; /* one whose nodes it uses, and that it owns; or NULL */
} VsTree;

/* NULL when the file is unreadable, empty, too large or not YAML. Lesser problems, such as a
 * repeated key, still give a tree, so that its fields can be judged too. */
VsTree *vs_tree_load(const char *path, VsProblems *problems);
void vs_tree_free(VsTree *tree);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VsTree, vs_tree_free)

/* For values that come from no file. `text` is for scalars. */
VsTree *vs_tree_new(void);
VsNode *vs_tree_add(VsTree *tree, VsNodeKind kind, VsPlace place, const char *text);
void vs_node_put(VsNode *map, VsNode *key, VsNode *value);

/* The value of `key` in a map, or NULL. */
const VsNode *vs_node_get(const VsNode *map, const char *key);
