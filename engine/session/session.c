#include "engine/session/session.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "engine/session/briefing.h"
#include "engine/session/connections.h"
#include "engine/session/host_streams.h"
#include "engine/session/inbound.h"
#include "guest/wire/io.h"
#include "guest/wire/link.h"
#include "host/base/context.h"
#include "host/base/escape.h"
#include "host/base/interrupt.h"

/* The second takes the paths that full caches lead to. */
#define REHEARSALS 2
#define LONGEST_POLL_MS 1000
#define STOP_DEADLINE_MS 20000
#define DELIVERY_POLL_MS 200
#define PACK_GRACE_MS 60000
#define SLOW_PACKING_MOST_MS 600000
/* No poll lasts over a second, so after a longer one the host has slept, or its clock was set. */
#define CLOCK_JUMP_US (2 * G_USEC_PER_SEC)
/* The most that a guest's pipe can hold when its writer dies. */
#define PIPE_REMAINDER (1024 * 1024)
#define MOST_QUEUED_FILE_BYTES ((size_t)1 << 20)
/* A guest may have all its memory to write back. */
#define QUIESCE_DEADLINE_MS 300000
#define REOPEN_DEADLINE_MS 90000
#define IDLE_TERMINAL_MS 60000

typedef enum {
    BOOTING,
    READY,
    STARTING,
    RUNNING,
    PACKING,
    PACKED,
    FAILED,
} Phase;

#define ANY_SIZE (-1)

/* The frames that a guest may send, besides those of open streams. */
static const struct {
    Phase phase;
    VsFrameType type;
    int size;
    Phase next;
} legal_frames[] = {
    {BOOTING, VS_FRAME_READY, sizeof(uint32_t), READY},
    {BOOTING, VS_FRAME_FAILED, ANY_SIZE, FAILED},
    {STARTING, VS_FRAME_STARTED, 0, RUNNING},
    {STARTING, VS_FRAME_FAILED, ANY_SIZE, FAILED},
    {RUNNING, VS_FRAME_LAUNCHED, 0, RUNNING},
    {RUNNING, VS_FRAME_QUIET, sizeof(uint32_t), RUNNING},
    {RUNNING, VS_FRAME_EXITED, sizeof(VsExitPayload), PACKING},
    {RUNNING, VS_FRAME_FAILED, ANY_SIZE, FAILED},
    {PACKING, VS_FRAME_PACKED, 0, PACKED},
    {PACKING, VS_FRAME_FAILED, ANY_SIZE, FAILED},
};

struct VsSession {
    VsInstance *instance;
    VsLink *link;
    Phase phase;
    char *guest_failure;
    VsEnding ending;
    VsHostStreams streams;
    VsWiring *wiring, unwired;
    VsInbound inbound;
    VsDelivery delivery;
    gint64 wall_clock; /* at the last poll */
    int64_t time_out_at, stopped_at, exited_at;
    int64_t poll_ms; /* the longest that one poll may wait */
    uint32_t grace_ms;
    uint32_t rests; /* how many times it was asked to be quiet */
    bool is_quiet;
};

static bool is_withheld(const VsSession *session)
{
    return session->wiring->stdio.kind == VS_STDIO_WITHHELD;
}

static bool note_exit(VsSession *session, const VsFrame *frame)
{
    VsExitPayload payload;

    memcpy(&payload, frame->payload, sizeof payload);
    if (payload.status > 255)
        return false;
    session->exited_at = vs_now_ms();
    session->ending.exited = true;
    /* The status of a run whose output is withheld would be one more byte of it. */
    session->ending.status = is_withheld(session) ? payload.status != 0 : payload.status;
    session->ending.out_of_memory = payload.flags & VS_EXIT_OUT_OF_MEMORY;
    session->ending.disk_full = payload.flags & VS_EXIT_DISK_FULL;
    session->ending.foreign_abi = payload.flags & VS_EXIT_FOREIGN_ABI && !is_withheld(session);
    /* So that the guest can finish however slow our reader is. */
    vs_link_widen(session->link, VS_STREAM_STDOUT, PIPE_REMAINDER + 1);
    vs_link_widen(session->link, VS_STREAM_STDERR, PIPE_REMAINDER + 1);
    return true;
}

static bool take_payload(VsSession *session, const VsFrame *frame)
{
    static const uint32_t version = VS_PROTOCOL_VERSION;

    if (frame->type == VS_FRAME_FAILED) {
        g_autofree char *text = g_strndup((const char *)frame->payload, MIN(frame->size, 256));
        session->guest_failure =
            vs_escape_name(is_withheld(session) ? "it failed (its words are withheld)" : text);
    }
    if (frame->type == VS_FRAME_LAUNCHED && session->wiring->launched)
        session->wiring->launched(session->wiring->owner);
    if (frame->type == VS_FRAME_QUIET) {
        session->is_quiet = memcmp(frame->payload, &session->rests, sizeof session->rests) == 0;
        return session->rests;
    }
    if (frame->type == VS_FRAME_READY)
        return memcmp(frame->payload, &version, sizeof version) == 0;
    return frame->type != VS_FRAME_EXITED || note_exit(session, frame);
}

static bool take_event(const VsWiring *wiring, const VsFrame *frame)
{
    VsEvent event;

    if (!wiring->observer.note || !vs_event_decode(frame->payload, frame->size, &event))
        return false;
    wiring->observer.note(&event, wiring->observer.data);
    return true;
}

static bool on_frame(const VsFrame *frame, void *data)
{
    VsSession *session = data;
    bool started = session->phase == RUNNING || session->phase == PACKING;

    if ((frame->type == VS_FRAME_OPEN || frame->type == VS_FRAME_WAITING ||
         frame->type == VS_FRAME_LOOKUP) &&
        started)
        return vs_connections_take(session->wiring, session->link, frame,
                                   session->delivery != VS_DELIVERY_OVER);
    if (frame->type == VS_FRAME_EVENT && started)
        return take_event(session->wiring, frame);
    for (size_t i = 0; i < G_N_ELEMENTS(legal_frames); i++) {
        if (legal_frames[i].phase != session->phase || legal_frames[i].type != frame->type)
            continue;
        if ((legal_frames[i].size != ANY_SIZE && (size_t)legal_frames[i].size != frame->size) ||
            !take_payload(session, frame))
            return false;
        session->phase = legal_frames[i].next;
        return true;
    }
    return false;
}

static bool explain_loss(VsSession *session, GError **error)
{
    static const char *const fates[] = {
        [VS_FATE_UNKNOWN] = "the guest closed its channel",
        [VS_FATE_POWERED_OFF] = "the guest powered off or rebooted",
        [VS_FATE_PANICKED] = "the guest's kernel panicked",
        [VS_FATE_KILLED] = "the sandbox was killed from outside, or crashed",
    };

    if (vs_link_fault(session->link))
        return vs_fail(error, "the guest broke the channel's protocol: %s",
                       vs_link_fault(session->link));
    VsFate ending = session->instance->backend->fate(session->instance);
    if (ending == VS_FATE_FAULTED)
        return vs_instance_explain_fault(session->instance, error);
    const char *fate = fates[ending];
    if (session->phase == BOOTING)
        return vs_fail(error, "%s while booting\n  give it more --memory, or run voidseal doctor",
                       fate);
    return vs_fail(error, "%s before its results were saved", fate);
}

/* Serves the link once, waiting until `deadline` at the latest. */
static bool poll_once(VsSession *session, int64_t deadline, GError **error)
{
    struct pollfd watched[1 + VS_INBOUND_WATCHED] = {{vs_interrupt_fd(), POLLIN}};
    bool takes_inbound = session->phase == RUNNING && !session->stopped_at;

    if (takes_inbound)
        vs_inbound_watch(&session->inbound, watched + 1);

    bool alive = vs_link_poll(session->link, watched, takes_inbound ? G_N_ELEMENTS(watched) : 1,
                              CLAMP(deadline - vs_now_ms(), 0, session->poll_ms));
    if (watched[0].revents)
        vs_interrupt_acknowledge();
    if (session->phase == RUNNING)
        vs_inbound_serve(&session->inbound, watched + 1);
    if (session->phase == FAILED)
        return vs_fail(error, "the guest's init says: %s", session->guest_failure);
    return alive || explain_loss(session, error);
}

static void send_volumes(VsLink *link, const VsMachine *machine)
{
    uint8_t roles[VS_MAX_VOLUMES];

    for (size_t i = 0; i < machine->volume_count; i++)
        roles[i] = machine->volumes[i].role;
    vs_link_send(link, VS_FRAME_VOLUMES, 0, roles, machine->volume_count);
}

static VsSession *begin(const VsSealed *sealed, GError **error)
{
    g_autoptr(VsSession) session = g_new0(VsSession, 1);

    session->wiring = &session->unwired;
    session->poll_ms = LONGEST_POLL_MS;
    session->instance = vs_sealed_instance(sealed);
    if (!(session->link = vs_link_new(session->instance->channel, on_frame, session))) {
        vs_fail_errno(error, "cannot use the channel");
        return NULL;
    }
    return g_steal_pointer(&session);
}

VsSession *vs_session_call(const VsSealed *sealed, bool rehearse, GError **error)
{
    g_autoptr(VsSession) session = begin(sealed, error);

    if (!session || !vs_instance_resume(session->instance, error))
        return NULL;
    send_volumes(session->link, session->instance->machine);
    vs_link_send(session->link, VS_FRAME_PING, 0, &(uint32_t){rehearse ? REHEARSALS : 0},
                 sizeof(uint32_t));
    return g_steal_pointer(&session);
}

bool vs_session_listen(VsSession *session, int64_t patience_ms, bool *answered, GError **error)
{
    int64_t deadline = vs_now_ms() + patience_ms;

    while (session->phase == BOOTING && vs_now_ms() < deadline)
        if (!vs_interrupt_check(error) || !poll_once(session, deadline, error))
            return false;
    *answered = session->phase != BOOTING;
    return true;
}

VsSession *vs_session_open(const VsSealed *sealed, int64_t deadline_ms, bool rehearse,
                           GError **error)
{
    /* A boot through firmware has a deadline of its own in here. */
    g_autoptr(VsSession) session = vs_session_call(sealed, rehearse, error);
    bool answered;

    if (!session || !vs_session_listen(session, deadline_ms, &answered, error))
        return NULL;
    if (!answered) {
        vs_fail(error, "the guest did not answer within %d s\n  run voidseal doctor",
                (int)(deadline_ms / 1000));
        return NULL;
    }
    return g_steal_pointer(&session);
}

VsSession *vs_session_reopen(const VsSealed *sealed, GError **error)
{
    g_autoptr(VsSession) session = begin(sealed, error);
    int64_t deadline = vs_now_ms() + REOPEN_DEADLINE_MS;

    /* Twice, since this paused guest is the last copy of its programs. */
    if (!session || (!vs_instance_resume(session->instance, NULL) &&
                     !vs_instance_resume(session->instance, error)))
        return NULL;
    vs_link_send(session->link, VS_FRAME_RESUME, 0, NULL, 0);
    /* No signal ends this: its saved memory is spent, and only a started guest can be stopped. */
    while (session->phase == BOOTING && vs_now_ms() < deadline)
        if (!poll_once(session, deadline, error))
            return NULL;
    if (session->phase != BOOTING)
        return g_steal_pointer(&session);
    vs_fail(error, "the restored guest did not answer");
    return NULL;
}

void vs_session_free(VsSession *session)
{
    if (!session)
        return;
    vs_link_free(session->link);
    g_free(session->guest_failure);
    g_free(session);
}

static bool await_sending(VsSession *session, int64_t deadline, GError **error)
{
    while (vs_link_has_backlog(session->link)) {
        if (vs_now_ms() >= deadline)
            return vs_fail(error, "the guest did not take its files in time\n  raise --timeout");
        if (!vs_interrupt_check(error) || !poll_once(session, deadline, error))
            return false;
    }
    return true;
}

static bool send_files(VsSession *session, const VsSpec *spec, GError **error)
{
    int64_t deadline = vs_now_ms() + spec->timeout_ms;
    size_t queued = 0, offset = 0;

    for (guint i = 0; spec->files && i < spec->files->len; i += !offset) {
        queued += vs_send_file_part(session->link, spec->files->pdata[i], &offset);
        if (queued < MOST_QUEUED_FILE_BYTES)
            continue;
        if (!await_sending(session, deadline, error))
            return false;
        queued = 0;
    }
    return true;
}

bool vs_session_start(VsSession *session, const VsSpec *spec, VsWiring *wiring,
                      const char *run_folder, GError **error)
{
    if (wiring)
        session->wiring = wiring;
    session->wiring->has_slow_channel = session->instance->backend->has_slow_channel;
    if (session->wiring->has_slow_channel)
        vs_link_narrow(session->link);
    if (!session->wiring->resumes && !send_files(session, spec, error))
        return false;
    vs_inbound_begin(&session->inbound, session->link, spec, session->wiring);
    if (!vs_host_streams_open(&session->streams, session->link, &session->wiring->stdio, spec->tier,
                              run_folder, NULL, error) ||
        !vs_brief(session->link, spec, session->wiring, error))
        return false;
    session->phase = STARTING;
    session->grace_ms = spec->stop_timeout_ms;
    session->time_out_at = vs_now_ms() + spec->timeout_ms;
    session->wall_clock = g_get_real_time();
    return true;
}

static void keep_time(VsSession *session)
{
    gint64 now = g_get_real_time();

    if (llabs(now - session->wall_clock) > CLOCK_JUMP_US)
        vs_link_send(session->link, VS_FRAME_CLOCK, 0, &now, sizeof now);
    session->wall_clock = now;
}

bool vs_session_quiesce(VsSession *session, GError **error)
{
    int64_t deadline = vs_now_ms() + QUIESCE_DEADLINE_MS;

    session->rests++;
    session->is_quiet = false;
    vs_link_send(session->link, VS_FRAME_QUIESCE, 0, &session->rests, sizeof session->rests);
    vs_link_fall_silent(session->link);
    while (!session->is_quiet) {
        if (!vs_interrupt_check(error))
            return false;
        if (vs_now_ms() >= deadline)
            return vs_fail(error, "the guest did not come to rest");
        if (!vs_link_listen(session->link, DELIVERY_POLL_MS) || session->phase != RUNNING)
            return vs_fail(error, "it has ended");
    }
    return true;
}

void vs_session_wake(VsSession *session)
{
    session->wall_clock = g_get_real_time();
    vs_link_send(session->link, VS_FRAME_CLOCK, 0, &session->wall_clock,
                 sizeof session->wall_clock);
}

/* The time that it takes is not the workload's. */
static bool save(VsSession *session, int asker, bool suspends, GError **error)
{
    const VsWiring *wiring = session->wiring;
    int64_t began = vs_now_ms();
    bool ok = wiring->save(wiring->owner, asker, suspends, &session->ending.suspended, error);

    session->time_out_at += asker >= 0 ? vs_now_ms() - began : 0;
    return ok;
}

/* A shell waits for its user whatever it shows. Another command is idle once it is silent. */
static bool is_idle_terminal(const VsSession *session)
{
    const VsSpec *spec = session->inbound.spec;

    return spec->terminal && (spec->any_shell ||
                              vs_link_idle_ms(session->link, VS_STREAM_STDOUT) >= IDLE_TERMINAL_MS);
}

static bool save_if_due(VsSession *session, GError **error)
{
    VsInbound *inbound = &session->inbound;
    int asker = inbound->saver;

    inbound->saver = 0;
    if (session->stopped_at || session->phase != RUNNING || inbound->reverter) {
        vs_close(&(int){asker ?: -1});
        return true;
    }
    if (asker)
        return save(session, asker, inbound->saver_suspends, error);
    if (vs_now_ms() < session->time_out_at || !session->wiring->can_be_saved ||
        !is_idle_terminal(session))
        return true;

    bool ok = save(session, -1, true, error);
    session->ending.timed_out = session->ending.suspended;
    return ok;
}

static void stop_workload(VsSession *session, uint32_t signal_number, bool *reason)
{
    if (session->stopped_at || session->ending.exited)
        return;
    *reason = true;
    session->stopped_at = vs_now_ms();
    uint32_t payload[] = {signal_number, session->grace_ms};
    vs_link_send(session->link, VS_FRAME_STOP, 0, payload, sizeof payload);
}

/* A guest is not late for the time that it spent paused. */
static bool allow_pauses(VsSession *session, GError **error)
{
    const VsWiring *wiring = session->wiring;
    VsPauses pauses = {.deadline = session->time_out_at, .next_ms = LONGEST_POLL_MS};

    if (wiring->pause_if_needed && !wiring->pause_if_needed(wiring->owner, &pauses, error))
        return false;

    int64_t paused_ms = pauses.suspended_ms + pauses.waited_ms;
    session->poll_ms = MIN(pauses.next_ms, LONGEST_POLL_MS);
    session->time_out_at += pauses.suspended_ms;
    session->stopped_at += session->stopped_at ? paused_ms : 0;
    session->exited_at += session->exited_at ? paused_ms : 0;
    return true;
}

/* The first signal stops the workload and saves its results; a later one gives up on them. */
static bool heed_host(VsSession *session, GError **error)
{
    if (!allow_pauses(session, error))
        return false;
    if (vs_interrupt_signal())
        stop_workload(session, vs_interrupt_signal(), &session->ending.interrupted);
    return vs_interrupt_check_again(error);
}

static bool wait_for_exit(VsSession *session, GError **error)
{
    while (session->phase < PACKING) {
        if (!heed_host(session, error) || !save_if_due(session, error))
            return false;
        if (session->ending.suspended)
            return true;
        keep_time(session);
        if (session->inbound.reverter)
            stop_workload(session, SIGTERM, &(bool){false});
        if (vs_now_ms() >= session->time_out_at) {
            stop_workload(session, SIGTERM, &session->ending.timed_out);
            vs_emit(VS_EMIT_TIMED_OUT, "");
        }

        int64_t deadline = session->stopped_at
                               ? session->stopped_at + session->grace_ms + STOP_DEADLINE_MS
                               : session->time_out_at;
        if (session->stopped_at && vs_now_ms() >= deadline)
            return vs_fail(error,
                           "the guest did not stop when told to, so its results were not saved");
        if (!poll_once(session, deadline, error))
            return false;
    }
    return true;
}

/* Packing earns time by what it has written, as the host sees it: at 64 KiB/s for a while, since
 * many small files are slow, and at 16 MiB/s. So a guest that only claims to be packing is cut off.
 */
static int64_t packing_allowance_ms(const VsSession *session, const char *outbox)
{
    struct stat status;
    int64_t kib = stat(outbox, &status) == 0 ? status.st_blocks / 2 : 0;
    int64_t elsewhere = vs_instance_volume_usage(session->instance, "outbox") / 1024;

    kib = MAX(kib, elsewhere);
    /* On a plain serial port, the last output alone can take minutes. */
    if (session->wiring->has_slow_channel)
        return 2 * SLOW_PACKING_MOST_MS + kib * 1000 / (16 * 1024);
    return PACK_GRACE_MS + MIN(kib * 1000 / 64, SLOW_PACKING_MOST_MS) + kib * 1000 / (16 * 1024);
}

/* What the command wrote to its connections gets until the time-out, unless it was stopped. */
static bool is_delivering(VsSession *session)
{
    bool is_hurried = session->stopped_at || vs_interrupt_signal();

    if (session->delivery != VS_DELIVERY_OVER)
        session->delivery =
            vs_connections_deliver(session->wiring, session->link, session->exited_at,
                                   is_hurried ? 0 : session->time_out_at);
    return session->delivery == VS_DELIVERY_BUSY;
}

static bool wait_for_outbox(VsSession *session, const char *outbox, GError **error)
{
    for (int64_t delivery_ms = 0; session->phase == PACKING;) {
        if (is_delivering(session))
            delivery_ms = vs_now_ms() - session->exited_at;

        int64_t spent = vs_now_ms() - session->exited_at - delivery_ms;
        if (spent > PACK_GRACE_MS && spent > packing_allowance_ms(session, outbox))
            return vs_fail(error, "the guest did not finish packing its results");
        if (!heed_host(session, error) || !poll_once(session, G_MAXINT64, error))
            return false;
    }
    /* The guest has sent all, but we may still hold some. Its results are safe whatever happens. */
    while (is_delivering(session))
        if (!vs_link_poll(session->link, NULL, 0, DELIVERY_POLL_MS)) {
            vs_connections_log(session->wiring, (VsNotice){.kind = VS_NOTICE_UNDELIVERED});
            break;
        }
    return true;
}

bool vs_session_wait(VsSession *session, const char *outbox, VsEnding *ending, GError **error)
{
    bool packed = wait_for_exit(session, error) &&
                  (session->ending.suspended || wait_for_outbox(session, outbox, error));

    vs_close(&(int){session->inbound.saver ?: -1});
    session->ending.reverter = session->inbound.reverter;
    session->ending.out_of_memory |= vs_instance_ran_out_of_memory(session->instance);
    *ending = session->ending;
    return packed;
}

void vs_session_hang_up(VsSession *session)
{
    vs_link_hang_up(session->link);
}

bool vs_session_drain(VsSession *session, bool *logs_dropped, GError **error)
{
    /* A time-out or a revert must go through, even if nobody reads the output. */
    bool hurried =
        session->ending.timed_out || session->ending.reverter || session->ending.suspended;

    return vs_host_streams_drain(&session->streams, session->link,
                                 hurried ? vs_now_ms() + VS_HURRIED_DRAIN_MS : G_MAXINT64,
                                 logs_dropped, error);
}
