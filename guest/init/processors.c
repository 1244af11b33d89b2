#include "guest/init/processors.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <stdio.h>
#include <sys/socket.h>

#include "guest/init/failure.h"
#include "guest/wire/io.h"

/* A failure only means that the workload cannot use this protocol either. */
static void talk_to_self(const void *loopback, socklen_t size, int type)
{
    int family = ((const struct sockaddr *)loopback)->sa_family;
    vs_autofd int server = socket(family, type | SOCK_CLOEXEC, 0);
    vs_autofd int client = socket(family, type | SOCK_CLOEXEC, 0);
    struct sockaddr_storage bound;

    if (bind(server, loopback, size) != 0 || (type == SOCK_STREAM && listen(server, 1) != 0) ||
        getsockname(server, (struct sockaddr *)&bound, &size) != 0 ||
        connect(client, (struct sockaddr *)&bound, size) != 0)
        return;
    send(client, "", 1, MSG_NOSIGNAL);
    /* So that nothing stays in TIME-WAIT. */
    setsockopt(client, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1},
               sizeof(struct linger));
}

/* At a protocol's first use the kernel draws its hash keys, and then has a worker patch out the
 * code that drew them, just as the other processor comes to translate that. */
static void patch_network_code(void)
{
    struct sockaddr_in v4 = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    struct sockaddr_in6 v6 = {AF_INET6, .sin6_addr = IN6ADDR_LOOPBACK_INIT};
    vs_autofd int refresh = open("/proc/sys/vm/stat_refresh", O_WRONLY | O_CLOEXEC);

    for (const int *type = (int[]){SOCK_STREAM, SOCK_DGRAM, 0}; *type; type++) {
        talk_to_self(&v4, sizeof v4, *type);
        talk_to_self(&v6, sizeof v6, *type);
    }
    /* This waits for a job of its own, which is behind those in the same queue. */
    vs_write_all(refresh, "1", 1);
}

static bool runs_on_one_processor(void)
{
    vs_autofd int online = open("/sys/devices/system/cpu/online", O_RDONLY | O_CLOEXEC);
    char list[sizeof "0\n"];

    return read(online, list, sizeof list) == sizeof list - 1;
}

bool vs_start_processors(void)
{
    if (runs_on_one_processor())
        patch_network_code();
    for (unsigned number = 1;; number++) {
        char path[64];

        snprintf(path, sizeof path, "/sys/devices/system/cpu/cpu%u/online", number);
        vs_autofd int fd = open(path, O_WRONLY | O_CLOEXEC);
        if (fd < 0 && errno == ENOENT)
            return true;
        if (fd < 0 || !vs_write_all(fd, "1", 1))
            return vs_cannot("set", path);
    }
}
