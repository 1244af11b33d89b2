#include "guest/init/decoys.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/fanotify.h>
#include <sys/random.h>
#include <sys/stat.h>

#include "guest/init/account.h"
#include "guest/init/events.h"
#include "guest/init/failure.h"
#include "guest/wire/io.h"

#define PATH_SIZE (VS_ACCOUNT_PATH_SIZE + 64)

/* Each "#" becomes a random character. There is no .npmrc or .netrc: npm, pip and curl read those
 * as a matter of course. */
static struct {
    const char *folder, *name, *text;
    char path[PATH_SIZE];
    ino_t inode;
} decoys[] = {
    {".aws", "credentials",
     "[default]\naws_access_key_id = AKIA################\n"
     "aws_secret_access_key = ########################################\n"},
    {".ssh", "id_ed25519",
     "-----BEGIN OPENSSH PRIVATE KEY-----\n"
     "################################################################\n"
     "-----END OPENSSH PRIVATE KEY-----\n"},
    {".ssh", "id_rsa",
     "-----BEGIN RSA PRIVATE KEY-----\n"
     "################################################################\n"
     "-----END RSA PRIVATE KEY-----\n"},
    {".kube", "config",
     "apiVersion: v1\nkind: Config\nusers:\n- name: admin\n  user:\n"
     "    token: ################################\n"},
    {".docker", "config.json",
     "{\"auths\": {\"registry.example.com\": {\"auth\": \"########################\"}}}\n"},
    {NULL, ".git-credentials",
     "https://builder:################################@git.example.com\n"},
};
#define DECOY_COUNT (sizeof decoys / sizeof *decoys)

static bool fill(int fd, const char *pattern)
{
    static const char alphabet[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567";
    unsigned char text[256];
    size_t size = strlen(pattern);

    if (getrandom(text, size, 0) != (ssize_t)size)
        return false;
    for (size_t i = 0; i < size; i++)
        text[i] = pattern[i] == '#' ? alphabet[text[i] % (sizeof alphabet - 1)] : pattern[i];
    return vs_write_all(fd, text, size);
}

static bool plant(int watch, size_t index, const char *home, uid_t owner)
{
    const char *subfolder = decoys[index].folder;
    char folder[VS_ACCOUNT_PATH_SIZE + 32], *path = decoys[index].path;
    struct stat status;

    snprintf(folder, sizeof folder, "%s%s%s", home, subfolder ? "/" : "", subfolder ?: "");
    snprintf(path, PATH_SIZE, "%s/%s", folder, decoys[index].name);
    if (subfolder && mkdir(folder, 0700) == 0 && chown(folder, owner, owner) != 0)
        return vs_cannot("create", folder);

    vs_autofd int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (fd < 0 || !fill(fd, decoys[index].text) || fchown(fd, owner, owner) != 0 ||
        fstat(fd, &status) != 0 || fanotify_mark(watch, FAN_MARK_ADD, FAN_OPEN, fd, NULL) != 0)
        return vs_cannot("plant", path);
    decoys[index].inode = status.st_ino;
    return true;
}

int vs_decoys_plant(const VsCommand *command)
{
    vs_autofd int watch = fanotify_init(FAN_CLOEXEC | FAN_NONBLOCK, O_RDONLY | O_CLOEXEC);
    const VsAccountPayload *user = vs_account(command->as_root);

    if (watch < 0)
        return vs_cannot("watch", "the decoys"), -1;
    for (size_t i = 0; i < DECOY_COUNT; i++)
        if (!plant(watch, i, user->home, user->uid))
            return -1;
    return vs_steal_fd(&watch);
}

/* By its inode, as the workload may have renamed it or come through a link. */
static const char *identify(int fd)
{
    struct stat status;

    for (size_t i = fstat(fd, &status) == 0 ? 0 : DECOY_COUNT; i < DECOY_COUNT; i++)
        if (decoys[i].inode == status.st_ino)
            return decoys[i].path;
    return NULL;
}

void vs_decoys_drain(int watch)
{
    struct fanotify_event_metadata opening;

    while (read(watch, &opening, sizeof opening) == sizeof opening) {
        vs_autofd int fd = opening.fd;
        const char *path = identify(fd);

        if (path)
            vs_events_send_text((VsEventHead){VS_EVENT_DECOY, .pid = opening.pid}, path);
        else
            vs_events_count_lost();
    }
}
