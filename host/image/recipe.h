/* Turns a recipe in seed/ into a squashfs file, through mmdebstrap. Debian's signed packages are
 * trusted, so this runs in mmdebstrap's own namespaces and not in a cell. */
#pragma once

#include "host/base/tool.h"
#include "host/image/release.h"

typedef struct {
    GKeyFile *keys;
    const char *release;
    GStrv extra_packages;
    char *finish; /* the path of its last step, or NULL */
    char *key;    /* changes whenever the result should */
} VsRecipe;

/* `release` is one that vs_release_find() gave, or NULL for the default. */
VsRecipe *vs_recipe_load(const char *name, const char *release, char *const *extra_packages,
                         GError **error);
void vs_recipe_free(VsRecipe *recipe);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VsRecipe, vs_recipe_free)

/* Never NULL. */
GStrv vs_recipe_list(const VsRecipe *recipe, const char *key);

/* Starts turning the tar archive that `archive` yields into an image's volume. */
VsToolRun *vs_squashfs_packer(int archive, const char *squashfs, GError **error);

bool vs_recipe_build(const VsRecipe *recipe, const char *squashfs, GError **error);

/* An image that is built in steps, of which only the first begins with nothing. */
typedef struct {
    const char *below;  /* the squashfs file of an earlier step; or NULL */
    const char *lists;  /* apt's indexes, which the first step saves and the others refresh */
    char *const *later; /* for the first: packages of the next, whose mistakes are found at once */
} VsRecipeStep;

bool vs_recipe_build_step(const VsRecipe *recipe, const VsRecipeStep *step, const char *squashfs,
                          GError **error);

/* Whether Debian's keys are there, and the subordinate ids that an unprivileged build needs. */
bool vs_recipe_check_user(GError **error);
