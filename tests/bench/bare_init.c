/* Process 1 of the benchmark's peer: the least that runs a command in a Debian guest. It reads a
 * line from the serial port, runs it with the port as its stdio, and answers with one byte. */
#include <fcntl.h>
#include <glob.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "guest/init/processors.h"

static void run(int port, char *line)
{
    char *argv[16] = {NULL};

    for (size_t i = 0; i < 15 && line; i++)
        argv[i] = strsep(&line, " ");
    if (fork() == 0) {
        dup2(port, STDIN_FILENO);
        dup2(port, STDOUT_FILENO);
        execv(argv[0], argv);
        _exit(127);
    }
}

int main(void)
{
    char line[256];
    glob_t modules;
    int port, status = 0;

    if (glob("/*.ko", 0, NULL, &modules) != 0)
        return 1;
    for (size_t i = 0; i < modules.gl_pathc; i++)
        syscall(SYS_finit_module, open(modules.gl_pathv[i], O_RDONLY | O_CLOEXEC), "", 0);
    mkdir("/image", 0755);
    if (mount("dev", "/dev", "devtmpfs", 0, NULL) ||
        mount("/dev/vda", "/image", "squashfs", MS_RDONLY, NULL) ||
        mount("/dev/vdb", "/image/out", "ext4", MS_NOATIME, "noinit_itable") ||
        mount("dev", "/image/dev", "devtmpfs", 0, NULL) || chroot("/image") ||
        mount("sys", "/sys", "sysfs", 0, NULL) || !vs_start_processors())
        return 1;
    while ((port = open("/dev/vport0p1", O_RDWR)) < 0)
        usleep(1000);
    for (;;) {
        ssize_t size = read(port, line, sizeof line);
        if (size <= 0) {
            usleep(1000);
            continue;
        }
        line[size - 1] = '\0';
        if (*line) {
            run(port, line);
            wait(&status);
        }
        if (write(port, status ? "!" : ".", 1) != 1)
            return 1;
    }
}
