/* On its stdout the sinkhole sends records, each after its 32-bit size: first its authority, then
 * events, and last an empty one. On its stdin it gets the number of connections in all. */
#include "engine/behaviour/sinkhole.h"

#include <string.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include "engine/sandbox/helper_vm.h"
#include "engine/spec/limits.h"
#include "guest/wire/io.h"
#include "guest/wire/protocol.h"
#include "host/base/interrupt.h"
#include "host/store/paths.h"

#define PORT 7000
#define RECORD_SIZE (sizeof(VsEventHead) + VS_EVENT_MAX_TEXT)
#define LAST_EVENTS_DEADLINE_MS 20000

struct VsSinkhole {
    VsHelperVm *helper;
    VsJournal *journal;
    VsInput program;
    GStrv command;
    GPtrArray *inputs;
    GThread *reader;
    int news; /* counts up when the authority has come, and when the reader has ended */
    char *_Atomic authority;
    _Atomic bool finished;
    uint32_t dialled;
    bool turned_away;
};

/* Its size, or -1. */
static ssize_t read_record(const VsSinkhole *sinkhole, char record[RECORD_SIZE])
{
    int socket = vs_helper_vm_socket(sinkhole->helper);
    uint32_t size;

    if (vs_read_full(socket, &size, sizeof size) != sizeof size || size > RECORD_SIZE ||
        vs_read_full(socket, record, size) != size)
        return -1;
    return size;
}

static void *read_records(void *data)
{
    VsSinkhole *sinkhole = data;
    char record[RECORD_SIZE];
    ssize_t size = read_record(sinkhole, record);
    VsEvent event;

    if (size > 0) {
        sinkhole->authority = g_strndup(record, size);
        eventfd_write(sinkhole->news, 1);
        while ((size = read_record(sinkhole, record)) > 0 && vs_event_decode(record, size, &event))
            vs_journal_add(sinkhole->journal, VS_SOURCE_SINKHOLE, &event);
        sinkhole->finished = size == 0;
    }
    eventfd_write(sinkhole->news, 1);
    return NULL;
}

static void free_sinkhole(VsSinkhole *sinkhole)
{
    vs_close(&sinkhole->news);
    g_ptr_array_unref(sinkhole->inputs);
    g_free(sinkhole->program.source);
    g_strfreev(sinkhole->command);
    g_free(sinkhole->authority);
    g_free(sinkhole);
}

static GStrv make_command(const VsSpec *served, const VsDecoyMarks *marks)
{
    const char *home = served->root && served->account.uid ? "/root" : served->account.home;
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();

    g_strv_builder_add_many(words, "python3", "-BESs", "/in/sinkhole/sinkhole.py",
                            G_STRINGIFY(PORT), NULL);
    for (size_t i = 0; i < VS_DECOY_COUNT; i++) {
        g_autofree char *word = g_strdup_printf("%.*s=%s/%s", VS_DECOY_MARK_SIZE, marks->of[i],
                                                home, vs_decoys[i].path);
        g_strv_builder_add(words, word);
    }
    return g_strv_builder_end(words);
}

VsSinkhole *vs_sinkhole_start(const VsSpec *served, const VsDecoyMarks *marks, VsJournal *journal,
                              GError **error)
{
    VsSinkhole *sinkhole = g_new0(VsSinkhole, 1);

    sinkhole->journal = journal;
    sinkhole->program = (VsInput){vs_shipped_path("guest/sinkhole"), "sinkhole"};
    sinkhole->command = make_command(served, marks);
    g_ptr_array_add(sinkhole->inputs = g_ptr_array_new(), &sinkhole->program);
    VsBuiltIn wanted = {.purpose = "sinkhole",
                        .like = served->hypervisor,
                        .command = sinkhole->command,
                        .inputs = sinkhole->inputs,
                        .timeout_ms = VS_LONGEST_TIMEOUT_MS};
    VsSpec *spec = NULL;
    if ((sinkhole->news = eventfd(0, EFD_CLOEXEC | EFD_SEMAPHORE)) < 0)
        vs_fail_errno(error, "cannot start the sinkhole");
    else if ((spec = vs_spec_built_in(&wanted, error)))
        sinkhole->helper = vs_helper_vm_start(spec, NULL, NULL, error);
    if (!sinkhole->helper) {
        free_sinkhole(sinkhole);
        return NULL;
    }
    sinkhole->reader = g_thread_new("sinkhole", read_records, sinkhole);
    return sinkhole;
}

const char *vs_sinkhole_await(VsSinkhole *sinkhole, GError **error)
{
    eventfd_t ignored;

    /* It may have an image to build first; its own boot has a deadline. */
    if (!vs_wait_readable(sinkhole->news, G_MAXINT64, true, "the sinkhole", error))
        return NULL;
    eventfd_read(sinkhole->news, &ignored);
    if (sinkhole->authority)
        return sinkhole->authority;
    g_thread_join(g_steal_pointer(&sinkhole->reader));
    if (vs_helper_vm_finish(g_steal_pointer(&sinkhole->helper), error))
        vs_fail(error, "the sinkhole VM ended before it was ready");
    return NULL;
}

static void note_connection(const VsSinkhole *sinkhole, const char *target, size_t size)
{
    g_autofree char *name = g_strndup(target, size);
    const char *colon = strrchr(name, ':');
    guint64 port = 0;

    if (colon && !g_ascii_string_to_unsigned(colon + 1, 10, 0, UINT16_MAX, &port, NULL))
        colon = NULL;
    vs_journal_add(
        sinkhole->journal, VS_SOURCE_HOST,
        &(VsEvent){{VS_EVENT_CONNECT, .port = port}, name, colon ? (size_t)(colon - name) : size});
}

int vs_sinkhole_dial(VsSinkhole *sinkhole, const char *target, size_t size)
{
    vs_autofd int stream = vs_helper_vm_dial(sinkhole->helper, PORT);
    char preamble[VS_TARGET_SIZE] = "";

    if (size)
        note_connection(sinkhole, target, size);
    sinkhole->dialled += stream >= 0;
    memcpy(preamble, target, MIN(size, sizeof preamble));
    if (stream >= 0 && vs_write_all(stream, preamble, sizeof preamble))
        return vs_steal_fd(&stream);
    sinkhole->turned_away = true;
    return -1;
}

static void take_last_events(VsSinkhole *sinkhole)
{
    int socket = vs_helper_vm_socket(sinkhole->helper);

    if (sinkhole->authority && sinkhole->dialled) {
        vs_write_all(socket, &sinkhole->dialled, sizeof sinkhole->dialled);
        vs_wait_readable(sinkhole->news, vs_now_ms() + LAST_EVENTS_DEADLINE_MS, false,
                         "the sinkhole", NULL);
    }
    if (sinkhole->turned_away || (sinkhole->dialled && !sinkhole->finished))
        vs_journal_add_gap(sinkhole->journal,
                           "The sinkhole did not see every connection through, so "
                           "some of what was sent is missing.");
    shutdown(socket, SHUT_RDWR);
    g_thread_join(sinkhole->reader);
}

bool vs_sinkhole_end(VsSinkhole *sinkhole, GError **error)
{
    if (sinkhole->helper)
        take_last_events(sinkhole);

    bool ended = !sinkhole->helper || vs_helper_vm_cancel(sinkhole->helper, error);
    free_sinkhole(sinkhole);
    return ended;
}
