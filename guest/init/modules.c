#include "guest/init/modules.h"

#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "guest/init/failure.h"
#include "guest/init/tunable.h"

/* In /dev, which is no part of the image. seed/finish-kernel.sh lays the volume out. */
#define VOLUME "/dev/.modules"
#define ROOT VOLUME "/volume"
#define MISC_MAJOR 10

/* What udev would do. Opening one of these loads its module. */
static void make_nodes(void)
{
    static const struct {
        const char *path;
        unsigned minor;
        mode_t mode;
    } nodes[] = {
        {"/dev/net/tun", 200, 0666}, {"/dev/fuse", 229, 0666}, {"/dev/loop-control", 237, 0660}};

    mkdir("/dev/net", 0755);
    for (size_t i = 0; i < sizeof nodes / sizeof *nodes; i++) {
        mknod(nodes[i].path, S_IFCHR, makedev(MISC_MAJOR, nodes[i].minor));
        chmod(nodes[i].path, nodes[i].mode);
    }
}

bool vs_modules_attach(const char *device)
{
    if (mkdir(VOLUME, 0755) != 0 ||
        mount(device, VOLUME, "squashfs", MS_RDONLY | MS_NOSUID | MS_NODEV, NULL) != 0)
        return vs_cannot("mount", "the kernel's modules");
    /* Only the image's own modprobe looks here, so a foreign image may do without. */
    mkdir("/lib", 0755);
    mkdir("/lib/modules", 0755);
    mount(ROOT "/lib/modules", "/lib/modules", NULL, MS_BIND, NULL);
    make_nodes();
    return vs_set_tunable("/proc/sys/kernel/modprobe", VS_MODPROBE);
}

bool vs_modules_stop_loading(void)
{
    return vs_set_tunable("/proc/sys/kernel/modprobe", "\n");
}

void vs_modules_probe(char **argv)
{
    argv[0] = "modprobe";
    if (chroot(ROOT) == 0 && chdir("/") == 0)
        execv("/modprobe", argv);
}
