/* voidseal ps: live runs, standby VMs, and runs whose work is unsaved. */
#include <time.h>

#include "engine/cli/cli.h"
#include "engine/cli/ps_watch.h"
#include "engine/results/workspace.h"
#include "engine/run/summary.h"
#include "host/base/escape.h"
#include "host/base/units.h"
#include "host/egress/policy_store.h"
#include "host/store/paths.h"
#include "host/store/runs.h"

#define COMMAND_WIDTH 30
#define GRANTS_SHOWN 2
#define COLUMNS 10

static void add_status(json_t *run, const char *folder)
{
    const char *status = json_object_get(run, "standby")  ? "standby"
                         : json_object_get(run, "errand") ? "errand"
                                                          : "live";
    g_autoptr(json_t) report = NULL;

    if (*vs_json_string(run, "scratch")) {
        status = json_is_true(json_object_get(run, "suspended")) ? "suspended" : "unsaved";
    } else if (!json_is_true(json_object_get(run, "live"))) {
        report = vs_load_report_head(folder, NULL);
        status = vs_workspace_is_unapplied(folder) ? "unapplied"
                 : report                          ? vs_json_string(report, "outcome")
                                                   : "unreadable";
    }
    json_object_set_new(run, "status", json_string(status));
    json_object_set_new(run, "state", json_string(vs_last_state(run)));
}

/* The record has only the grants that the run began with. */
static void add_policy_in_force(json_t *run, const char *folder)
{
    g_autofree char *own = vs_run_policy_folder(folder);
    vs_autopolicy VsPolicy policy = {0};
    int64_t now = time(NULL);
    char text[VS_GRANT_TEXT_SIZE];

    if (!vs_policy_load(&policy, VS_SCOPE_RUN, own, NULL) || !vs_policy_load_stored(&policy, NULL))
        return;

    json_t *grants = json_array();
    for (size_t i = 0; i < policy.count; i++) {
        if (!vs_policy_heeds(&policy, &policy.grants[i], now))
            continue;
        vs_grant_format(&policy.grants[i], text);
        json_array_append_new(grants, json_string(text));
    }
    json_object_set_new(run, "grants", grants);
    if (json_is_true(json_object_get(run, "live")) &&
        vs_policy_mode(&policy, now) != VS_MODE_ENFORCE)
        json_object_set_new(run, "mode", json_string(vs_mode_names[vs_policy_mode(&policy, now)]));
}

static char *describe_work(const json_t *run)
{
    const json_t *command = json_object_get(run, "command");
    g_autoptr(GString) text =
        g_string_new(vs_json_string(run, json_object_get(run, "errand") ? "errand" : "profile"));
    bool has_profile = text->len;

    for (size_t i = 0; !has_profile && i < json_array_size(command); i++)
        g_string_append_printf(text, "%s%s", i ? " " : "",
                               json_string_value(json_array_get(command, i)) ?: "");
    g_autofree char *safe = vs_escape_name(text->str);
    return g_utf8_substring(safe, 0, MIN(g_utf8_strlen(safe, -1), COMMAND_WIDTH));
}

static char *describe_age(const json_t *run)
{
    int64_t seconds =
        MAX(g_get_real_time() - vs_json_integer(run, "created_us"), 0) / G_USEC_PER_SEC;
    int64_t grain = seconds < 60 ? 1 : seconds < 3600 ? 60 : seconds < 86400 ? 3600 : 86400;

    return vs_format_duration(seconds / grain * grain * 1000);
}

static char *describe_grants(const json_t *run)
{
    const json_t *grants = json_object_get(run, "grants"), *doors = json_object_get(run, "doors");
    GString *text = g_string_new(json_object_get(run, "mode") ? "(any)" : NULL);

    for (size_t i = 0; i < json_array_size(doors); i++)
        g_string_append_printf(text, "%sdoor:%s", text->len ? "," : "",
                               vs_json_string(json_array_get(doors, i), "name"));
    for (size_t i = 0; i < MIN(json_array_size(grants), GRANTS_SHOWN); i++)
        g_string_append_printf(text, "%s%s", text->len ? "," : "",
                               json_string_value(json_array_get(grants, i)) ?: "");
    if (json_array_size(grants) > GRANTS_SHOWN)
        g_string_append_printf(text, ",+%zu", json_array_size(grants) - GRANTS_SHOWN);
    return g_string_free(text, false);
}

static char *describe_ports(const json_t *run)
{
    const json_t *ports =
        json_is_true(json_object_get(run, "live")) ? json_object_get(run, "published") : NULL;
    GString *text = g_string_new(NULL);

    for (size_t i = 0; i < json_array_size(ports); i++)
        g_string_append_printf(text, "%s%lld:%lld", i ? "," : "",
                               vs_json_integer(json_array_get(ports, i), "host_port"),
                               vs_json_integer(json_array_get(ports, i), "port"));
    return g_string_free(text, false);
}

static GStrv describe_row(const json_t *run)
{
    char *cells[COLUMNS + 1] = {g_strdup(vs_json_string(run, "id")),
                                g_strdup_printf("%lld", vs_json_integer(run, "tier")),
                                g_strdup(vs_json_string(run, "backend")),
                                g_strdup(vs_json_string(run, "state")),
                                g_strdup(vs_json_string(run, "status")),
                                describe_age(run),
                                g_strdup(vs_json_string(run, "name")),
                                describe_grants(run),
                                describe_ports(run),
                                describe_work(run)};

    return g_memdup2(cells, sizeof cells);
}

static void print_table(const json_t *runs, GString *table)
{
    g_autoptr(GPtrArray) rows = g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev);
    int widths[COLUMNS] = {0};

    g_ptr_array_add(rows,
                    g_strsplit("ID TIER BACKEND STATE STATUS AGE NAME GRANTS PORTS WORK", " ", -1));
    for (size_t i = 0; i < json_array_size(runs); i++)
        g_ptr_array_add(rows, describe_row(json_array_get(runs, i)));
    for (guint row = 0; row < rows->len; row++)
        for (int column = 0; column < COLUMNS - 1; column++)
            widths[column] =
                MAX(widths[column], (int)strlen(((GStrv)rows->pdata[row])[column]) + 2);
    for (guint row = 0; row < rows->len; row++) {
        char **cells = rows->pdata[row];

        for (int column = 0; column < COLUMNS; column++)
            g_string_append_printf(table, "%-*s", widths[column],
                                   *cells[column] ? cells[column] : "-");
        g_string_append_c(table, '\n');
    }
}

static gboolean all;

static json_t *list_runs(void)
{
    g_autoptr(json_t) stored = vs_run_list(all);
    g_autofree char *runs = vs_state_path("runs");
    json_t *shown = json_array();

    for (size_t i = 0; i < json_array_size(stored); i++) {
        json_t *run = json_array_get(stored, i);
        bool live = json_is_true(json_object_get(run, "live"));
        bool is_ours = json_object_get(run, "standby") || json_object_get(run, "errand");

        /* A taken standby VM is listed as the run that took it. */
        if (g_str_equal(vs_last_state(run), "TAKEN") || (is_ours && !live) ||
            (!all && !live && !*vs_json_string(run, "scratch")))
            continue;

        g_autofree char *folder = g_build_filename(runs, vs_json_string(run, "id"), NULL);
        add_status(run, folder);
        if (live || g_str_equal(vs_json_string(run, "status"), "suspended"))
            add_policy_in_force(run, folder);
        json_array_append(shown, run);
    }
    return shown;
}

int vs_verb_ps(int argc, char **argv)
{
    gboolean watch = false, as_json = false;
    const GOptionEntry entries[] = {
        {"all", 'a', 0, G_OPTION_ARG_NONE, &all, "Finished runs too"},
        VS_FLAG_OPTION("watch", &watch, "A live view, with egress decisions and questions"),
        VS_JSON_OPTION(&as_json),
        {NULL}};
    const VsUsage usage = {"ps", NULL,
                           "List live and suspended runs, standby VMs, and runs with unsaved work.",
                           entries};
    g_autoptr(GError) error = NULL;

    if (vs_cli_parse(&usage, &argc, &argv, &error) && watch && as_json)
        vs_refuse(&error,
                  "--watch is for people\n  for JSON, use voidseal net log --follow --json");
    if (error)
        return vs_cli_fail(error);
    if (watch) {
        vs_ps_watch(list_runs, print_table);
        return VS_EXIT_YES;
    }

    g_autoptr(json_t) runs = list_runs();
    g_autoptr(GString) table = g_string_new(NULL);
    if (as_json) {
        vs_json_print(runs);
    } else {
        print_table(runs, table);
        fputs(table->str, stdout);
    }
    return VS_EXIT_YES;
}
