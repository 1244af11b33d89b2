/* voidseal apply: writes a run's changes to its workspace or to a new branch, or undoes that. */
#include "engine/cli/cli.h"
#include "engine/cli/workspace_verbs.h"
#include "engine/results/changes.h"
#include "host/base/interrupt.h"
#include "host/base/say.h"
#include "host/store/runs.h"
#include "host/workspace/last.h"

static bool check(const VsChangesRequest *request, GError **error)
{
    if (request->action == VS_CHANGES_UNDO &&
        (request->branch || request->include || *request->paths))
        return vs_refuse(error, "--undo puts back all that a run's applies changed\n"
                                "  give it only the run");
    if (request->branch && *request->paths)
        return vs_refuse(error, "--branch takes all of a run's changes\n  leave the paths out");
    return true;
}

static int apply(const char *reference, const VsChangesRequest *request)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *folder = check(request, &error) ? vs_run_find(reference, &error) : NULL;

    if (!folder)
        return vs_cli_fail(error);

    const char *verb = request->action == VS_CHANGES_UNDO ? "apply --undo" : "apply";
    g_autofree char *doubt = g_str_equal(reference, "last")
                                 ? vs_last_stray(folder, verb) ?: vs_last_doubt(folder)
                                 : NULL;
    if (doubt) {
        vs_say("nothing was applied: %s", doubt);
        return VS_EXIT_NO;
    }

    VsChangesOutcome outcome = vs_act_on_changes(folder, request, &error);
    if (outcome == VS_CHANGES_FAILED)
        return vs_cli_fail(error);
    if (outcome == VS_CHANGES_CONFLICT)
        return VS_EXIT_NO;
    vs_last_note_applied(folder);
    return VS_EXIT_YES;
}

int vs_verb_apply(int argc, char **argv)
{
    g_autofree char *branch = NULL;
    g_auto(GStrv) include = NULL;
    gboolean undo = false;
    const GOptionEntry entries[] = {
        VS_TEXT_OPTION("branch", &branch, "NAME",
                       "Make a new branch instead, with the run's commits; no file is touched"),
        VS_LIST_OPTION("include", &include, "GLOB",
                       "Take secret-shaped or ignored files that the run made, in its commits too"),
        VS_FLAG_OPTION("undo", &undo, "Put back what applying the run changed"),
        {NULL}};
    const VsUsage usage = {
        .name = "apply",
        .operands = "RUN [PATH...]",
        .summary =
            "Write a Tier 0 or 1 run's changes to its workspace, all or nothing, and put its\n"
            "refs under refs/voidseal/RUN/. Exits with 1, having touched nothing, if your own\n"
            "edits conflict, or diff showed something else. Unsafe entries are skipped.",
        .options = entries,
        .min_operands = 1,
        .max_operands = G_MAXINT};
    g_autoptr(GError) error = NULL;

    vs_interrupt_install();
    if (!vs_cli_parse(&usage, &argc, &argv, &error))
        return vs_cli_fail(error);

    VsChangesRequest request = {.action = branch ? VS_CHANGES_BRANCH : VS_CHANGES_APPLY,
                                .paths = argv + 2,
                                .include = include,
                                .branch = branch};
    if (undo)
        request.action = VS_CHANGES_UNDO;
    return apply(argv[1], &request);
}
