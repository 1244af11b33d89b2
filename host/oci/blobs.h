/* The caches of layers, each under its digest and as its image had it. An image can name any
 * digest, so each source has a cache of its own, as has each registry when no login is used. */
#pragma once

#include <stdint.h>

#include "host/store/cache.h"

#define VS_OCI_BLOB_CACHES "blobs-" /* how their names begin */

/* These take a digest's hex digits. */
VsCacheEntry *vs_oci_blob_find(const char *cache, const char *hex);
/* Refuses a file that has another size or hash. One that is `ours` to keep is linked, not copied.
 */
VsCacheEntry *vs_oci_blob_store(const char *cache, const char *hex, int64_t size, int file,
                                bool ours, GError **error);
char *vs_oci_blob_path(const VsCacheEntry *entry);

/* Makes an empty, sparse stand-in for each cached layer, so that skopeo fetches only the others and
 * yet has no way to the cache. */
bool vs_oci_blobs_stand_in(const char *cache, const char *folder, GError **error);
