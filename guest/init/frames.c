/* The frames that the host sends, each in its phase. */
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>

#include "guest/init/account.h"
#include "guest/init/dial.h"
#include "guest/init/exit_causes.h"
#include "guest/init/failure.h"
#include "guest/init/forwarder.h"
#include "guest/init/given_files.h"
#include "guest/init/init.h"
#include "guest/init/machine.h"
#include "guest/init/prelude.h"
#include "guest/init/processors.h"
#include "guest/init/rest.h"
#include "guest/init/system.h"
#include "guest/init/trace.h"
#include "guest/init/volumes.h"
#include "guest/init/workload.h"
#include "guest/wire/io.h"
#include "guest/wire/link.h"
#include "guest/wire/outbox_writer.h"

void vs_report_failure(VsInit *init)
{
    vs_link_send(init->link, VS_FRAME_FAILED, 0, vs_failure(), strlen(vs_failure()));
    init->phase = FINISHED;
}

void vs_open_out(VsInit *init)
{
    if ((init->out = open("/out", O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
        vs_cannot("open", "/out");
}

/* A restored guest is sent the table again, and has mounted its root already. A failure is kept,
 * and reported at PING. */
static bool take_volumes(VsInit *init, const VsFrame *frame)
{
    if (init->phase > WAITING || !vs_volumes_take(frame))
        return false;
    if (init->phase == WAITING)
        return init->recovers == vs_volumes_have(VS_VOLUME_UNSAVED);
    init->phase = WAITING;
    init->recovers = vs_volumes_have(VS_VOLUME_UNSAVED);
    if (init->recovers) {
        init->outbox = vs_machine_mount_unsaved();
    } else {
        init->outbox = vs_machine_mount();
        init->causes = vs_exit_causes_open();
        vs_open_machine_id();
        vs_forwarder_open(true);
        vs_start_processors();
    }
    vs_open_out(init);
    return true;
}

/* A failure is kept, and reported at START. */
static bool add_listener(const VsInit *init, const VsFrame *frame)
{
    uint16_t port;

    if ((init->phase != WAITING && init->phase != RESUMING) ||
        (frame->type == VS_FRAME_PORT && frame->size != sizeof port))
        return false;
    if (!vs_forwarder_open(init->in_vm))
        return true;
    if (frame->type == VS_FRAME_PORT) {
        memcpy(&port, frame->payload, sizeof port);
        vs_forwarder_add_port(port);
    } else {
        vs_forwarder_add_local(frame->payload, frame->size);
    }
    return true;
}

/* Goes through the motions of a run, and leaves no trace of it. That fills the page cache before a
 * state is saved, and an emulator's cache of translated code before a standby VM is paused. */
static void rehearse(VsInit *init)
{
    static _Alignas(4096) char zeroes[4096];
    VsCommand nothing = {{(char *[]){"true", NULL}, 1}, .switch_user = true};
    VsStartPayload same = {time(NULL)};
    vs_autofd int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
    VsStreams streams;

    vs_machine_personalise(&same);
    vs_renew_machine_id();
    if (vs_workload_start(&nothing, &streams) < 0)
        return;
    poll(&(struct pollfd){streams.ours[STDOUT_FILENO], POLLIN}, 1, -1);
    wait(NULL);
    kill(-1, SIGKILL);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        close(streams.ours[fd]);
    vs_exit_flags(&init->causes, true, 0, init->out);
    vs_outbox_pack(init->out, nowhere, vs_outbox_capacity(0));
    vs_pwrite_all(init->outbox, zeroes, sizeof zeroes, 0);
}

static bool add_step(VsInit *init, const VsFrame *frame)
{
    VsCommand *command = &init->command;
    char **argv = command->arguments.items;
    VsStepPayload head = {0};

    command->arguments = (VsWords){0};
    if (frame->size >= sizeof head)
        memcpy(&head, frame->payload, sizeof head);
    if (head.kind == VS_STEP_ENGINE) {
        command->engine = argv;
        init->engine_folder =
            strndup((const char *)frame->payload + sizeof head, frame->size - sizeof head);
        return argv && init->engine_folder;
    }
    if (head.kind == VS_STEP_ROOT)
        return (command->root_setup = argv);
    if (head.kind != VS_STEP_PREPARE)
        return vs_prelude_add(frame, argv);
    command->preparation = argv;
    return argv;
}

static bool set_clock(const VsInit *init, const VsFrame *frame)
{
    int64_t microseconds;

    if (frame->size != sizeof microseconds)
        return false;
    memcpy(&microseconds, frame->payload, sizeof microseconds);
    if (init->in_vm)
        clock_settime(CLOCK_REALTIME,
                      &(struct timespec){microseconds / 1000000, microseconds % 1000000 * 1000});
    return true;
}

void vs_stop_workload(VsInit *init, int signal, uint32_t grace_ms)
{
    if (init->phase != RUNNING)
        return;
    vs_trace_interrupt();
    kill(-1, signal);
    /* An interactive shell heeds nothing else. */
    if (init->streams.terminal >= 0)
        kill(init->workload, SIGHUP);
    init->kill_at = vs_now_ms() + grace_ms;
}

static bool take_stop(VsInit *init, const VsFrame *frame)
{
    struct {
        uint32_t signal, grace_ms;
    } stop;

    if (frame->size != sizeof stop)
        return false;
    memcpy(&stop, frame->payload, sizeof stop);
    vs_stop_workload(init, (int)stop.signal, stop.grace_ms);
    return true;
}

static bool take_frame(VsInit *init, const VsFrame *frame)
{
    uint32_t number;

    switch (frame->type) {
    case VS_FRAME_VOLUMES:
        return take_volumes(init, frame);
    case VS_FRAME_PING:
        if (frame->size != sizeof number || init->phase != WAITING)
            return false;
        memcpy(&number, frame->payload, sizeof number);
        for (; number && init->in_vm && !init->recovers && !vs_failure(); number--)
            rehearse(init);
        number = VS_PROTOCOL_VERSION;
        if (vs_failure())
            vs_report_failure(init);
        else
            vs_link_send(init->link, VS_FRAME_READY, 0, &number, sizeof number);
        return true;
    case VS_FRAME_STEP:
        return add_step(init, frame);
    case VS_FRAME_FILE:
        return vs_given_files_add(frame);
    case VS_FRAME_KEEP:
        return vs_words_add(&init->kept, frame->payload, frame->size);
    case VS_FRAME_ACCOUNT:
    case VS_FRAME_IMAGE_VARIABLE:
        return vs_account_take(frame);
    case VS_FRAME_CLOCK:
        return set_clock(init, frame);
    case VS_FRAME_AUTHORITIES:
        return vs_queue_append(&init->authorities, frame->payload, frame->size);
    case VS_FRAME_PORT:
    case VS_FRAME_LOCAL_TARGET:
        return add_listener(init, frame);
    case VS_FRAME_DIAL:
        return vs_dial(init->link, frame, init->phase == RUNNING ? &init->command : NULL);
    case VS_FRAME_START:
        return vs_take_start(init, frame);
    case VS_FRAME_STOP:
        return take_stop(init, frame);
    default:
        return vs_command_take(&init->command, &init->streams, frame);
    }
}

/* Init has no console, so ending the link would tell the host nothing. */
bool vs_on_frame(const VsFrame *frame, void *data)
{
    VsInit *init = data;

    if (vs_rest_take(frame) || take_frame(init, frame))
        return true;
    errno = EPROTO;
    vs_cannot("accept the frame", vs_frame_name(frame->type));
    vs_report_failure(init);
    return true;
}
