#include "guest/init/survivors.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "guest/init/events.h"
#include "guest/wire/io.h"

#define DEEPEST 64
/* PF_EXITING and PF_KTHREAD. */
#define IS_EXITING 0x4
#define IS_KERNEL 0x200000

typedef struct {
    pid_t parent;
    bool is_at_work;
} Process;

static Process look_at(pid_t pid)
{
    char path[32], text[1024] = "", *rest;
    unsigned long fields[17] = {0}; /* from the parent to the number of threads */

    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    vs_autofd int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (vs_read_full(fd, text, sizeof text - 1) <= 0 || !(rest = strrchr(text, ')')))
        return (Process){0};
    rest += strnlen(rest, strlen(") S"));
    for (size_t i = 0; i < sizeof fields / sizeof *fields; i++)
        fields[i] = strtoul(rest, &rest, 10);
    return (Process){(pid_t)fields[0],
                     !(fields[5] & IS_KERNEL) && (!(fields[5] & IS_EXITING) || fields[16] > 1)};
}

/* Init's copies of itself look after the services, which are meant to last until the end. */
static bool is_ours(pid_t pid)
{
    char path[32];
    struct stat init, program;
    pid_t parent;

    for (int depth = 0; (parent = look_at(pid).parent) > 1 && depth < DEEPEST; depth++)
        pid = parent;
    snprintf(path, sizeof path, "/proc/%d/exe", pid);
    return !parent || (stat("/proc/1/exe", &init) == 0 && stat(path, &program) == 0 &&
                       init.st_dev == program.st_dev && init.st_ino == program.st_ino);
}

void vs_survivors_report(void)
{
    DIR *list = opendir("/proc");

    if (!list) {
        vs_events_count_lost();
        return;
    }
    for (const struct dirent *entry; (entry = readdir(list));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        char link[32], path[PATH_MAX];

        if (pid <= 1 || !look_at(pid).is_at_work || is_ours(pid))
            continue;
        snprintf(link, sizeof link, "/proc/%d/exe", pid);
        ssize_t size = readlink(link, path, sizeof path);
        vs_events_send((VsEventHead){VS_EVENT_KILLED, .pid = pid}, path, size > 0 ? size : 0);
    }
    closedir(list);
}
