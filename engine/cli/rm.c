/* voidseal rm: removes runs on purpose, unsaved work included. */
#include "engine/cli/cli.h"
#include "engine/cli/removal.h"
#include "host/workspace/last.h"

static bool remove_run(const char *reference, GError **error)
{
    g_autofree char *folder = vs_run_find(reference, error);
    g_autofree char *stray =
        folder && g_str_equal(reference, "last") ? vs_last_stray(folder, "rm") : NULL;

    if (stray)
        return vs_refuse(error, "nothing was removed: %s", stray);

    g_autoptr(VsRunStore) store = folder ? vs_run_open(folder, error) : NULL;
    return store && vs_remove_run(store, true, error);
}

int vs_verb_rm(int argc, char **argv)
{
    static const VsUsage usage = {
        "rm",
        "RUN...",
        "Remove runs that have ended: their reports and logs, results in their own folders,\n"
        "and any unsaved work. What went to --out stays.",
        NULL,
        1,
        G_MAXINT};
    g_autoptr(GError) error = NULL;
    int status = VS_EXIT_YES;

    if (!vs_cli_parse(&usage, &argc, &argv, &error))
        return vs_cli_fail(error);
    vs_run_sweep(false);
    for (int i = 1; i < argc; i++) {
        if (!remove_run(argv[i], &error))
            status = vs_cli_fail(error);
        g_clear_error(&error);
    }
    return status;
}
