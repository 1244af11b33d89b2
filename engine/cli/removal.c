#include "engine/cli/removal.h"

#include <stdio.h>

#include "engine/results/workspace.h"
#include "host/base/escape.h"
#include "host/store/files.h"

static char *describe_work(const VsRunStore *store, const json_t *run)
{
    g_autofree char *out = g_build_filename(store->folder, "out", NULL);
    g_autofree char *outbox = g_build_filename(store->folder, VS_RUN_OUTBOX, NULL);
    g_auto(GStrv) results = vs_list_folder(out);
    const char *parts[5] = {NULL}, **next = parts;

    if (vs_run_is_unsaved(store))
        *next++ = "unsaved work";
    if (vs_workspace_is_unapplied(store->folder))
        *next++ = "unapplied changes";
    if (g_file_test(outbox, G_FILE_TEST_EXISTS))
        *next++ = json_is_true(json_object_get(run, "quarantine")) ? "originals in quarantine"
                                                                   : "undelivered results";
    if (*results)
        *next = "results";
    return g_strjoinv(" and ", (char **)parts);
}

bool vs_remove_run(const VsRunStore *store, bool tells, GError **error)
{
    g_autoptr(json_t) run = vs_run_describe(store->folder);
    g_autofree char *name = vs_escape_name(vs_json_string(run, "name"));
    g_autofree char *work = describe_work(store, run);

    if (!vs_run_erase(store, error))
        return false;
    if (tells)
        printf("removed %s%s%s%s%s\n", store->id, *name ? ", named " : "", name,
               *work ? ", with its " : "", work);
    return true;
}
