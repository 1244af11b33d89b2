/* What an image can have besides Debian's packages. It is a layer on a finished image, ours or
 * foreign, which takes seconds and no privilege. */
#pragma once

#include "host/base/error.h"
#include "host/base/json.h"

typedef struct {
    char *path;      /* with no dot segment; in an image, absolute */
    GBytes *content; /* or NULL for a link */
    char *link;
    bool executable;
} VsImageFile;

VsImageFile *vs_image_file_copy(const VsImageFile *file);
/* An empty list that owns its VsImageFile. */
GPtrArray *vs_image_files_new(void);
/* An object that changes whenever the files do, whatever their order. */
json_t *vs_image_files_identity(const GPtrArray *files);

typedef struct {
    GPtrArray *npm;   /* of char*, as vs_npm_name() accepts them; each name once */
    GPtrArray *conda; /* the same, for vs_conda_name() */
    GPtrArray *files; /* of VsImageFile, each path once; they replace the image's own */
} VsAdditions;

VsAdditions *vs_additions_new(void);
void vs_additions_free(VsAdditions *additions);

/* Names the result of adding them to the image whose key is `base`, whatever their order. */
char *vs_additions_key(const VsAdditions *additions, const char *base);

/* Writes the squashfs file `volume`, using its folder for scratch, and sets "npm", "conda" and
 * "files" in `manifest`. With `refetch`, cached packages are fetched again. */
bool vs_additions_apply(const VsAdditions *additions, const char *base_volume, const char *volume,
                        bool refetch, json_t *manifest, GError **error);
