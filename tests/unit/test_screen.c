/* The governor: its three limits, and its ledger under damage and contention. */
#include "tests/unit/trees.h"

#include <string.h>
#include <sys/wait.h>

#include "guest/wire/io.h"
#include "host/screen/screen.h"

#define LEDGER "state/screen/ledger.json"
#define ENTRY(time)                                                                                \
    "{\"format\": 1, \"runs\": [{\"profile\": \"p\", \"run\": \"r\", \"time\": " time "}]}"
#define CONTENDERS 24

/* test_comparison.py has the real one. */
VsComparisonReply vs_compare(G_GNUC_UNUSED VsComparison *comparison, G_GNUC_UNUSED const char *text,
                             G_GNUC_UNUSED size_t size)
{
    return (VsComparisonReply){0};
}

static VsScreen new_run(const char *profile, int64_t runs_per_day)
{
    g_autofree char *home = g_get_current_dir();

    g_setenv("VOIDSEAL_HOME", home, true);
    return (VsScreen){profile, "run", 16, 2, runs_per_day};
}

static VsScreening offer(VsScreen *run, const char *text)
{
    return vs_screen_text(run, "any", text, strlen(text));
}

static bool a_run_releases(const char *profile, int64_t runs_per_day)
{
    VsScreen run = new_run(profile, runs_per_day);

    return offer(&run, "fine").released;
}

static void assert_kept(VsScreening screening, VsScreenVerdict verdict, const char *words)
{
    assert_false(screening.released);
    assert_string_equal(screening.name, "");
    assert_int_equal(screening.verdict, verdict);
    assert_non_null(strstr(screening.reason, words));
}

static void only_safe_text_within_the_limits_is_released(void **state G_GNUC_UNUSED)
{
    VsScreen run = new_run("p", 1);

    assert_kept(offer(&run, "078-05-1120"), VS_SCREEN_HELD, "national_id");
    assert_kept(offer(&run, "\xff"), VS_SCREEN_ERROR, "UTF-8");
    assert_kept(vs_screen_text(&run, "any", NULL, 17), VS_SCREEN_HELD, "file_size");
    assert_false(tree_has(LEDGER));
    VsScreening first = offer(&run, "abc");
    assert_true(first.released);
    assert_string_equal(first.name,
                        "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad.txt");
    assert_true(offer(&run, "just sixteen byt").released);
    assert_kept(offer(&run, "a third"), VS_SCREEN_SAFE, "files_per_run");

    VsScreen next = new_run("p", 1);
    assert_kept(offer(&next, "abc"), VS_SCREEN_SAFE, "runs_per_day");
    assert_true(a_run_releases("another", 1));
}

static void failures_and_empty_files_spend_nothing(void **state G_GNUC_UNUSED)
{
    VsScreen failed = new_run("p", 1), run = new_run("p", 1);

    failed.run_failed = true;
    assert_kept(offer(&failed, "fine"), VS_SCREEN_HELD, "the run failed");
    assert_true(offer(&run, "").released);
    assert_false(tree_has(LEDGER));
    assert_true(offer(&run, "fine").released);
    assert_false(a_run_releases("p", 1));
}

static void other_files_leave_room_for_the_declared(void **state G_GNUC_UNUSED)
{
    g_autoptr(json_t) outputs = json_pack("[s]", "z.csv");
    VsScreen run = new_run("p", 1);

    run.outputs = outputs;
    assert_true(offer(&run, "one").released);
    assert_kept(offer(&run, "two"), VS_SCREEN_SAFE, "files_per_run");
    assert_true(vs_screen_text(&run, "z.csv", "three", 5).released);
}

static void a_run_counts_for_a_day_whatever_the_clock_does(void **state G_GNUC_UNUSED)
{
    static const struct {
        int hours_ago;
        bool counts;
    } cases[] = {{25, false}, {23, true}, {-1000, true}};

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *ledger =
            g_strdup_printf(ENTRY("%ld"), time(NULL) - cases[i].hours_ago * 3600);
        tree_write(LEDGER, ledger);
        assert_int_equal(a_run_releases("p", 1), !cases[i].counts);
    }
}

static void a_corrupt_ledger_denies_and_is_left_as_it_is(void **state G_GNUC_UNUSED)
{
    static const char *const corrupt[] = {"",
                                          "[]",
                                          "{\"format\": 1, \"runs\": [",
                                          "{\"format\": 1}",
                                          "{\"format\": 2, \"runs\": []}",
                                          "{\"format\": 1, \"runs\": [7]}",
                                          (ENTRY("\"today\""))};

    for (size_t i = 0; i < G_N_ELEMENTS(corrupt); i++) {
        VsScreen run = new_run("p", 5);
        tree_write(LEDGER, corrupt[i]);
        assert_kept(offer(&run, "fine"), VS_SCREEN_SAFE, "corrupt");
        tree_assert_text(LEDGER, corrupt[i]);
    }
    unlink(LEDGER);
    tree_link(LEDGER, "nowhere");
    assert_false(a_run_releases("p", 5));
    unlink(LEDGER);
    assert_true(a_run_releases("p", 5));
}

static void concurrent_runs_cannot_overspend(void **state G_GNUC_UNUSED)
{
    int start[2], released = 0;

    assert_int_equal(pipe(start), 0);
    for (int i = 0; i < CONTENDERS; i++)
        if (fork() == 0) {
            close(start[1]);
            vs_read_full(start[0], &(char){0}, 1);
            _exit(a_run_releases("p", 5) ? 10 : 11);
        }
    close(start[0]);
    close(start[1]);
    for (int i = 0, status; i < CONTENDERS; i++) {
        assert_true(wait(&status) > 0);
        assert_in_range(WEXITSTATUS(status), 10, 11);
        released += WEXITSTATUS(status) == 10;
    }
    assert_int_equal(released, 5);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        tree_test(only_safe_text_within_the_limits_is_released),
        tree_test(failures_and_empty_files_spend_nothing),
        tree_test(other_files_leave_room_for_the_declared),
        tree_test(a_run_counts_for_a_day_whatever_the_clock_does),
        tree_test(a_corrupt_ledger_denies_and_is_left_as_it_is),
        tree_test(concurrent_runs_cannot_overspend),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
