/* Reads the files of a pack's folder, or of a build, into memory, so that what is hashed is what
 * the guest gets. As in staging, a link inside a folder stays a link, and secrets stay out. */
#pragma once

#include "host/image/additions.h"

typedef struct {
    GPtrArray *files;     /* of VsImageFile, each path once */
    GPtrArray *held_back; /* of char*: the guest's paths of what is secret-shaped or special */
    GHashTable *paths;
    size_t bytes;
} VsGathered;

VsGathered *vs_gathered_new(void);
void vs_gathered_free(VsGathered *gathered);

/* Adds the file or folder `source` as the guest's `target`, leaving out each .git. `include` is as
 * for vs_screen_source(). */
bool vs_gather(VsGathered *gathered, const char *source, const char *target, char *const *include,
               GError **error);

/* Says what was held back from `whose` files, if anything was. */
void vs_gathered_narrate(const VsGathered *gathered, const char *whose);
