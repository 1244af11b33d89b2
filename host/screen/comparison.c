#include "host/screen/comparison.h"

#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>

#include "guest/wire/io.h"
#include "host/base/escape.h"
#include "host/base/interrupt.h"
#include "host/cell/cell.h"
#include "host/screen/classify.h"
#include "host/store/paths.h"
#include "host/store/runs.h"

#define PROGRAM "voidseal-compare"
#define INNER_UID 1000
/* Its memory runs out long before; this is for a pattern that backtracks without end. */
#define PATIENCE_MS (30 * 60 * 1000)

struct VsComparison {
    char *folder;
    const json_t *terms;
    VsCell *cell;
    int socket;
    GError *failure; /* the first, which answers every later text */
};

VsComparison *vs_comparison_new(const char *folder, const json_t *terms)
{
    return g_memdup2(&(VsComparison){g_strdup(folder), terms, .socket = -1}, sizeof(VsComparison));
}

void vs_comparison_free(VsComparison *comparison)
{
    vs_cell_free(comparison->cell);
    vs_close(&comparison->socket);
    g_clear_error(&comparison->failure);
    g_free(comparison->folder);
    g_free(comparison);
}

static bool pass_copy(VsComparison *comparison, const char *name, int number, GError **error)
{
    g_autofree char *path = g_build_filename(comparison->folder, name, NULL);
    vs_autofd int fd = open(path, O_RDONLY | O_CLOEXEC);

    if (fd < 0)
        return vs_fail(error, "the run has no copy of its %s", name);
    vs_cell_pass_fd(comparison->cell, fd, number);
    return true;
}

static bool send_all(int socket, const void *data, size_t size)
{
    for (ssize_t sent; size; data = (const char *)data + sent, size -= sent)
        if ((sent = TEMP_FAILURE_RETRY(send(socket, data, size, MSG_NOSIGNAL))) <= 0)
            return false;
    return true;
}

static bool send_text(const VsComparison *comparison, const char *text, uint64_t size)
{
    return send_all(comparison->socket, &size, sizeof size) &&
           send_all(comparison->socket, text, size);
}

/* Results are saved after a first signal too, if that was meant for the workload. */
static bool await_reply(VsComparison *comparison, VsComparisonReply *reply, GError **error)
{
    if (!vs_wait_readable(comparison->socket, vs_now_ms() + PATIENCE_MS, !vs_interrupt_signal(),
                          PROGRAM, error))
        return false;
    /* Its last words could quote the input. */
    return vs_read_full(comparison->socket, reply, sizeof *reply) == sizeof *reply ||
           vs_fail(error,
                   PROGRAM " failed, as it does when the inputs need over half of the memory");
}

static bool start(VsComparison *comparison, GError **error)
{
    g_autofree char *program = vs_helper_path(PROGRAM);
    g_autofree char *terms = json_dumps(comparison->terms, JSON_COMPACT);
    VsCell *cell = comparison->cell = vs_cell_new(INNER_UID);
    int ends[2];

    if (!terms)
        return vs_fail(error, "the run has no copy of its input");
    if (!pass_copy(comparison, VS_QUARANTINE_STDIN, VS_COMPARISON_STDIN_FD, error) ||
        (json_is_true(json_object_get(comparison->terms, "volume")) &&
         !pass_copy(comparison, VS_QUARANTINE_INPUT, VS_COMPARISON_VOLUME_FD, error)))
        return false;
    if (access(program, X_OK) != 0)
        return vs_fail_errno(error, "cannot run %s", program);
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return vs_fail_errno(error, "cannot create a socket pair");
    comparison->socket = ends[0];
    vs_cell_pass_fd(cell, ends[1], STDIN_FILENO);
    vs_close(&ends[1]);
    vs_cell_bind_system(cell);
    vs_cell_bind(cell, "--ro-bind", program, "/" PROGRAM);
    if (!vs_cell_filter_syscalls(cell, error) ||
        !vs_cell_start(cell, (const char *[]){"/" PROGRAM, NULL}, error))
        return false;
    /* The answer to an empty text says that it has read the inputs, and can take a long one. */
    if (send_text(comparison, terms, strlen(terms)))
        send_text(comparison, "", 0);
    return await_reply(comparison, &(VsComparisonReply){0}, error);
}

static void make_printable(char *text, size_t room)
{
    text[room - 1] = '\0';

    g_autofree char *safe = vs_escape_name(text);
    const char *end;
    g_strlcpy(text, safe, room);
    g_utf8_validate(text, -1, &end);
    text[end - text] = '\0';
}

VsComparisonReply vs_compare(VsComparison *comparison, const char *text, size_t size)
{
    VsComparisonReply reply = {0};

    if (!comparison->failure && (comparison->cell || start(comparison, &comparison->failure))) {
        send_text(comparison, text, size);
        await_reply(comparison, &reply, &comparison->failure);
    }
    if (comparison->failure) {
        const char *message = comparison->failure->message;
        reply = (VsComparisonReply){0};
        g_snprintf(reply.problem, sizeof reply.problem, "%.*s", (int)strcspn(message, "\n"),
                   message);
    }
    reply.flags &=
        VS_FLAG_INPUT_ROW | VS_FLAG_INPUT_PASSAGE | VS_FLAG_INPUT_VALUE | VS_FLAG_PATTERN;
    make_printable(reply.problem, sizeof reply.problem);
    make_printable(reply.note, sizeof reply.note);
    return reply;
}
