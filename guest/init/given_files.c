#include "guest/init/given_files.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "guest/init/kept.h"
#include "guest/wire/io.h"
#include "guest/wire/queue.h"

/* A kept copy gets this modification time, which any edit replaces: 2 January 1980, since zip takes
 * nothing older. */
#define UNEDITED 315619200

typedef struct {
    char *path; /* absolute, or under "~/" */
    mode_t mode;
    VsQueue content;
} File;

static File *files;
static size_t count;

bool vs_given_files_add(const VsFrame *frame)
{
    VsFilePayload head;

    if (frame->size < sizeof head)
        return false;
    memcpy(&head, frame->payload, sizeof head);

    const char *path = (const char *)frame->payload + sizeof head;
    size_t rest = frame->size - sizeof head;
    if (head.path_size > rest)
        return false;
    if (head.path_size) {
        File *larger = reallocarray(files, count + 1, sizeof *files);
        if (!larger)
            return false;
        files = larger;
        files[count] = (File){strndup(path, head.path_size), head.mode};
        if (!files[count].path)
            return false;
        count++;
    }
    rest -= head.path_size;
    return count &&
           (!rest || vs_queue_append(&files[count - 1].content, path + head.path_size, rest));
}

void vs_given_files_clear(void)
{
    count = 0;
}

static bool was_edited(const char *target)
{
    struct stat status;

    /* ENOTDIR: a file has been put where its folder was. */
    return lstat(target, &status) == 0 ? status.st_mtime != UNEDITED : errno == ENOTDIR;
}

static bool create(const File *file, const char *path)
{
    const char *bytes = file->content.size ? (const char *)vs_queue_front(&file->content) : "";

    if (S_ISLNK(file->mode)) {
        char text[PATH_MAX];

        snprintf(text, sizeof text, "%.*s", (int)file->content.size, bytes);
        return symlink(text, path) == 0;
    }
    vs_autofd int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, file->mode & 0777);
    return fd >= 0 && vs_write_all(fd, bytes, file->content.size);
}

/* Under another name first, so that half a copy is never taken for an edit. */
static bool replace(const File *file, char *target, bool kept)
{
    const struct timespec times[] = {{.tv_nsec = UTIME_OMIT}, {.tv_sec = UNEDITED}};
    char partial[PATH_MAX + 32];

    for (char *slash = target; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(target, 0755);
    }
    snprintf(partial, sizeof partial, "%.*s.voidseal-partial", (int)(basename(target) - target),
             target);
    unlink(partial);
    if (!create(file, partial))
        return false;
    if (kept && utimensat(AT_FDCWD, partial, times, AT_SYMLINK_NOFOLLOW) != 0)
        return false;
    return rename(partial, target) == 0;
}

bool vs_given_files_any(void)
{
    return count;
}

bool vs_given_files_write(const char *home)
{
    for (const File *file = files; file < files + count; file++) {
        bool at_home = *file->path == '~';
        char target[PATH_MAX];

        errno = ENAMETOOLONG;
        if (snprintf(target, sizeof target, "%s%s", at_home ? home : "", file->path + at_home) <
            PATH_MAX) {
            bool kept = vs_kept_holds(target);
            if ((kept && was_edited(target)) || replace(file, target, kept))
                continue;
        }
        dprintf(STDERR_FILENO,
                "voidseal: cannot write the %s file %s: %m, so the command was not run\n",
                at_home ? "pack's" : "build's", target);
        return false;
    }
    return true;
}

bool vs_given_files_in_home(const char *home, const char *path)
{
    size_t size = strlen(home);

    for (size_t i = 0; i < count && strncmp(path, home, size) == 0; i++)
        if (*files[i].path == '~' && strcmp(files[i].path + 1, path + size) == 0)
            return true;
    return false;
}
