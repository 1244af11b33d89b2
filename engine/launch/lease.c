#include "engine/launch/lease.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "guest/wire/io.h"
#include "host/base/interrupt.h"
#include "host/store/files.h"
#include "host/store/paths.h"

#define OFFER_SUFFIX ".offer"
#define GRANT_DEADLINE_MS 1000

typedef struct {
    pid_t pid;
    VsMemorySource memory;
    char folder[PATH_MAX];
} Grant;

char *vs_lease_pool(const VsLaunchConfig *config)
{
    g_autofree char *key = vs_launch_config_key(config);
    g_autofree char *relative = g_build_filename("standby", key, NULL);

    return vs_state_path(relative);
}

/* Reached through a descriptor, since a socket's own path is limited to 108 bytes. */
static int open_socket(const char *pool, const char *file, bool listening)
{
    vs_autofd int folder = open(pool, O_PATH | O_DIRECTORY | O_CLOEXEC);
    vs_autofd int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    struct sockaddr_un address = {AF_UNIX};

    g_snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/%s", folder, file);
    if (listening ? bind(fd, (struct sockaddr *)&address, sizeof address) != 0 || listen(fd, 0) != 0
                  : connect(fd, (struct sockaddr *)&address, sizeof address) != 0)
        return -1;
    return vs_steal_fd(&fd);
}

int vs_lease_offer(const char *pool, const char *name, GError **error)
{
    g_autofree char *file = g_strconcat(name, OFFER_SUFFIX, NULL);
    int offer = open_socket(pool, file, true);

    if (offer < 0)
        vs_fail_errno(error, "cannot listen in %s", pool);
    return offer;
}

void vs_lease_withdraw(const char *pool, const char *name, int *offer)
{
    g_autofree char *path = g_strconcat(pool, "/", name, OFFER_SUFFIX, NULL);

    unlink(path);
    vs_close(offer);
}

bool vs_lease_grant(int lease, VsGuest *guest, const char *folder)
{
    VsHandle handle;

    guest->config->backend->hand_over(guest->instance, &handle);
    vs_autofd int control = handle.control, channel = handle.channel;
    Grant grant = {handle.pid, guest->memory};
    g_strlcpy(grant.folder, folder, sizeof grant.folder);
    return vs_send_fds(lease, &grant, sizeof grant, (int[]){control, channel}, 2);
}

static bool move_volumes(const VsGuest *guest, const char *from)
{
    const char *paths[] = {guest->input, guest->scratch, guest->outbox};

    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++) {
        g_autofree char *name = g_path_get_basename(paths[i]);
        g_autofree char *source = g_build_filename(from, name, NULL);
        if (rename(source, paths[i]) != 0)
            return false;
    }
    return true;
}

static bool accept_grant(int lease, VsGuest *guest)
{
    Grant grant;
    int fds[2];

    if (!vs_wait_readable(lease, vs_now_ms() + GRANT_DEADLINE_MS, true, "a standby VM", NULL))
        return false;
    ssize_t size = vs_receive_fds(lease, &grant, sizeof grant, fds, 2);
    grant.folder[sizeof grant.folder - 1] = '\0';
    if (size != sizeof grant || !move_volumes(guest, grant.folder)) {
        vs_close(&fds[0]);
        vs_close(&fds[1]);
        return false;
    }
    if (vs_guest_adopt(guest, &(VsHandle){grant.pid, fds[0], fds[1]}, grant.memory, NULL))
        return true;
    vs_instance_destroy(&guest->instance, NULL);
    return false;
}

int vs_lease_take(VsGuest *guest)
{
    g_autofree char *pool = vs_lease_pool(guest->config);
    g_auto(GStrv) files = vs_list_folder(pool);

    for (char **file = files; *file; file++) {
        vs_autofd int lease =
            g_str_has_suffix(*file, OFFER_SUFFIX) ? open_socket(pool, *file, false) : -1;
        if (lease >= 0 && accept_grant(lease, guest))
            return vs_steal_fd(&lease);
    }
    return -1;
}
