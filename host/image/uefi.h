/* The volumes of a boot through firmware. They are made from Debian's signed packages and our own
 * files, so plain tools write them, outside any cell. All are raw. */
#pragma once

#include "host/image/image.h"

#define VS_UEFI_CACHE "uefi"

typedef struct {
    VsCacheEntry *entry;
    char *path;
    char *id; /* from its bytes */
} VsUefiVolume;

/* Shim, GRUB, the kernel, its modules and our init, which expects the image as a further volume. */
VsUefiVolume *vs_uefi_boot_disk(GError **error);
/* A NoCloud seed that has cloud-init start our init. */
VsUefiVolume *vs_uefi_seed(GError **error);
void vs_uefi_volume_free(VsUefiVolume *volume);

/* Writes a boot disk at `path` that has `image` as its second partition. */
bool vs_uefi_write_disk(const char *path, const VsImage *image, bool rebuild, GError **error);
