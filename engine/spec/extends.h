/* A profile's "extends": lays its keys over those of another profile. */
#pragma once

#include "host/yaml/tree.h"

/* Makes the tree's root the merged map, without that key. The tree then owns what it extends. */
void vs_profile_extend(VsTree *tree, VsProblems *problems);
