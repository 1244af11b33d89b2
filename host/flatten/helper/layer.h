/* Applies a layer, whose every byte is hostile, to the tree. Files' data goes to the spool. */
#pragma once

#include "host/flatten/helper/tree.h"

typedef struct {
    int fd;
    int64_t size;
    int64_t room;  /* what the layers may unpack to */
    int64_t space; /* what the disk has for that */
} VsSpool;

bool vs_layer_apply(VsRootTree *tree, int layer, VsSpool *spool, GError **error);
/* The same for the files of a .conda or .tar.bz2 package, which go into the folder `home`. */
bool vs_conda_package_apply(VsRootTree *tree, int package, const char *home, VsSpool *spool,
                            GError **error);
