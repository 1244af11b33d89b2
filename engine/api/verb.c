#include "engine/api/verb.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "guest/wire/io.h"
#include "host/base/interrupt.h"

#define LONGEST_ERROR 4096

GPtrArray *vs_words_new(const char *first, ...)
{
    GPtrArray *words = g_ptr_array_new_with_free_func(g_free);
    va_list more;

    va_start(more, first);
    for (const char *word = first; word; word = va_arg(more, const char *))
        g_ptr_array_add(words, g_strdup(word));
    va_end(more);
    return words;
}

void vs_words_append(GPtrArray *words, char *const *more)
{
    for (; more && *more; more++)
        g_ptr_array_add(words, g_strdup(*more));
}

void vs_words_option(GPtrArray *words, const char *name, const char *value)
{
    g_ptr_array_add(words, g_strconcat("--", name, value ? "=" : NULL, value, NULL));
}

/* A second signal saves nothing. So Ctrl-C must not reach it through our session, and our death,
 * which may follow a cancellation, must not count as one. */
static void tie_to(void *parent)
{
    setsid();
    prctl(PR_SET_PDEATHSIG, VS_STOP_SIGNAL);
    if (getppid() != GPOINTER_TO_INT(parent))
        _exit(125);
}

static void detach(G_GNUC_UNUSED void *unused)
{
    setsid();
}

/* `token` (or -1) becomes its stdin, which no sandbox's supervisor inherits. */
static int run_verb(const GPtrArray *words, VsExchange exchange, int cancel, int token,
                    GError **error)
{
    g_autofree char *program = g_file_read_link("/proc/self/exe", NULL);
    g_autofree char **argv = g_new0(char *, words->len + 2);
    vs_autofd int in = -1, out = -1, err = -1;
    int status = 0;
    GPid pid;

    /* After an upgrade, the link names a file that has gone. */
    argv[0] = program && access(program, X_OK) == 0 ? program : "/proc/self/exe";
    memcpy(argv + 1, words->pdata, words->len * sizeof *argv);
    if (!g_spawn_async_with_pipes_and_fds(
            NULL, (const char **)argv, NULL, G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_CLOEXEC_PIPES,
            token < 0 ? tie_to : detach, GINT_TO_POINTER(getpid()), token, -1, -1, NULL, NULL, 0,
            &pid, token < 0 ? &in : NULL, &out, exchange.err_clip ? &err : NULL, error))
        return -1;
    if (in >= 0)
        vs_set_nonblocking(in);
    exchange.in = &in;
    exchange.out = &out;
    exchange.err = &err;
    if (!vs_exchange(&exchange, cancel, G_MAXINT64)) {
        kill(pid, SIGTERM);
        vs_exchange(&exchange, -1, G_MAXINT64);
    }
    TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

int vs_verb_exchange(const GPtrArray *words, VsExchange exchange, int cancel, GError **error)
{
    return run_verb(words, exchange, cancel, -1, error);
}

bool vs_verb_failed(const VsClip *said, GError **error)
{
    g_autofree char *escaped = vs_clip_text(said);
    g_autoptr(GString) text = g_string_new(g_strstrip(escaped));

    g_string_replace(text, "voidseal: ", "", 0);
    return vs_fail(error, "%s", text->len ? text->str : "voidseal failed, and did not say why");
}

bool vs_verb_ask(const GPtrArray *words, int token, GError **error)
{
    g_auto(VsClip) out = vs_clip_new(0), err = vs_clip_new(LONGEST_ERROR);
    int status =
        run_verb(words, (VsExchange){.out_clip = &out, .err_clip = &err}, -1, token, error);

    if (status > 0)
        vs_verb_failed(&err, error);
    return !status;
}
