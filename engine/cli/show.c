/* voidseal show: a run's report, for people or as it is stored. */
#include "engine/cli/cli.h"
#include "engine/quarantine/store.h"
#include "engine/run/summary.h"
#include "host/base/escape.h"
#include "host/base/say.h"
#include "host/behaviour/indicators.h"
#include "host/behaviour/summary.h"
#include "host/html/page.h"
#include "host/store/runs.h"

static void print_value(const char *label, const json_t *value, const char *suffix)
{
    if (!value || json_is_null(value))
        return;

    g_autofree char *text = json_is_string(value) ? g_strdup(json_string_value(value))
                                                  : json_dumps(value, JSON_ENCODE_ANY);
    g_autofree char *safe = vs_escape_name(text);
    printf("%-10s %s%s\n", label, safe, suffix);
}

static void print_files(const char *label, const json_t *files)
{
    for (size_t i = 0; i < json_array_size(files); i++) {
        const json_t *file = json_array_get(files, i);
        const char *reason = vs_json_string(file, "reason");
        g_autofree char *suffix =
            *reason ? g_strdup_printf(" (%s)", reason)
                    : g_strdup_printf(" (%lld bytes)", vs_json_integer(file, "size"));

        print_value(label, json_is_string(file) ? file : json_object_get(file, "path"),
                    json_is_string(file) ? "" : suffix);
    }
}

static void print_behaviour(const json_t *behaviour)
{
    g_auto(GStrv) lines = json_is_object(behaviour) ? vs_behaviour_lines(behaviour, 50) : NULL;

    for (char **line = lines; line && *line; line++) {
        g_autoptr(json_t) text = vs_json_text(*line);
        print_value("behaviour", text, "");
    }
}

static void print_report(const json_t *report)
{
    static const char *const fields[] = {"id",    "tier",    "profile",   "backend", "accel",
                                         "start", "outcome", "exit_code", "error",   "teardown",
                                         "out",   "outbox",  "scratch"};
    const json_t *seal = json_object_get(report, "seal");

    print_behaviour(json_object_get(report, "behaviour"));
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
        print_value(fields[i], json_object_get(report, fields[i]), "");
    printf("%-10s %s\n", "state", vs_last_state(report));
    print_value("sealed", json_object_get(seal, "sealed"), "");
    print_files("held back", json_object_get(report, "held_back"));
    print_files("artifact", json_object_get(report, "artifacts"));
    print_files("held", json_object_get(report, "held"));
}

static bool check_format(const char *format, bool as_json, GError **error)
{
    if (format && !g_str_equal(format, "csv") && !g_str_equal(format, "stix"))
        return vs_refuse(error, "--indicators has no format \"%s\"\n  give csv or stix", format);
    return !format || !as_json ||
           vs_refuse(error, "--json and --indicators both print on stdout\n  give only one");
}

/* The quarantine has every hash, also of an archive that it unpacked, and after a retry. */
static bool print_indicators(const json_t *report, const char *folder, const char *format,
                             GError **error)
{
    const char *id = vs_json_string(report, "id");

    if (!json_is_object(json_object_get(report, "behaviour")))
        return vs_refuse(error,
                         "run %s has no trace, so it has no indicators\n"
                         "  only a run at tier 2 or 3 that is not screened is traced",
                         id);

    g_autoptr(VsQuarantine) quarantine = vs_quarantine_load(folder, error);
    if (!quarantine)
        return false;

    g_autoptr(json_t) files = vs_manifest_to_json(quarantine->manifest);
    g_autoptr(json_t) indicators = vs_indicators_of(report, files), run = vs_run_describe(folder);
    if (!quarantine->complete)
        vs_say("quarantine did not finish, so hashes are missing\n  voidseal quarantine retry %s",
               id);
    if (g_str_equal(format, "csv")) {
        g_autofree char *table = vs_indicators_to_csv(indicators);
        fputs(table, stdout);
    } else {
        g_autoptr(json_t) bundle =
            vs_indicators_to_stix(indicators, id, vs_json_integer(run, "created_us"));
        vs_json_print(bundle);
    }
    return true;
}

int vs_verb_show(int argc, char **argv)
{
    gboolean as_json = false;
    g_autofree char *html = NULL, *indicators = NULL;
    const GOptionEntry entries[] = {
        VS_TEXT_OPTION("html", &html, "FILE", "Write it as one HTML page, with the behaviour"),
        VS_TEXT_OPTION("indicators", &indicators, "csv|stix",
                       "Print its names, addresses, URLs and hashes"),
        VS_JSON_OPTION(&as_json),
        {NULL}};
    const VsUsage usage = {
        "show",  "RUN", "Show a run's report. RUN is an id, a prefix of one, or \"last\".",
        entries, 1,     1};
    g_autoptr(GError) error = NULL;
    g_autofree char *folder = NULL;
    g_autoptr(json_t) report = NULL;

    if (!vs_cli_parse(&usage, &argc, &argv, &error) || !check_format(indicators, as_json, &error) ||
        !(folder = vs_run_find(argv[1], &error)) || !(report = vs_load_report(folder, &error)) ||
        (html && !vs_html_write_report(report, html, &error)) ||
        (indicators && !print_indicators(report, folder, indicators, &error)))
        return vs_cli_fail(error);
    if (as_json)
        vs_json_print(report);
    else if (!html && !indicators)
        print_report(report);
    return VS_EXIT_YES;
}
