/* Turns layers into one squashfs file. A layer may be anybody's, so a helper reads it in a cell,
 * and none of its paths is ever made on the host. */
#pragma once

#include <stdint.h>

#include "host/base/error.h"
#include "host/base/json.h"

typedef struct {
    const char *base; /* a squashfs file below the layers, or NULL */
    /* Tar files of our own, plain or compressed, lowest first. They may have OCI's whiteouts or
     * overlayfs's. A member's parents are found through links, and made if they are missing. */
    const char *const *layers;
    /* Conda packages, which go below the layers: a file and then its folder in the image, for each.
     * May be NULL. */
    const char *const *packages;
    const char *volume; /* is created; its folder holds scratch data meanwhile */
    bool foreign;       /* it gets the folders and files that init cannot do without */
    bool keeps_folders; /* a file where a folder is gets refused, and does not replace it */
    uint64_t room;      /* what the layers may unpack to; 0 to judge by their size */
    /* If not NULL, gets an object, whose values come from the image: "passwd" and "group" with
     * those files' text, and "filled" with those of /in, /out and /work that have contents. */
    json_t **facts;
} VsFlattening;

bool vs_flatten(const VsFlattening *job, GError **error);
