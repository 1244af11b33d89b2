#include "engine/session/stdin_copy.h"

#include <fcntl.h>
#include <glib.h>
#include <poll.h>
#include <sys/socket.h>

#include "guest/wire/io.h"

typedef struct {
    int from, to;
    char *path;
} Copy;

static bool pass_on(int to, const char *block, ssize_t size)
{
    for (ssize_t sent; size; block += sent, size -= sent)
        if ((sent = TEMP_FAILURE_RETRY(send(to, block, size, MSG_NOSIGNAL))) <= 0)
            return false;
    return true;
}

/* Ends with the input, or when its reader hangs up. */
static void *run(void *data)
{
    g_autofree Copy *copy = data;
    g_autofree char *path = copy->path;
    vs_autofd int from = copy->from, to = copy->to;
    vs_autofd int file = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
    struct pollfd watched[] = {{from, POLLIN}, {to, 0}};
    char block[65536];

    while (TEMP_FAILURE_RETRY(poll(watched, 2, -1)) > 0 && !watched[1].revents) {
        ssize_t size = read(from, block, sizeof block);

        if (size < 0 && (errno == EAGAIN || errno == EINTR))
            continue;
        if (size > 0 && !vs_write_all(file, block, size))
            unlink(path);
        if (size <= 0 || !pass_on(to, block, size))
            break;
    }
    return NULL;
}

int vs_stdin_copy_start(int from, const char *path)
{
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
        vs_close(&from);
        return -1;
    }
    g_thread_unref(g_thread_new("stdin", run,
                                g_memdup2(&(Copy){from, ends[1], g_strdup(path)}, sizeof(Copy))));
    return ends[0];
}
