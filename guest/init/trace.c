#include "guest/init/trace.h"

#include <signal.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "guest/init/decoys.h"
#include "guest/init/drops.h"
#include "guest/init/events.h"
#include "guest/init/failure.h"
#include "guest/init/names.h"
#include "guest/init/process_watch.h"
#include "guest/init/search_watch.h"
#include "guest/init/survivors.h"
#include "guest/init/syscall_table.h"
#include "guest/init/syscall_watch.h"
#include "guest/wire/io.h"

#define LISTENER_FD 9

enum {
    PROCESSES,
    DECOYS,
    LOOKUPS,
    SEARCHES,
    DROPS,
    CALLS
};

static int sources[VS_TRACE_WATCHED] = {-1, -1, -1, -1, -1, -1};
/* A call waits one poll of the link, so that the host has its event even if it ends the guest. */
static struct seccomp_notif_resp held;
static int held_at = -1;
/* Until the first traced call, which comes when the preparation is over. */
static bool preparing;

bool vs_trace_open(const VsCommand *command, const VsStartPayload *start)
{
    bool has_sinkhole = start->flags & VS_START_HAS_SINKHOLE;

    return vs_syscall_watch_open() &&
           (sources[DECOYS] = vs_decoys_plant(command, &start->marks)) >= 0 &&
           (sources[SEARCHES] = vs_search_watch_open()) >= 0 &&
           (sources[PROCESSES] = vs_process_watch_open()) >= 0 &&
           (has_sinkhole ? (sources[DROPS] = vs_drops_open())
                         : (sources[LOOKUPS] = vs_names_listen())) >= 0 &&
           ((sources[CALLS] = epoll_create1(EPOLL_CLOEXEC)) >= 0 || vs_cannot("trace", "calls"));
}

/* Init takes the listener while the child is stopped. */
bool vs_trace_submit(void)
{
    vs_autofd int listener = vs_call_filter_install();
    vs_autofd int handed = dup2(listener, LISTENER_FD);

    return handed >= 0 && raise(SIGSTOP) == 0;
}

bool vs_trace_adopt(pid_t child, bool prepares)
{
    vs_autofd int process = (int)syscall(SYS_pidfd_open, child, 0);
    int listener = waitpid(child, NULL, WUNTRACED) == child
                       ? (int)syscall(SYS_pidfd_getfd, process, LISTENER_FD, 0)
                       : -1;
    bool adopted = epoll_ctl(sources[CALLS], EPOLL_CTL_ADD, listener,
                             &(struct epoll_event){EPOLLIN, {.fd = listener}}) == 0 ||
                   vs_cannot("trace", "the workload");

    if (prepares) {
        preparing = true;
        vs_events_send_text((VsEventHead){.kind = VS_EVENT_START, .pid = child, .number = 1}, "");
    } else {
        vs_drops_begin();
    }
    kill(child, adopted ? SIGCONT : SIGKILL);
    return adopted;
}

void vs_trace_watch(struct pollfd watched[VS_TRACE_WATCHED])
{
    for (int i = 0; i < VS_TRACE_WATCHED; i++)
        watched[i] = (struct pollfd){sources[i], POLLIN};
}

bool vs_trace_holds_call(void)
{
    return held_at >= 0;
}

static void drain_processes(void)
{
    if (preparing)
        vs_process_watch_discard(sources[PROCESSES]);
    else
        vs_process_watch_drain(sources[PROCESSES]);
}

static void end_preparation(void)
{
    drain_processes();
    vs_decoys_drain(sources[DECOYS], false);
    vs_search_watch_flush(sources[SEARCHES], false);
    vs_drops_begin();
    preparing = false;
}

static void take_call(void)
{
    struct seccomp_notif notice = {0};
    struct epoll_event ready;

    if (epoll_wait(sources[CALLS], &ready, 1, 0) != 1)
        return;
    if (!(ready.events & EPOLLIN)) {
        epoll_ctl(sources[CALLS], EPOLL_CTL_DEL, ready.data.fd, NULL);
        close(ready.data.fd);
    } else if (ioctl(ready.data.fd, SECCOMP_IOCTL_NOTIF_RECV, &notice) == 0) {
        if (preparing)
            end_preparation();
        /* The caller may have begun, or closed a file, since the poll. */
        drain_processes();
        vs_drops_drain();
        vs_syscall_report(&notice);
        held = (struct seccomp_notif_resp){notice.id, .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE};
        held_at = ready.data.fd;
    }
}

void vs_trace_serve(const struct pollfd watched[VS_TRACE_WATCHED])
{
    if (held_at >= 0)
        ioctl(vs_steal_fd(&held_at), SECCOMP_IOCTL_NOTIF_SEND, &held);
    if (watched[PROCESSES].revents)
        drain_processes();
    if (watched[DECOYS].revents)
        vs_decoys_drain(sources[DECOYS], !preparing);
    if (watched[SEARCHES].revents)
        vs_search_watch_drain(sources[SEARCHES], !preparing);
    if (watched[DROPS].revents)
        vs_drops_drain();
    if (watched[LOOKUPS].revents)
        vs_names_answer(sources[LOOKUPS]);
    if (watched[CALLS].revents)
        take_call();
}

void vs_trace_interrupt(void)
{
    static bool told;

    if (sources[PROCESSES] >= 0 && !told)
        vs_survivors_report();
    told = true;
}

void vs_trace_end(void)
{
    if (sources[PROCESSES] < 0)
        return;
    vs_decoys_drain(sources[DECOYS], !preparing);
    vs_search_watch_flush(sources[SEARCHES], !preparing);
    drain_processes();
    vs_events_end();
    /* It lasts until the outbox is packed. */
    sources[DROPS] = -1;
    for (int i = 0; i < VS_TRACE_WATCHED; i++)
        vs_close(&sources[i]);
}
