/* voidseal net: its table of verbs, and finding the policies that they work on. */
#include "engine/cli/net.h"

#include <string.h>

#include "engine/cli/network_verbs.h"
#include "host/base/say.h"
#include "host/store/files.h"
#include "host/store/paths.h"
#include "host/store/runs.h"

int vs_verb_net(int argc, char **argv)
{
    static const VsVerb verbs[] = {
        {"allow", vs_net_allow, "Grant hosts"},
        {"deny", vs_net_deny, "Take grants back"},
        {"status", vs_net_status, "List the grants, and the layer of each"},
        {"check", vs_net_check, "Explain the verdict on a host, without connecting"},
        {"ask", vs_net_ask, "Answer the questions of runs with --ask"},
        {"log", vs_net_log, "Show a run's decisions"},
        {"report", vs_net_mode, "Let a live run reach any public host, and note the ungranted"},
        {"open", vs_net_mode, "Let a live run reach any public host"},
        {"guard", vs_net_mode, "Hold a live run to its grants again"},
        {NULL},
    };

    return vs_cli_dispatch(verbs, argc, argv);
}

char *vs_net_run_policy(const char *reference, bool must_be_live, GError **error)
{
    g_autofree char *run = vs_run_find(reference, error);
    g_autofree char *folder = run ? vs_run_policy_folder(run) : NULL;

    if (!run)
        return NULL;
    if (must_be_live && vs_run_is_suspended(run))
        vs_refuse(error, "the run %s is suspended\n  voidseal resume %s", reference, reference);
    else if (must_be_live && !vs_run_is_live(run))
        vs_refuse(error, "the run %s has ended\n  see voidseal ps for the live ones", reference);
    else if (!g_file_test(folder, G_FILE_TEST_IS_DIR))
        vs_refuse(error, "the run %s has no network, and cannot be given one", reference);
    else
        return g_steal_pointer(&folder);
    return NULL;
}

/* A loosened mode does not outlast a resume. */
static void settle_mode(VsPolicy *policy, const char *run)
{
    if (run && vs_run_is_suspended(run))
        policy->mode = VS_MODE_ENFORCE;
}

bool vs_net_load(VsPolicy *policy, const char *run, const char *project, GError **error)
{
    policy->tier = 1;
    if (run && project)
        return vs_refuse(error, "give --run or --project, not both");
    if (project && !(policy->workspace = vs_project_path(project, error)))
        return false;
    if (run) {
        g_autofree char *folder = vs_net_run_policy(run, false, error);
        if (!folder || !vs_policy_load(policy, VS_SCOPE_RUN, folder, error))
            return false;

        g_autofree char *found = vs_run_find(run, NULL);
        settle_mode(policy, found);
    }
    return vs_policy_load_stored(policy, error);
}

static bool visit_folder(VsScope scope, const char *folder, const char *run, VsPolicyVisitor *visit,
                         void *context)
{
    vs_autopolicy VsPolicy policy = {.tier = 1};
    g_autoptr(GError) error = NULL;

    if (!vs_policy_load(&policy, scope, folder, &error)) {
        vs_say("%s", error->message);
        return false;
    }
    settle_mode(&policy, run);
    visit(&policy, run ? basename(run) : policy.workspace, context);
    return true;
}

bool vs_net_survey(VsPolicyVisitor *visit, void *context)
{
    g_autofree char *global = vs_global_policy_folder();
    g_autofree char *projects = vs_config_path(VS_PROJECT_POLICIES), *runs = vs_state_path("runs");
    g_auto(GStrv) keys = vs_list_folder(projects), ids = vs_list_folder(runs);
    bool sound = visit_folder(VS_SCOPE_GLOBAL, global, NULL, visit, context);

    for (char **key = keys; *key; key++) {
        g_autofree char *folder = g_build_filename(projects, *key, NULL);
        sound &= visit_folder(VS_SCOPE_PROJECT, folder, NULL, visit, context);
    }
    for (char **id = ids; *id; id++) {
        g_autofree char *run = g_build_filename(runs, *id, NULL);
        g_autofree char *folder = vs_run_policy_folder(run);
        if (g_file_test(folder, G_FILE_TEST_IS_DIR) &&
            (vs_run_is_live(run) || vs_run_is_suspended(run)))
            sound &= visit_folder(VS_SCOPE_RUN, folder, run, visit, context);
    }
    return sound;
}
