#include "engine/session/host_streams.h"

#include <fcntl.h>

#include "engine/session/stdin_copy.h"
#include "guest/wire/io.h"
#include "host/base/interrupt.h"
#include "host/store/runs.h"

static int open_input(const VsStdio *stdio)
{
    if (stdio->kind == VS_STDIO_SOCKET)
        return fcntl(stdio->socket, F_DUPFD_CLOEXEC, 0);
    if (stdio->kind == VS_STDIO_CONSOLE)
        return fcntl(vs_console_key_reader(stdio->console), F_DUPFD_CLOEXEC, 0);

    pid_t foreground = stdio->has_input ? tcgetpgrp(stdio->in) : 0;
    /* A job in the background cannot read its terminal. */
    return !stdio->has_input || (foreground > 0 && foreground != getpgrp())
               ? open("/dev/null", O_RDONLY | O_CLOEXEC)
               : fcntl(stdio->in, F_DUPFD_CLOEXEC, 0);
}

static VsRelayRoute route_output(const VsStdio *stdio, bool is_out, int tier,
                                 const char *log_folder, VsTerminalFilter *filter)
{
    const char *name = is_out ? "stdout" : "stderr";
    int fd = is_out ? stdio->out : stdio->err;

    filter->trust = stdio->kind == VS_STDIO_CONSOLE ? vs_terminal_trust(tier) : VS_TERMINAL_PLAIN;
    switch (stdio->kind) {
    case VS_STDIO_STREAMS:
        return (VsRelayRoute){fd, log_folder, name, tier >= 2, isatty(fd) ? filter : NULL};
    case VS_STDIO_NONE:
        return (VsRelayRoute){-1, log_folder, name, tier >= 2};
    case VS_STDIO_CONSOLE:
        return is_out
                   ? (VsRelayRoute){-1, log_folder, name, false, filter, .console = stdio->console}
                   : (VsRelayRoute){-1};
    case VS_STDIO_SOCKET:
        return is_out ? (VsRelayRoute){stdio->socket} : (VsRelayRoute){-1, log_folder, name, true};
    default:
        if (!is_out && stdio->quarantine)
            return (VsRelayRoute){-1, stdio->quarantine, name, true};
        return (VsRelayRoute){-1};
    }
}

bool vs_host_streams_open(VsHostStreams *streams, VsLink *link, const VsStdio *stdio, int tier,
                          const char *log_folder, VsTerminalFilter *terminal, GError **error)
{
    int input = open_input(stdio);

    if (stdio->quarantine && stdio->has_input) {
        g_autofree char *copy = g_build_filename(stdio->quarantine, VS_QUARANTINE_STDIN, NULL);
        if (input < 0 || (input = vs_stdin_copy_start(input, copy)) < 0)
            return vs_fail_errno(error, "cannot keep a copy of stdin");
    }
    vs_link_open_stream(link, VS_STREAM_STDIN, input, -1, VS_STDIO_WINDOW);
    for (int i = 0; i < 2; i++) {
        VsTerminalFilter filter = {0};
        VsRelayRoute route = route_output(stdio, i == 0, tier, log_folder, &filter);
        int sink;

        if (terminal)
            route = i ? (VsRelayRoute){-1} : (VsRelayRoute){stdio->out, .filter = terminal, true};
        if (!(streams->relays[i] = vs_relay_start(&route, &sink, error)))
            return false;
        vs_link_open_stream(link, VS_STREAM_STDOUT + i, -1, sink, VS_STDIO_WINDOW);
    }
    return true;
}

static void wait_for_relay(VsLink *link, const VsRelay *relay, int64_t deadline)
{
    struct pollfd watched[] = {{vs_relay_done_fd(relay), POLLIN}, {vs_interrupt_fd(), POLLIN}};

    do {
        if (vs_interrupt_signal())
            deadline = MIN(deadline, vs_now_ms() + VS_HURRIED_DRAIN_MS);
        vs_interrupt_acknowledge();
    } while (vs_now_ms() < deadline && vs_link_poll(link, watched, 2, 100) && !watched[0].revents);
}

bool vs_host_streams_drain(VsHostStreams *streams, VsLink *link, int64_t deadline,
                           bool *logs_dropped, GError **error)
{
    int cause = 0;

    vs_link_hang_up(link);
    for (size_t i = 0; i < G_N_ELEMENTS(streams->relays) && streams->relays[i]; i++) {
        wait_for_relay(link, streams->relays[i], deadline);
        VsRelayEnd end = vs_relay_finish(g_steal_pointer(&streams->relays[i]));
        *logs_dropped |= end.log_dropped;
        if (end.write_errno && end.write_errno != EPIPE && end.write_errno != ECONNRESET)
            cause = end.write_errno;
    }
    return !cause || vs_error(error, VS_ERROR_FAILED, cause, "cannot write the workload's output");
}
