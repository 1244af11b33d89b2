/* Descriptor and clock basics in plain libc, for both sides of the channel. */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>
#include <unistd.h>

/* Closes *fd unless it is negative, sets it to -1, and leaves errno alone. */
static inline void vs_close(int *fd)
{
    int saved = errno;

    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved;
}

#define vs_autofd __attribute__((cleanup(vs_close)))

static inline int vs_steal_fd(int *fd)
{
    int taken = *fd;

    *fd = -1;
    return taken;
}

/* These retry after a signal or a short transfer, and set errno when they fail. */
bool vs_write_all(int fd, const void *data, size_t size);
bool vs_pwrite_all(int fd, const void *data, size_t size, off_t offset);
/* Returns fewer than `size` bytes only at the end of the file; -1 on failure. */
ssize_t vs_read_full(int fd, void *data, size_t size);

bool vs_set_nonblocking(int fd);
/* Lets `fd`, if it is a socket, hold about `size` unsent bytes. A shallow one wakes its reader, and
 * then its writer, for every few pages. */
void vs_deepen_socket(int fd, int size);

/* After a fork: makes fds[N] descriptor N, unless it is -1, and closes all others. */
bool vs_arrange_fds(int *fds, int count);

#define VS_MAX_PASSED_FDS 4
/* One message, with descriptors, on a Unix socket. Unused slots of `fds` come back as -1. */
bool vs_send_fds(int socket, const void *data, size_t size, const int *fds, size_t count);
ssize_t vs_receive_fds(int socket, void *data, size_t size, int *fds, size_t count);

/* Milliseconds on the monotonic clock. */
int64_t vs_now_ms(void);
