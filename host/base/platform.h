/* All that differs between Linux distributions: where parts of the host are, and what their
 * packages are called. */
#pragma once

#include "host/base/error.h"

typedef enum {
    VS_HOST_LIBVIRT,
    VS_HOST_LIBVIRT_QEMU_DRIVER,
    VS_HOST_LIBVIRT_IOHELPER,
    VS_HOST_QEMU_MODULES,
    /* OVMF with Secure Boot, and settings that have it on, with Microsoft's keys. */
    VS_HOST_FIRMWARE_CODE,
    VS_HOST_FIRMWARE_VARIABLES,
    VS_HOST_AUTHORITIES, /* a folder of trusted certificates under OpenSSL's hashed names */
    VS_HOST_DEBIAN_KEYRING,
    VS_HOST_GUESTFS,
    VS_HOST_GUESTFS_INGREDIENTS,
    VS_HOST_PART_COUNT,
} VsHostPart;

/* Where this host has the part; if it has none, the first place that was tried. */
const char *vs_host_path(VsHostPart part);
bool vs_host_has(VsHostPart part);
/* Changes when the host restarts. NULL if it cannot be read. */
char *vs_host_boot_id(void);

/* How to install packages here, such as "sudo dnf install qemu-img". `packages` has Debian's
 * names, with spaces between. */
char *vs_install_command(const char *packages);
/* Fails with "WHAT is not installed", and that command. */
void vs_error_set_missing(GError **error, const char *what, const char *packages);
#define vs_fail_missing(...) (vs_error_set_missing(__VA_ARGS__), false)
