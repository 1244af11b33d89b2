#include "host/base/platform.h"

#include <unistd.h>

/* Debian and Ubuntu; Fedora and openSUSE; Arch. */
#define IN_LIBDIR(name) "/usr/lib/x86_64-linux-gnu/" name, "/usr/lib64/" name, "/usr/lib/" name
#define MOST_PLACES 4

static const char *const places[VS_HOST_PART_COUNT][MOST_PLACES] = {
    [VS_HOST_LIBVIRT] = {IN_LIBDIR("libvirt.so.0")},
    [VS_HOST_LIBVIRT_QEMU_DRIVER] = {IN_LIBDIR("libvirt/connection-driver/libvirt_driver_qemu.so")},
    [VS_HOST_LIBVIRT_IOHELPER] = {"/usr/lib/libvirt/libvirt_iohelper",
                                  "/usr/libexec/libvirt_iohelper",
                                  "/usr/lib64/libvirt/libvirt_iohelper"},
    [VS_HOST_QEMU_MODULES] = {IN_LIBDIR("qemu")},
    /* Arch ships no variables with keys enrolled. */
    [VS_HOST_FIRMWARE_CODE] = {"/usr/share/OVMF/OVMF_CODE_4M.ms.fd",
                               "/usr/share/edk2/ovmf/OVMF_CODE.secboot.fd",
                               "/usr/share/qemu/ovmf-x86_64-smm-ms-code.bin"},
    [VS_HOST_FIRMWARE_VARIABLES] = {"/usr/share/OVMF/OVMF_VARS_4M.ms.fd",
                                    "/usr/share/edk2/ovmf/OVMF_VARS.secboot.fd",
                                    "/usr/share/qemu/ovmf-x86_64-smm-ms-vars.bin"},
    /* The others have /etc/ssl/certs too, but with links that a cell could not follow. */
    [VS_HOST_AUTHORITIES] = {"/etc/pki/ca-trust/extracted/pem/directory-hash",
                             "/var/lib/ca-certificates/pem", "/etc/ca-certificates/extracted/cadir",
                             "/etc/ssl/certs"},
    [VS_HOST_DEBIAN_KEYRING] = {"/usr/share/keyrings/debian-archive-keyring.gpg",
                                "/usr/share/keyrings/debian-archive-keyring.pgp"},
    [VS_HOST_GUESTFS] = {IN_LIBDIR("libguestfs.so.0")},
    [VS_HOST_GUESTFS_INGREDIENTS] = {IN_LIBDIR("guestfs/supermin.d")},
};

typedef enum {
    DEBIAN,
    FEDORA,
    SUSE,
    ARCH,
    FAMILY_COUNT
} Family;

static const struct {
    const char *id, *installer;
} families[FAMILY_COUNT] = {
    [DEBIAN] = {"debian", "sudo apt-get install"},
    [FEDORA] = {"fedora", "sudo dnf install"},
    [SUSE] = {"suse", "sudo zypper install"},
    [ARCH] = {"arch", "sudo pacman -S"},
};

/* Any other package has one name everywhere. NULL where the distribution itself has none. */
static const char *const package_names[][FAMILY_COUNT] = {
    {"qemu-system-x86", "qemu-system-x86-core", "qemu-x86", "qemu-system-x86"},
    {"qemu-utils", "qemu-img", "qemu-tools", "qemu-img"},
    {"libvirt-daemon-driver-qemu", "libvirt-daemon-driver-qemu", "libvirt-daemon-driver-qemu",
     "libvirt"},
    {"libvirt-daemon", "libvirt-daemon", "libvirt-daemon", "libvirt"},
    {"ovmf", "edk2-ovmf", "qemu-ovmf-x86_64", "edk2-ovmf"},
    {"dbus-user-session", "dbus", "dbus-1", "dbus"},
    {"dbus", "dbus", "dbus-1", "dbus"},
    {"uidmap", "shadow-utils", "shadow", "shadow"},
    {"fdisk", "util-linux", "util-linux", "util-linux"},
    {"debian-archive-keyring", "debian-keyring", "debian-keyring", "debian-archive-keyring"},
    {"mmdebstrap", "mmdebstrap", NULL, NULL},
    {"libguestfs-dev", "libguestfs-devel", "libguestfs-devel", "libguestfs"},
};

const char *vs_host_path(VsHostPart part)
{
    for (size_t i = 0; i < MOST_PLACES && places[part][i]; i++)
        if (access(places[part][i], R_OK) == 0)
            return places[part][i];
    return places[part][0];
}

bool vs_host_has(VsHostPart part)
{
    return access(vs_host_path(part), R_OK) == 0;
}

/* FAMILY_COUNT for none that is known. */
static Family host_family(void)
{
    g_autofree char *id = g_get_os_info(G_OS_INFO_KEY_ID), *like = g_get_os_info("ID_LIKE");
    g_autofree char *both = g_strjoin(" ", id ?: "", like, NULL);
    g_auto(GStrv) ids = g_strsplit(both, " ", -1);
    Family family = 0;

    while (family < FAMILY_COUNT && !g_strv_contains((const char *const *)ids, families[family].id))
        family++;
    return family;
}

static const char *local_name(const char *package, Family family)
{
    for (size_t i = 0; i < G_N_ELEMENTS(package_names); i++)
        if (g_str_equal(package_names[i][DEBIAN], package))
            return package_names[i][family];
    return package;
}

char *vs_install_command(const char *packages)
{
    Family family = host_family();

    if (family == FAMILY_COUNT)
        return g_strconcat("install what Debian calls ", packages, NULL);

    g_auto(GStrv) names = g_strsplit(packages, " ", -1);
    g_autoptr(GString) packaged = g_string_new(NULL);
    g_autoptr(GStrvBuilder) steps = g_strv_builder_new();
    for (char **name = names; *name; name++) {
        const char *local = local_name(*name, family);
        g_autofree char *step = g_strdup_printf("install %s from its source", *name);

        if (local)
            g_string_append_printf(packaged, " %s", local);
        else
            g_strv_builder_add(steps, step);
    }
    if (packaged->len)
        g_strv_builder_add(steps, g_string_prepend(packaged, families[family].installer)->str);

    g_auto(GStrv) all = g_strv_builder_end(steps);
    return g_strjoinv("; ", all);
}

void vs_error_set_missing(GError **error, const char *what, const char *packages)
{
    g_autofree char *command = vs_install_command(packages);

    vs_fail(error, "%s is not installed\n  %s", what, command);
}

char *vs_host_boot_id(void)
{
    char *id = NULL;

    return g_file_get_contents("/proc/sys/kernel/random/boot_id", &id, NULL, NULL) ? g_strchomp(id)
                                                                                   : NULL;
}
