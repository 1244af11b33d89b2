/* What a VM boots: Debian's kernel, and an initramfs of our init and the modules that it loads. */
#pragma once

#include "host/store/cache.h"

#define VS_KERNEL_CACHE "kernels"
#define VS_INITRAMFS_CACHE "initramfs"

typedef struct {
    VsCacheEntry *kernel_entry, *initramfs_entry;
    char *kernel, *initramfs;
    /* The kernel's first bytes, for a VM that is restored. QEMU would read all of it into memory of
     * its own, and such a VM never boots. */
    char *kernel_header;
    char *modules;   /* a squashfs file: those that the guest loads on demand, and their modprobe */
    char *kernel_id; /* changes with the kernel and with those */
    char *id;        /* changes with the kernel and with init */
} VsBoot;

VsBoot *vs_boot_get(bool rebuild, GError **error);
/* With the drivers of every hypervisor, and the signed boot loaders beside the kernel. */
VsBoot *vs_boot_get_for_firmware(bool rebuild, GError **error);
void vs_boot_free(VsBoot *boot);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VsBoot, vs_boot_free)

/* Of init and the modules in `kernel_folder`, which may be NULL. */
bool vs_boot_write_initramfs(const char *path, const char *kernel_folder, GError **error);
