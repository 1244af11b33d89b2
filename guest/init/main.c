/* Process 1 of a guest, in a VM or a container. It takes its command from the host, relays stdio
 * and connections, and packs /out when the command has ended. The host trusts nothing that it says.
 */
#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "guest/init/account.h"
#include "guest/init/exit_causes.h"
#include "guest/init/failure.h"
#include "guest/init/forwarder.h"
#include "guest/init/host_call.h"
#include "guest/init/init.h"
#include "guest/init/intercept.h"
#include "guest/init/layer.h"
#include "guest/init/machine.h"
#include "guest/init/memory_guard.h"
#include "guest/init/modules.h"
#include "guest/init/rest.h"
#include "guest/init/services.h"
#include "guest/init/trace.h"
#include "guest/init/volumes.h"
#include "guest/init/workload.h"
#include "guest/init/workspace.h"
#include "guest/wire/io.h"
#include "guest/wire/link.h"

/* How long the command then has to write its last results. */
#define FAILED_SERVICE_GRACE_MS 2000

static void announce_exit(VsInit *init, int status)
{
    VsExitPayload payload = {.status = vs_services_failed() ? 1 : vs_shell_status(status)};

    payload.flags =
        vs_exit_flags(init->in_vm ? &init->causes : NULL, init->in_vm, payload.status, init->out);
    vs_link_send(init->link, VS_FRAME_EXITED, 0, &payload, sizeof payload);
    init->failed = payload.status;
    init->phase = CLEARING;
    vs_trace_interrupt();
    kill(-1, SIGKILL);
    vs_link_finish_connections(init->link);
    vs_streams_release(&init->streams);
    vs_close(&init->command.launch);
}

static void reap(VsInit *init)
{
    int status;
    pid_t pid;

    while ((pid = waitpid(-1, &status, WNOHANG | __WALL)) > 0)
        if (pid == init->workload && init->phase == RUNNING)
            announce_exit(init, status);
    if (vs_services_failed() && !init->kill_at)
        vs_stop_workload(init, SIGTERM, FAILED_SERVICE_GRACE_MS);
    if (pid < 0 && init->phase == CLEARING) {
        vs_trace_end();
        init->phase = DRAINING;
    }
}

static bool fill_outbox(const VsInit *init, off_t capacity)
{
    if (!(init->flags & VS_START_PACKS_LAYER))
        return vs_workspace_pack(init->out, init->outbox, capacity);
    return init->failed || vs_layer_pack(init->outbox, vs_account(init->command.as_root)->home);
}

static void pack(VsInit *init)
{
    off_t capacity = lseek(init->outbox, 0, SEEK_END);

    /* The gate looks at a container's sockets once more. */
    if (!init->in_vm)
        vs_forwarder_close();
    if (capacity < 0 || lseek(init->outbox, 0, SEEK_SET) != 0 || !fill_outbox(init, capacity)) {
        vs_cannot("pack", init->flags & VS_START_PACKS_LAYER ? "the layer" : "/out");
        /* The scratch volume is now the only copy. */
        syncfs(init->out);
        vs_report_failure(init);
        return;
    }
    if (init->flags & VS_START_KEEPS_DISK || vs_volumes_have(VS_VOLUME_KEPT))
        sync();
    vs_link_send(init->link, VS_FRAME_PACKED, 0, NULL, 0);
    init->phase = FINISHED;
}

/* What init waits on besides the link. From LAUNCH on, only while the workload runs. */
enum {
    CHILDREN,
    INTERCEPT,
    FORWARDER,
    LAUNCH = FORWARDER + VS_FORWARDER_WATCHED,
    TRACE,
    WATCHED = TRACE + VS_TRACE_WATCHED,
};
_Static_assert(WATCHED <= VS_LINK_MAX_WATCHED, "the link must be able to wait on them all");

static void announce_launch(VsInit *init)
{
    char failed;

    if (read(init->command.launch, &failed, 1) == 0 && !vs_services_failed())
        vs_link_send(init->link, VS_FRAME_LAUNCHED, 0, NULL, 0);
    vs_close(&init->command.launch);
}

static bool poll_once(VsInit *init, struct pollfd watched[WATCHED])
{
    bool runs = init->phase == RUNNING;

    /* A command that has ended meanwhile is reaped once the new host can be told. */
    if (init->phase == RESUMING) {
        watched[CHILDREN].revents = 0;
        return vs_link_poll(init->link, NULL, 0, -1);
    }
    /* A command may connect, write and end before its connection is accepted. */
    if (!runs && init->phase != CLEARING && init->phase != DRAINING)
        return vs_link_poll(init->link, watched, 1, -1);

    watched[INTERCEPT] = (struct pollfd){vs_intercept_descriptor(init->link), POLLIN};
    vs_forwarder_watch(init->link, watched + FORWARDER);
    watched[LAUNCH] = (struct pollfd){init->command.launch, POLLIN};
    vs_trace_watch(watched + TRACE);

    int timeout_ms = vs_trace_holds_call() ? 0 : VS_MEMORY_GUARD_MS;
    if (!vs_link_poll(init->link, watched, runs ? WATCHED : LAUNCH, runs ? timeout_ms : -1))
        return false;
    if (watched[INTERCEPT].revents)
        vs_intercept_serve(init->link);
    vs_forwarder_serve(init->link, watched + FORWARDER);
    if (watched[LAUNCH].revents)
        announce_launch(init);
    if (runs)
        vs_trace_serve(watched + TRACE);
    return true;
}

/* The host limits how long connections may take. */
static bool has_output_left(const VsLink *link)
{
    if (vs_link_has_stream(link, VS_STREAM_STDOUT) || vs_link_has_stream(link, VS_STREAM_STDERR))
        return true;
    if (vs_link_has_backlog(link) || vs_link_has_sockets(link))
        return true;
    return vs_forwarder_has_clients() || vs_intercept_has_clients();
}

static void serve(VsInit *init)
{
    sigset_t child;

    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    sigprocmask(SIG_BLOCK, &child, NULL);
    int children = signalfd(-1, &child, SFD_CLOEXEC | SFD_NONBLOCK);
    struct pollfd watched[WATCHED] = {[CHILDREN] = {children, POLLIN}};

    while (poll_once(init, watched)) {
        struct signalfd_siginfo ignored;

        if (watched[CHILDREN].revents && read(children, &ignored, sizeof ignored) > 0)
            reap(init);
        if (init->in_vm && init->phase == RUNNING && vs_now_ms() >= init->guard_at) {
            vs_memory_guard_check();
            init->guard_at = vs_now_ms() + VS_MEMORY_GUARD_MS;
        }
        if (init->kill_at && vs_now_ms() >= init->kill_at) {
            kill(-1, SIGKILL);
            init->kill_at = 0;
        }
        if (init->phase == DRAINING && !has_output_left(init->link))
            pack(init);
        if (init->in_vm && init->phase == RUNNING && !init->kill_at && vs_rest_if_asked(init->link))
            vs_begin_resuming(init);
    }
}

int main(int argc, char **argv)
{
    VsInit init = {.in_vm = argc < 2 || strcmp(argv[1], "--container") != 0,
                   .streams.terminal = -1};
    int channel = VS_CONTAINER_CHANNEL_FD;

    if (getpid() != 1 && strcmp(argv[0], VS_MODPROBE) == 0)
        vs_modules_probe(argv);
    if (getpid() != 1)
        vs_host_call_run(argv);
    /* It signals every process that it can, so it must not run anywhere else. */
    if (getpid() != 1)
        return 125;
    signal(SIGPIPE, SIG_IGN);
    if (init.in_vm) {
        channel = vs_machine_open_channel();
    } else {
        init.phase = WAITING;
        init.outbox = VS_CONTAINER_OUTBOX_FD;
        vs_open_out(&init);
        vs_write_all(VS_CONTAINER_READY_FD, "", 1);
        close(VS_CONTAINER_READY_FD);
    }
    if (!(init.link = vs_link_new(channel, vs_on_frame, &init)))
        return 125;
    if (init.in_vm)
        vs_link_triple_bulk_window(init.link);
    serve(&init);
    return 125;
}
