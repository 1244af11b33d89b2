/* Ends bubblewrap's monitor, or its parent, before anybody has asked it about its cell. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "backends/process_facts.h"
#include "host/cell/cell.h"

static GArray *await_descendants(guint count)
{
    for (int tries = 0; tries < 30000; tries++, g_usleep(1000)) {
        g_autoptr(GArray) processes = vs_process_descendants(getpid());

        if (processes->len == count)
            return g_steal_pointer(&processes);
    }
    fail_msg("there were never %u processes", count);
    abort();
}

/* The option holds the monitor at the moment when its child still waits for it. */
static void a_cell_dies_with_a_monitor_that_never_let_it_go(G_GNUC_UNUSED void **state)
{
    g_autoptr(VsCell) cell = vs_cell_new(1000);
    int never[2];

    assert_int_equal(prctl(PR_SET_CHILD_SUBREAPER, 1), 0);
    assert_int_equal(pipe(never), 0);
    vs_cell_bind_system(cell);
    vs_cell_pass_fd(cell, never[0], 3);
    vs_cell_options(cell, "--userns-block-fd", "3", NULL);
    assert_true(vs_cell_start(cell, (const char *[]){"/usr/bin/true", NULL}, NULL));
    alarm(60);
    while (!vs_cell_pid(cell))
        g_usleep(1000);

    g_autoptr(GArray) processes = vs_process_descendants(getpid());
    assert_int_equal(kill(g_array_index(processes, pid_t, 0), SIGKILL), 0);
    for (guint i = 0; i < processes->len; i++)
        assert_true(wait(NULL) > 0);
    alarm(0);
}

/* The option holds bubblewrap before it has tied itself to its parent. */
static void a_cell_dies_with_a_parent_that_ended_at_once(G_GNUC_UNUSED void **state)
{
    int never[2], status;

    assert_int_equal(prctl(PR_SET_CHILD_SUBREAPER, 1), 0);
    assert_int_equal(pipe(never), 0);

    pid_t parent = fork();
    if (parent == 0) {
        VsCell *cell = vs_cell_new(1000);

        vs_cell_pass_fd(cell, never[0], 3);
        vs_cell_options(cell, "--args", "3", NULL);
        _exit(!vs_cell_start(cell, (const char *[]){"/usr/bin/true", NULL}, NULL));
    }
    alarm(60);
    assert_int_equal(waitpid(parent, &status, 0), parent);
    assert_int_equal(status, 0);
    assert_true(wait(NULL) > 0);
    while (wait(NULL) > 0)
        continue;
    alarm(0);
}

static void a_cell_is_still_found_and_awaited(G_GNUC_UNUSED void **state)
{
    g_autoptr(VsCell) cell = vs_cell_new(1000);
    int output[2];
    char byte;

    /* The orphan then stays until we reap it, however soon it dies. */
    assert_int_equal(prctl(PR_SET_CHILD_SUBREAPER, 1), 0);
    assert_int_equal(pipe(output), 0);
    vs_cell_bind_system(cell);
    vs_cell_pass_fd(cell, output[1], STDOUT_FILENO);
    close(output[1]);
    assert_true(vs_cell_start(cell, (const char *[]){"/usr/bin/yes", NULL}, NULL));
    assert_int_equal(read(output[0], &byte, 1), 1);

    g_autoptr(GArray) processes = await_descendants(3);
    pid_t monitor = g_array_index(processes, pid_t, 0), first = g_array_index(processes, pid_t, 1);
    assert_int_equal(kill(monitor, SIGKILL), 0);
    assert_int_equal(waitid(P_PID, monitor, &(siginfo_t){0}, WEXITED | WNOWAIT), 0);

    assert_int_equal(vs_cell_pid(cell), first);
    assert_true(vs_cell_end(cell, NULL));
    assert_int_equal(waitpid(first, NULL, WNOHANG), first);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_cell_is_still_found_and_awaited),
        cmocka_unit_test(a_cell_dies_with_a_monitor_that_never_let_it_go),
        cmocka_unit_test(a_cell_dies_with_a_parent_that_ended_at_once)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
