/* voidseal gc: removes what killed processes left, and applies the retention limit. */
#include <sys/stat.h>
#include <unistd.h>

#include "backends/backend.h"
#include "backends/registry/registry.h"
#include "engine/cli/cli.h"
#include "engine/cli/removal.h"
#include "engine/results/workspace.h"
#include "engine/run/report.h"
#include "engine/run/summary.h"
#include "engine/standby/pool.h"
#include "host/base/units.h"
#include "host/image/build_site.h"
#include "host/oci/oci.h"
#include "host/saved/snapshots.h"
#include "host/store/cache.h"
#include "host/store/files.h"
#include "host/store/paths.h"
#include "host/store/runs.h"

#define RETENTION "30d"

typedef struct {
    unsigned leftovers, kept;
    json_t *removed; /* the ids of the runs that expired */
    bool shows;
} Tally;

/* The last that a run's process writes is its report or, if it was killed, a state or a log. */
static gint64 find_end(const char *folder)
{
    static const char *const names[] = {VS_REPORT_FILE, "states", "stdout", "stderr"};
    gint64 latest = 0;

    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autofree char *path = g_build_filename(folder, names[i], NULL);
        struct stat status;

        if (stat(path, &status) == 0)
            latest =
                MAX(latest, status.st_mtim.tv_sec * G_USEC_PER_SEC + status.st_mtim.tv_nsec / 1000);
    }
    return latest;
}

/* Only a report can show that no scratch volume is left on that host. */
static bool may_be_unsaved_elsewhere(const char *folder)
{
    if (vs_run_check_here(folder, NULL))
        return false;

    g_autoptr(json_t) report = vs_load_report_head(folder, NULL);
    return !json_is_integer(json_object_get(report, "exit_code")) ||
           *vs_json_string(report, "scratch");
}

static bool expire(const json_t *run, gint64 before, Tally *tally, GError **error)
{
    g_autofree char *runs = vs_state_path("runs");
    g_autofree char *folder = g_build_filename(runs, vs_json_string(run, "id"), NULL);
    g_autofree char *outbox = g_build_filename(folder, VS_RUN_OUTBOX, NULL);
    g_autoptr(VsRunStore) store = vs_run_open(folder, NULL);
    json_int_t created = vs_json_integer(run, "created_us");

    if (!store)
        return true;
    /* Looked at again now that it is locked. A record that we cannot read has no age. */
    g_autoptr(json_t) now = vs_run_describe(folder);
    if (*vs_json_string(now, "scratch") || vs_run_is_suspended(folder) ||
        access(outbox, F_OK) == 0 || vs_workspace_is_unapplied(folder) ||
        may_be_unsaved_elsewhere(folder)) {
        tally->kept++;
        return true;
    }
    if (!created || MAX(created, find_end(folder)) > before)
        return true;
    if (!vs_remove_run(store, tally->shows, error))
        return false;
    json_array_append_new(tally->removed, json_string(store->id));
    return true;
}

static void tidy_caches(void)
{
    g_autofree char *folder = vs_cache_path("");
    g_auto(GStrv) caches = vs_list_folder(folder);

    for (char **cache = caches; *cache; cache++)
        vs_cache_trim(*cache, G_MAXUINT);
    for (const char *const *cache = vs_local_caches(); *cache; cache++)
        vs_cache_trim(*cache, G_MAXUINT);
    vs_oci_sweep();
    vs_build_site_sweep();
    json_decref(vs_pool_list());
}

/* One that cannot be reached must not keep the rest from being tidied. */
static bool sweep_hypervisors(unsigned *swept)
{
    g_autoptr(GError) error = NULL;
    bool ok = true;

    for (const VsBackend *const *backend = vs_backend_all(); *backend; backend++) {
        if ((*backend)->sweep && !(*backend)->sweep(swept, &error)) {
            vs_cli_fail(error);
            ok = false;
        }
        g_clear_error(&error);
    }
    return ok;
}

int vs_verb_gc(int argc, char **argv)
{
    g_autofree char *older_than = NULL;
    gboolean as_json = false;
    const GOptionEntry entries[] = {VS_TEXT_OPTION("older-than", &older_than, "TIME",
                                                   "The retention limit; " RETENTION " by default"),
                                    VS_JSON_OPTION(&as_json),
                                    {NULL}};
    const VsUsage usage = {
        "gc", NULL,
        "Remove what killed runs left, and runs that ended over " RETENTION
        " ago, with the results in\n"
        "their own folders. Unsaved or unapplied work, and originals in quarantine, stay\n"
        "until voidseal rm, and so do suspended runs. Snapshots stay until voidseal snapshot rm.",
        entries};
    g_autoptr(GError) error = NULL;
    int64_t age_ms;

    if (!vs_cli_parse(&usage, &argc, &argv, &error))
        return vs_cli_fail(error);
    if (!vs_parse_duration(older_than ?: RETENTION, &age_ms) || age_ms > G_MAXINT64 / 2000) {
        vs_refuse(&error, "--older-than \"%s\" is not a duration\n  write it like 7d or 12h",
                  older_than);
        return vs_cli_fail(error);
    }
    /* Elsewhere a bare number is seconds. Here people mean days, and the mistake deletes. */
    if (older_than && age_ms && !g_ascii_isalpha(older_than[strlen(older_than) - 1])) {
        vs_refuse(&error, "--older-than %s has no unit\n  write %sd for days, or %ss for seconds",
                  older_than, older_than, older_than);
        return vs_cli_fail(error);
    }

    g_autoptr(json_t) removed = json_array();
    Tally tally = {.removed = removed, .shows = !as_json};
    bool reached_all = sweep_hypervisors(&tally.leftovers);
    tally.leftovers += vs_run_sweep(true) + vs_drafts_sweep();
    g_autoptr(json_t) runs = vs_run_list(true);
    for (size_t i = 0; i < json_array_size(runs); i++)
        if (!expire(json_array_get(runs, i), g_get_real_time() - age_ms * 1000, &tally, &error))
            return vs_cli_fail(error);
    tidy_caches();

    g_autoptr(json_t) summary =
        json_pack("{si si si ss sO}", "leftovers", tally.leftovers, "expired",
                  (unsigned)json_array_size(removed), "kept", tally.kept, "retention",
                  older_than ?: RETENTION, "removed", removed);
    if (as_json)
        vs_json_print(summary);
    else
        printf("killed runs cleared: %u\nruns older than %s removed: %u\n"
               "runs kept for unsaved or unapplied work, or originals in quarantine: %u\n",
               tally.leftovers, older_than ?: RETENTION, (unsigned)json_array_size(removed),
               tally.kept);
    return reached_all ? VS_EXIT_YES : VS_EXIT_ERROR;
}
