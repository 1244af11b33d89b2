#include "guest/init/decoys.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/fanotify.h>
#include <sys/stat.h>

#include "guest/init/account.h"
#include "guest/init/events.h"
#include "guest/init/failure.h"
#include "guest/wire/io.h"

#define PATH_SIZE (VS_ACCOUNT_PATH_SIZE + 96)

static struct {
    char path[PATH_SIZE];
    ino_t inode;
} planted[VS_DECOY_COUNT];

static bool fill(int fd, const char *pattern, const char mark[VS_DECOY_MARK_SIZE])
{
    char text[512], noise[256];
    size_t size = 0;

    if (!vs_decoy_draw(noise, sizeof noise))
        return false;
    for (size_t i = 0; pattern[i]; i++)
        if (pattern[i] == '%') {
            memcpy(text + size, mark, VS_DECOY_MARK_SIZE);
            size += VS_DECOY_MARK_SIZE;
        } else {
            text[size++] = (char)(pattern[i] == '#' ? noise[i] : pattern[i]);
        }
    return vs_write_all(fd, text, size);
}

static bool make_folders(char *path, size_t home_size, uid_t owner)
{
    for (char *slash = path + home_size; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        if (mkdir(path, 0700) == 0 && chown(path, owner, owner) != 0)
            return vs_cannot("create", path);
        *slash = '/';
    }
    return true;
}

static bool plant(int watch, size_t index, const VsAccountPayload *user, const VsDecoyMarks *marks)
{
    const char *home = user->home;
    uid_t owner = user->uid;
    char *path = planted[index].path;
    struct stat status;

    snprintf(path, PATH_SIZE, "%s/%s", home, vs_decoys[index].path);
    if (!make_folders(path, strlen(home), owner))
        return false;

    vs_autofd int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    /* An image may need its own, such as an .npmrc. */
    if (fd < 0 && errno == EEXIST)
        return true;
    if (fd < 0 || !fill(fd, vs_decoys[index].text, marks->of[index]) ||
        fchown(fd, owner, owner) != 0 || fstat(fd, &status) != 0 ||
        fanotify_mark(watch, FAN_MARK_ADD, FAN_OPEN, fd, NULL) != 0)
        return vs_cannot("plant", path);
    planted[index].inode = status.st_ino;
    return true;
}

int vs_decoys_plant(const VsCommand *command, const VsDecoyMarks *marks)
{
    vs_autofd int watch = fanotify_init(FAN_CLOEXEC | FAN_NONBLOCK, O_RDONLY | O_CLOEXEC);
    const VsAccountPayload *user = vs_account(command->as_root);

    if (watch < 0)
        return vs_cannot("watch", "the decoys"), -1;
    for (size_t i = 0; i < VS_DECOY_COUNT; i++)
        if (!plant(watch, i, user, marks))
            return -1;
    return vs_steal_fd(&watch);
}

/* By its inode, as the workload may have renamed it or come through a link. */
static const char *identify(int fd)
{
    struct stat status;

    for (size_t i = fstat(fd, &status) == 0 ? 0 : VS_DECOY_COUNT; i < VS_DECOY_COUNT; i++)
        if (planted[i].inode == status.st_ino)
            return planted[i].path;
    return NULL;
}

void vs_decoys_drain(int watch, bool tells)
{
    struct fanotify_event_metadata opening;

    while (read(watch, &opening, sizeof opening) == sizeof opening) {
        vs_autofd int fd = opening.fd;
        const char *path = identify(fd);

        if (!tells)
            continue;
        if (path)
            vs_events_send_text((VsEventHead){VS_EVENT_DECOY, .pid = opening.pid}, path);
        else
            vs_events_count_lost();
    }
}
