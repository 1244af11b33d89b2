/* What init does at the start frame: a new workload, a resumed one, or a recovery. */
#include <string.h>

#include "guest/init/account.h"
#include "guest/init/events.h"
#include "guest/init/failure.h"
#include "guest/init/forwarder.h"
#include "guest/init/freeze.h"
#include "guest/init/init.h"
#include "guest/init/intercept.h"
#include "guest/init/kept.h"
#include "guest/init/layer.h"
#include "guest/init/machine.h"
#include "guest/init/memory_guard.h"
#include "guest/init/modules.h"
#include "guest/init/prelude.h"
#include "guest/init/rest.h"
#include "guest/init/system.h"
#include "guest/init/trace.h"
#include "guest/init/trust.h"
#include "guest/init/workload.h"
#include "guest/init/workspace.h"
#include "guest/wire/io.h"
#include "guest/wire/link.h"

static bool prepare_network(VsInit *init, uint32_t flags)
{
    VsWords *defaults = &init->command.defaults;

    if (!(flags & VS_START_HAS_EGRESS))
        vs_forwarder_close();
    else if (vs_failure() || !vs_forwarder_open(init->in_vm) ||
             (init->command.engine && !vs_forwarder_serve_containers()) ||
             !vs_forwarder_advertise(defaults))
        return false;
    return (!(flags & VS_START_HAS_SINKHOLE) || vs_intercept_open()) &&
           (!init->authorities.size || vs_trust(&init->authorities, defaults));
}

/* A sandbox that lives for hours may well be killed, and its volumes are then all that is left. */
static void start_flusher(void)
{
    if (fork() != 0)
        return;
    close_range(STDERR_FILENO + 1, ~0U, 0);
    for (;; sleep(1))
        sync();
}

/* Before kept state is attached, which takes the place of the engine's folder if it has one. */
static bool prepare_system(const VsInit *init)
{
    bool has_root = init->command.engine || init->flags & (VS_START_AS_ROOT | VS_START_SUDO);

    if (!init->in_vm)
        vs_open_machine_id();
    vs_renew_machine_id();
    if (init->flags & VS_START_SUDO && !vs_allow_sudo())
        return false;
    if (init->command.engine && !vs_machine_mount_storage(init->engine_folder))
        return false;
    /* Each module is one more place where a sample might become root, and so silence its trace. */
    return has_root || !(init->flags & VS_START_TRACED) || vs_modules_stop_loading();
}

static void start(VsInit *init, const VsStartPayload *payload)
{
    VsCommand *command = &init->command;
    uint32_t flags = init->flags;

    command->as_root = flags & VS_START_AS_ROOT;
    command->any_shell = flags & VS_START_ANY_SHELL;
    command->switch_user = init->in_vm;
    command->traced = flags & VS_START_TRACED;
    command->tells_launch = flags & VS_START_LONG_LIVED;
    if (init->in_vm && flags & VS_START_LONG_LIVED)
        start_flusher();
    if ((init->in_vm && !vs_machine_personalise(payload)) || !vs_account_prepare(flags) ||
        !prepare_system(init) || !vs_workspace_attach(init->in_vm, flags) ||
        !vs_kept_attach(&init->kept, vs_account(command->as_root)->uid) ||
        !vs_account_place_workspace() || !prepare_network(init, flags) ||
        (command->traced && !vs_trace_open(command, payload)) ||
        (flags & VS_START_PACKS_LAYER && !vs_layer_begin()) ||
        (init->workload = vs_workload_start(command, &init->streams)) < 0) {
        vs_report_failure(init);
        return;
    }
    vs_streams_join(&init->streams, init->link);
    vs_link_send(init->link, VS_FRAME_STARTED, 0, NULL, 0);
    if (command->traced)
        vs_events_begin(init->link, vs_account(command->as_root)->home);
    init->phase = RUNNING;
    init->guard_at = vs_now_ms() + VS_MEMORY_GUARD_MS;
}

/* The new host briefs us again, so what the last one said is dropped. */
void vs_begin_resuming(VsInit *init)
{
    vs_streams_take_back(&init->streams, init->link);
    init->command.arguments = init->command.variables = (VsWords){0};
    init->command.size = (VsTerminalSize){0};
    vs_queue_clear(&init->trusted);
    init->trusted = init->authorities;
    init->authorities = (VsQueue){0};
    init->phase = RESUMING;
    vs_link_send(init->link, VS_FRAME_READY, 0, &(uint32_t){VS_PROTOCOL_VERSION}, sizeof(uint32_t));
}

static bool resume_network(VsInit *init, uint32_t flags)
{
    const VsQueue *now = &init->authorities, *before = &init->trusted;

    if (!(flags & VS_START_HAS_EGRESS))
        vs_forwarder_close();
    if (!now->size || (now->size == before->size &&
                       memcmp(vs_queue_front(now), vs_queue_front(before), now->size) == 0))
        return true;
    return vs_trust(now, &init->command.defaults);
}

/* The one before runs on, as any program in the background does. */
static bool replace_command(VsInit *init, uint32_t flags)
{
    vs_streams_abandon(&init->streams);
    vs_close(&init->command.launch);
    vs_prelude_clear();
    init->command.any_shell = flags & VS_START_ANY_SHELL;
    init->command.tells_launch = flags & VS_START_LONG_LIVED;
    return (init->workload = vs_workload_start(&init->command, &init->streams)) >= 0;
}

static void resume(VsInit *init, const VsStartPayload *payload)
{
    bool ready = vs_machine_refresh(payload) && resume_network(init, payload->flags);

    if (ready)
        vs_thaw();
    if (!ready || (init->command.arguments.count && !replace_command(init, payload->flags))) {
        vs_report_failure(init);
        return;
    }
    init->flags |= payload->flags & VS_START_KEEPS_DISK;
    vs_streams_join(&init->streams, init->link);
    vs_link_send(init->link, VS_FRAME_STARTED, 0, NULL, 0);
    if (init->command.launch < 0)
        vs_link_send(init->link, VS_FRAME_LAUNCHED, 0, NULL, 0);
    init->phase = RUNNING;
}

/* To the host this is a command that says nothing and succeeds at once. */
static void start_recovery(VsInit *init)
{
    bool has_input = init->flags & VS_START_HAS_INPUT;

    if ((has_input && !vs_machine_mount_input()) || !vs_workspace_attach(true, init->flags) ||
        !vs_streams_open(&init->streams, (VsTerminalSize){0})) {
        vs_report_failure(init);
        return;
    }
    vs_streams_close_theirs(&init->streams);
    vs_streams_join(&init->streams, init->link);
    vs_link_send(init->link, VS_FRAME_STARTED, 0, NULL, 0);
    vs_link_send(init->link, VS_FRAME_EXITED, 0, &(VsExitPayload){0}, sizeof(VsExitPayload));
    init->phase = DRAINING;
}

bool vs_take_start(VsInit *init, const VsFrame *frame)
{
    bool has_command = init->command.arguments.count;
    VsStartPayload payload;

    if (frame->size != sizeof payload)
        return false;
    memcpy(&payload, frame->payload, sizeof payload);
    if (init->phase == RESUMING) {
        resume(init, &payload);
        return true;
    }
    if (init->phase != WAITING || has_command == init->recovers)
        return false;
    init->flags = payload.flags;
    if (init->flags & VS_START_SLOW_CHANNEL)
        vs_link_narrow(init->link);
    if (init->recovers)
        start_recovery(init);
    else
        start(init, &payload);
    return true;
}
