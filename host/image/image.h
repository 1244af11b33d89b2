/* Guest root filesystems: built on first need, named by their content, and never written. */
#pragma once

#include "host/base/json.h"
#include "host/image/additions.h"
#include "host/image/release.h"
#include "host/store/cache.h"

#define VS_IMAGE_CACHE "images"

typedef struct {
    VsCacheEntry *entry;
    char *id;
    char *volume; /* a squashfs file */
    json_t *manifest;
    bool foreign; /* a stranger or a guest chose its bytes: only a cell or a VM may read them */
} VsImage;

/* Writes the squashfs file `volume`, whose folder may serve as scratch, and adds to `manifest`.
 * There "foreign" is as above, and "base" names a root that is not ours. */
typedef bool VsImageFill(const char *volume, json_t *manifest, void *data, GError **error);

typedef struct {
    const char *key; /* from vs_cache_key(); it changes whenever the result should */
    VsImageFill *fill;
    void *data;
    bool rebuild;
    const VsImage *parent; /* whose manifest the new one begins as; or NULL */
} VsImageOrder;

/* Finds the image, or has it filled. */
VsImage *vs_image_make(const VsImageOrder *order, GError **error);

/* NULL if it has not been made. */
VsImage *vs_image_cached(const char *key);
/* The same image, for another holder. */
VsImage *vs_image_hold(const VsImage *image, GError **error);

/* The base image of `release` plus `packages` (sorted) and `additions`. Any may be NULL. */
VsImage *vs_image_get(const char *release, char *const *packages, const VsAdditions *additions,
                      bool rebuild, GError **error);
/* `root`, which may be foreign, plus `additions`. */
VsImage *vs_image_add(const VsImage *root, const VsAdditions *additions, bool rebuild,
                      GError **error);
/* NULL if it has not been built. */
VsImage *vs_image_find(const char *release, char *const *packages);
void vs_image_free(VsImage *image);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VsImage, vs_image_free)

/* The same contents as a folder that belongs to the cells' user. Unpacked on first need. */
char *vs_image_tree(const VsImage *image, GError **error);

/* One object for each image: id, sha256, release, packages, npm, conda, files, size, built. */
json_t *vs_image_list(void);
/* Of the images that have a "build", removes all but the `keep` most recently used. */
void vs_image_trim_builds(unsigned keep);
