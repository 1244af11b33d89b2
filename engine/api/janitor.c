#include "engine/api/janitor.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "engine/api/verb.h"
#include "guest/wire/io.h"
#include "host/base/say.h"
#include "host/store/runs.h"

#define ORDERS_FD 3

static bool act(const char *verb, GHashTable *runs, bool only_unused)
{
    g_autoptr(GPtrArray) words = vs_words_new(verb, NULL);
    g_autoptr(GError) error = NULL;
    GHashTableIter each;
    void *run, *order;

    for (g_hash_table_iter_init(&each, runs); g_hash_table_iter_next(&each, &run, &order);) {
        if (GPOINTER_TO_INT(order) == VS_JANITOR_FORGET ||
            (only_unused && GPOINTER_TO_INT(order) != VS_JANITOR_ERASE))
            continue;
        g_ptr_array_add(words, g_strdup(run));
    }
    if (words->len > 1)
        vs_verb_ask(words, -1, &error);
    if (error)
        vs_say("%s", error->message);
    return !error;
}

/* A start that has no folder yet is still the server's child, and is stopped by its death. */
static void add_untold(GHashTable *runs, const char *stem)
{
    g_autoptr(json_t) listed = vs_run_list(false);

    for (size_t i = 0; i < json_array_size(listed); i++) {
        const json_t *run = json_array_get(listed, i);
        const char *id = vs_json_string(run, "id");

        if (json_is_true(json_object_get(run, "live")) &&
            g_str_has_prefix(vs_json_string(run, "name"), stem) && !g_hash_table_contains(runs, id))
            g_hash_table_insert(runs, g_strdup(id), GINT_TO_POINTER(VS_JANITOR_ERASE));
    }
}

static _Noreturn void wait_and_act(int orders, const char *stem)
{
    g_autoptr(GHashTable) runs = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    int nowhere = open("/dev/null", O_RDWR);
    char order[128];
    ssize_t size;

    setsid();
    signal(SIGPIPE, SIG_IGN);
    if (!vs_arrange_fds((int[]){nowhere, nowhere, STDERR_FILENO, orders}, ORDERS_FD + 1))
        _exit(1);
    while ((size = TEMP_FAILURE_RETRY(read(ORDERS_FD, order, sizeof order - 1))) > 0) {
        order[size] = '\0';
        g_hash_table_insert(runs, g_strdup(order + 1), GINT_TO_POINTER(*order));
    }
    add_untold(runs, stem);

    bool ok = act("stop", runs, false);
    _exit(!(act("rm", runs, true) && ok));
}

bool vs_janitor_start(VsJanitor *janitor, GError **error)
{
    int ends[2];

    g_snprintf(janitor->stem, sizeof janitor->stem, "api-%08x-", g_random_int());
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0 ||
        (janitor->pid = fork()) < 0)
        return vs_fail_errno(error, "cannot start a process");
    if (janitor->pid == 0)
        wait_and_act(ends[1], janitor->stem);
    close(ends[1]);
    janitor->orders = ends[0];
    return true;
}

char *vs_janitor_new_name(const VsJanitor *janitor)
{
    static int count;

    return g_strdup_printf("%s%d", janitor->stem, g_atomic_int_add(&count, 1));
}

void vs_janitor_tell(const VsJanitor *janitor, VsJanitorOrder order, const char *run)
{
    g_autofree char *text = g_strdup_printf("%c%s", order, run);

    TEMP_FAILURE_RETRY(send(janitor->orders, text, strlen(text), MSG_NOSIGNAL));
}

bool vs_janitor_finish(VsJanitor *janitor)
{
    int status = -1;

    vs_close(&janitor->orders);
    TEMP_FAILURE_RETRY(waitpid(janitor->pid, &status, 0));
    return status == 0;
}
