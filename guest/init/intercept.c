#include "guest/init/intercept.h"

#include <arpa/inet.h>
#include <arpa/nameser.h>
#include <linux/rtnetlink.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>

#include "guest/init/events.h"
#include "guest/init/failure.h"
#include "guest/init/local_route.h"
#include "guest/init/names.h"
#include "guest/init/steering.h"
#include "guest/wire/io.h"

#define MOST_QUERIES 64

/* As DNS is sent over TCP. */
typedef struct {
    uint16_t size;
    uint8_t bytes[NS_PACKETSZ];
} Message;

static int ready = -1, listener = -1, resolver = -1;
static struct {
    int stream; /* 0 when the slot is free */
    struct sockaddr_in client;
} queries[MOST_QUERIES];
static uint32_t next_stream = VS_STREAM_FIRST_CONNECTION;

static bool wait_on(int fd)
{
    return epoll_ctl(ready, EPOLL_CTL_ADD, fd, &(struct epoll_event){EPOLLIN, {.fd = fd}}) == 0;
}

bool vs_intercept_open(void)
{
    ready = epoll_create1(EPOLL_CLOEXEC);
    listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    return ((resolver = vs_names_listen()) >= 0 && listen(listener, SOMAXCONN) == 0 &&
            vs_route_here(INADDR_ANY, 0, RT_TABLE_MAIN) && vs_steer_all_to(listener) &&
            wait_on(listener) && wait_on(resolver)) ||
           vs_cannot("set up", "the sinkhole's network");
}

int vs_intercept_descriptor(const VsLink *link)
{
    return vs_link_watch_listener(link, VS_POOL_OUTBOUND, ready);
}

bool vs_intercept_has_clients(void)
{
    return poll(&(struct pollfd){listener, POLLIN}, 1, 0) > 0;
}

/* Takes `stream`. */
static void open_to(VsLink *link, int stream, const char *target)
{
    if (vs_link_open_connection(link, next_stream, stream))
        vs_link_send(link, VS_FRAME_OPEN, next_stream++, target, strlen(target));
}

static void pass_connection(VsLink *link)
{
    vs_autofd int client = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    struct sockaddr_in dialled = {0};
    char target[VS_TARGET_SIZE];

    if (getsockname(client, (struct sockaddr *)&dialled, &(socklen_t){sizeof dialled}) != 0)
        return;
    snprintf(target, sizeof target, "%s:%u",
             vs_names_find(ntohl(dialled.sin_addr.s_addr)) ?: inet_ntoa(dialled.sin_addr),
             ntohs(dialled.sin_port));
    open_to(link, vs_steal_fd(&client), target);
}

/* Beyond the limit a query is dropped, and its client asks again. */
static void pass_query(VsLink *link)
{
    struct sockaddr_in client;
    Message query;
    int ends[2], slot = 0;
    ssize_t size = recvfrom(resolver, query.bytes, sizeof query.bytes, 0,
                            (struct sockaddr *)&client, &(socklen_t){sizeof client});

    while (slot < MOST_QUERIES && queries[slot].stream)
        slot++;
    if (slot == MOST_QUERIES)
        vs_events_count_lost();
    if (size <= 0 || slot == MOST_QUERIES ||
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends) != 0)
        return;
    query.size = htons(size);
    vs_write_all(ends[0], &query, sizeof query.size + size);
    shutdown(ends[0], SHUT_WR);
    wait_on(ends[0]);
    queries[slot].stream = ends[0];
    queries[slot].client = client;
    open_to(link, ends[1], "");
}

static void pass_answer(int slot)
{
    Message answer;
    ssize_t size = read(queries[slot].stream, &answer, sizeof answer) - (ssize_t)sizeof answer.size;

    if (size >= NS_HFIXEDSZ) {
        vs_names_learn(answer.bytes, size);
        sendto(resolver, answer.bytes, size, 0, (struct sockaddr *)&queries[slot].client,
               sizeof queries[slot].client);
    }
    close(queries[slot].stream);
    queries[slot].stream = 0;
}

void vs_intercept_serve(VsLink *link)
{
    struct epoll_event event;

    if (!vs_link_admit(link, VS_POOL_OUTBOUND) || epoll_wait(ready, &event, 1, 0) != 1)
        return;
    if (event.data.fd == listener)
        pass_connection(link);
    if (event.data.fd == resolver)
        pass_query(link);
    for (int slot = 0; slot < MOST_QUERIES; slot++)
        if (queries[slot].stream == event.data.fd)
            pass_answer(slot);
}
