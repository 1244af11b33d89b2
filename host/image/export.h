/* Moves cached images, and the kernel, to a host that cannot build them. */
#pragma once

#include "host/image/boot.h"
#include "host/image/image.h"

/* Writes the new file `path`: a tar archive of the cache's entries for the kernel, the image and
 * those that it was made from. */
bool vs_image_export(const VsImage *image, const VsBoot *boot, const char *path, GError **error);

/* Puts such a file's entries into the cache. They are then trusted like those that were built here,
 * so nothing reads the file before it has matched `sha256`. */
bool vs_image_load(const char *path, const char *sha256, GError **error);
