/* Writes the tree as one tar archive, in order of name. */
#pragma once

#include "host/flatten/helper/tree.h"

bool vs_root_tree_write(const VsRootTree *tree, int spool, int output, GError **error);
