/* This is the host's end of the command's own link, so every byte that it reads is a guest's. */
#include "engine/sandbox/exec.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>

#include "engine/sandbox/live.h"
#include "engine/sandbox/record.h"
#include "engine/session/briefing.h"
#include "engine/session/host_streams.h"
#include "guest/wire/io.h"
#include "host/base/escape.h"
#include "host/base/interrupt.h"
#include "host/terminal/keyboard.h"
#include "host/terminal/raw.h"

/* The guest keeps the time, but one that is silent for this much longer is not waited for. */
#define LATE_GUEST_MS (VS_COMMAND_GRACE_MS + 20000)

typedef struct {
    const VsExecRequest *request;
    VsExecEnding *ending; /* its status is -1 until the command has ended */
    VsLink *link;
    VsKeyboard keyboard; /* with a terminal */
    char *failure;
    int64_t deadline;
} Exec;

static bool has_keyboard(const VsExecRequest *request)
{
    return request->terminal && !request->orders;
}

static bool on_frame(const VsFrame *frame, void *data)
{
    Exec *exec = data;
    VsExitPayload payload;

    if (frame->type == VS_FRAME_FAILED && !exec->failure) {
        g_autofree char *text = g_strndup((const char *)frame->payload, MIN(frame->size, 256));
        exec->failure = vs_escape_name(text);
    }
    if (frame->type == VS_FRAME_STARTED && frame->size == sizeof exec->ending->pid) {
        memcpy(&exec->ending->pid, frame->payload, frame->size);
        return true;
    }
    if (frame->type == VS_FRAME_LAUNCHED && exec->request->detach) {
        *exec->ending = (VsExecEnding){.pid = exec->ending->pid, .detached = true};
        return true;
    }
    if (frame->type != VS_FRAME_EXITED || frame->size != sizeof payload)
        return false;
    memcpy(&payload, frame->payload, sizeof payload);
    *exec->ending =
        (VsExecEnding){.status = (int)(payload.status & 0xff),
                       .pid = exec->ending->pid,
                       .timed_out = payload.flags & VS_EXIT_LATE && exec->request->timeout_ms,
                       .signalled = payload.flags & VS_EXIT_SIGNALLED,
                       .out_of_memory = payload.flags & VS_EXIT_OUT_OF_MEMORY,
                       .disk_full = payload.flags & VS_EXIT_DISK_FULL,
                       .foreign_abi = payload.flags & VS_EXIT_FOREIGN_ABI};
    return true;
}

static void send_size(const Exec *exec)
{
    VsTerminalSize size = exec->request->orders ? exec->request->stdio.size : vs_terminal_size();

    vs_link_send(exec->link, VS_FRAME_TERMINAL, 0, &size, sizeof size);
}

static void pass_signal(Exec *exec)
{
    vs_interrupt_acknowledge();
    if (exec->request->terminal || !vs_interrupt_check_again(NULL))
        exec->ending->status = 128 + vs_interrupt_signal();
    vs_link_send(exec->link, VS_FRAME_STOP, 0, &(uint32_t){vs_interrupt_signal()},
                 sizeof(uint32_t));
}

static void leave(Exec *exec)
{
    if (exec->ending->status < 0)
        *exec->ending = (VsExecEnding){.status = 128 + SIGHUP, .left = true};
}

static void take_order(Exec *exec)
{
    VsTerminalSize size;

    if (vs_read_full(exec->request->orders, &size, sizeof size) == sizeof size)
        vs_link_send(exec->link, VS_FRAME_TERMINAL, 0, &size, sizeof size);
    else
        leave(exec);
}

static bool poll_once(Exec *exec)
{
    enum {
        INTERRUPT,
        ORDERS,
        RESIZE,
        KEYBOARD,
        WATCHED = KEYBOARD + VS_KEYBOARD_WATCHED
    };
    struct pollfd watched[WATCHED] = {
        [INTERRUPT] = {.fd = vs_interrupt_fd(), .events = POLLIN},
        [ORDERS] = {.fd = exec->request->orders ?: -1, .events = POLLIN},
        [RESIZE] = {.fd = vs_terminal_resize_fd(), .events = POLLIN}};
    bool has_terminal = has_keyboard(exec->request);
    int timeout = has_terminal ? vs_keyboard_watch(&exec->keyboard, watched + KEYBOARD) : -1;

    if (exec->request->timeout_ms && timeout < 0)
        timeout = 1000;
    if (!vs_link_poll(exec->link, watched, has_terminal ? WATCHED : RESIZE, timeout))
        return false;
    if (watched[INTERRUPT].revents)
        pass_signal(exec);
    if (watched[ORDERS].revents)
        take_order(exec);
    if (watched[RESIZE].revents)
        send_size(exec);
    if (has_terminal)
        vs_keyboard_serve(&exec->keyboard, watched + KEYBOARD);
    if (exec->keyboard.has_left)
        leave(exec);
    if (exec->request->timeout_ms && exec->ending->status < 0 && vs_now_ms() > exec->deadline)
        *exec->ending =
            (VsExecEnding){.status = 128 + SIGKILL, .timed_out = true, .unconfirmed = true};
    return true;
}

static bool converse(Exec *exec, GError **error)
{
    const VsExecRequest *request = exec->request;
    VsStartPayload start = {.flags = (request->root ? VS_START_AS_ROOT : 0) |
                                     (request->any_shell ? VS_START_ANY_SHELL : 0) |
                                     (request->detach ? VS_START_DETACHED : 0) |
                                     VS_START_TELLS_PID};

    if (request->user)
        vs_link_send(exec->link, VS_FRAME_USER, 0, request->user, strlen(request->user));
    if (request->folder)
        vs_link_send(exec->link, VS_FRAME_FOLDER, 0, request->folder, strlen(request->folder));
    if (request->timeout_ms)
        vs_link_send(exec->link, VS_FRAME_TIMEOUT, 0, &request->timeout_ms,
                     sizeof request->timeout_ms);
    exec->deadline = vs_now_ms() + request->timeout_ms + LATE_GUEST_MS;
    vs_send_words(exec->link, VS_FRAME_ARGUMENT, request->command);
    vs_send_words(exec->link, VS_FRAME_VARIABLE, request->env);
    if (request->terminal)
        send_size(exec);
    vs_link_send(exec->link, VS_FRAME_START, 0, &start, sizeof start);
    while (exec->ending->status < 0 && poll_once(exec))
        continue;
    if (exec->failure)
        return vs_fail(error, "the guest's init says: %s", exec->failure);
    return exec->ending->status >= 0 ||
           vs_fail(error, "the command was cut off: %s",
                   vs_link_fault(exec->link) ?: "its sandbox has stopped, or is suspended");
}

static bool run_with(Exec *exec, const VsStdio *stdio, int tier, GError **error)
{
    VsHostStreams streams = {0};
    bool ignored = false;
    bool ok = vs_host_streams_open(&streams, exec->link, stdio, tier, NULL, exec->request->terminal,
                                   error) &&
              converse(exec, error);
    int64_t deadline = exec->ending->left || exec->ending->timed_out
                           ? vs_now_ms() + VS_HURRIED_DRAIN_MS
                           : G_MAXINT64;

    return vs_host_streams_drain(&streams, exec->link, deadline, &ignored, ok ? error : NULL) && ok;
}

static bool run_with_keyboard(Exec *exec, int tier, GError **error)
{
    VsStdio stdio = exec->request->stdio;
    int keys[2];

    if (pipe2(keys, O_CLOEXEC) != 0)
        return vs_fail_errno(error, "cannot create a pipe");
    exec->keyboard = vs_keyboard_open(stdio.in, keys[1]);
    stdio.in = keys[0];

    bool ok = run_with(exec, &stdio, tier, error);
    vs_keyboard_close(&exec->keyboard);
    close(keys[0]);
    return ok;
}

static bool check(const VsRunInfo *run, const VsExecRequest *request, GError **error)
{
    for (char *const *entry = request->env; entry && *entry; entry++)
        if (!strchr(*entry, '=') || **entry == '=')
            return vs_refuse(
                error, "--env \"%s\" has no name or no value\n  write --env NAME=VALUE", *entry);
    if (run->screened)
        return vs_refuse(error, "run %s is screened, so no output may come out of it", run->id);
    if (run->tier >= 2 &&
        (request->user || request->folder || request->timeout_ms || request->detach))
        return vs_refuse(error,
                         "--cwd, --user, --timeout and --detach are for tier 0 and 1, and run %s "
                         "is tier %d\n  leave them out",
                         run->id, run->tier);
    if (request->user && (request->root || !*request->user))
        return vs_refuse(error, "%s\n  write --user NAME or --user UID:GID",
                         request->root ? "--root and --user both say whom to run as"
                                       : "--user is empty");
    if (request->detach && request->terminal)
        return vs_refuse(
            error, "nobody could use the terminal of a detached command\n  leave out -t or -d");
    return true;
}

bool vs_exec(const char *run_folder, const VsExecRequest *request, VsExecEnding *ending,
             GError **error)
{
    g_autoptr(VsRunInfo) run = vs_run_info(run_folder);
    const VsControl dial = {.kind = VS_CONTROL_DIAL, .dial.service = VS_DIAL_COMMAND};
    vs_autofd int socket = check(run, request, error) ? vs_live_send(run_folder, &dial, error) : -1;
    Exec exec = {.request = request, .ending = ending};

    *ending = (VsExecEnding){.status = -1};
    if (socket < 0)
        return false;
    if (!(exec.link = vs_link_new(socket, on_frame, &exec)))
        return vs_fail_errno(error, "cannot use the run's socket");

    bool ok = has_keyboard(request) ? run_with_keyboard(&exec, run->tier, error)
                                    : run_with(&exec, &request->stdio, run->tier, error);
    vs_link_free(exec.link);
    g_free(exec.failure);
    return ok;
}
