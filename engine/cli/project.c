#include "engine/cli/project.h"

#include <stdlib.h>

#include "engine/cli/daily_verbs.h"
#include "engine/spec/project.h"
#include "host/base/escape.h"
#include "host/base/say.h"
#include "host/base/shell_words.h"
#include "host/base/typed_path.h"
#include "host/egress/policy_store.h"
#include "host/workspace/store.h"

static char *as_typed(char *const *options)
{
    g_autofree char *words = vs_shell_words(options);

    return vs_escape_name(words);
}

GStrv vs_project_options(const VsRequest *typed, GError **error)
{
    g_autofree char *here = realpath(".", NULL);
    g_autofree char *named = typed->workspace ? vs_expand_home(typed->workspace) : NULL;
    g_autofree char *folder = realpath(named ?: ".", NULL);
    g_autoptr(GError) cause = NULL;
    g_autoptr(VsProject) project = folder ? vs_project_load(folder, &cause) : NULL;

    if ((!project && !cause) || !vs_project_may_apply(typed))
        return g_new0(char *, 1);
    /* Their relative paths count from there. */
    if (g_strcmp0(here, folder) != 0) {
        vs_note("the workspace has saved options, which apply only when you are in it");
        return g_new0(char *, 1);
    }
    if (cause) {
        g_propagate_error(error, g_steal_pointer(&cause));
        return NULL;
    }

    g_auto(GStrv) changed = vs_project_changes(project);
    g_autofree char *words = as_typed(project->options);
    if (*changed) {
        g_autofree char *path = vs_escape_name(*changed);
        vs_refuse(error,
                  "%s has changed since this folder's options were saved, and a workload could "
                  "have done that\n  look it over, and then run: voidseal project save %s",
                  path, words);
        return NULL;
    }
    vs_say("with this folder's saved options: %s", words);
    return g_steal_pointer(&project->options);
}

int vs_project_save_here(char *const *options, const VsRequest *request)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *folder = vs_project_path(".", &error);

    if (!folder || !vs_project_save(folder, options, request, &error))
        return vs_cli_fail(error);

    g_autofree char *safe = vs_escape_name(folder), *words = as_typed(options);
    printf("runs in %s now begin with: %s\n", safe, words);
    return VS_EXIT_YES;
}

/* The folder itself may be long gone. */
static char *choose_folder(int argc, char **argv, GError **error)
{
    const char *typed = argc > 1 ? argv[1] : ".";

    if (!vs_check_relative(typed, error))
        return NULL;
    return realpath(typed, NULL) ?: g_canonicalize_filename(typed, NULL);
}

static void print_project(const VsProject *project, bool as_json)
{
    g_auto(GStrv) changed = vs_project_changes(project);
    g_autofree char *folder = vs_escape_name(project->folder), *words = as_typed(project->options);
    g_autoptr(json_t) pinned = json_array();

    if (!as_json)
        printf("project  %s\noptions  %s\n", folder, words);
    for (size_t i = 0; i < json_array_size(project->pins); i++) {
        g_autofree char *path =
            vs_path_decode(json_object_get(json_array_get(project->pins, i), "path"))
                ?: g_strdup("");
        g_autofree char *safe = vs_escape_name(path);
        bool has_changed = g_strv_contains((const char *const *)changed, path);

        json_array_append_new(
            pinned, json_pack("{so sb}", "path", vs_json_text(path), "changed", has_changed));
        if (!as_json)
            printf("pinned   %s%s\n", safe, has_changed ? " (changed)" : "");
    }

    g_autoptr(json_t) whole =
        json_pack("{so so sO}", "project", vs_json_text(project->folder), "options",
                  vs_json_strings(project->options), "pinned", pinned);
    if (as_json)
        vs_json_print(whole);
}

static int show(int argc, char **argv)
{
    gboolean as_json = false;
    const GOptionEntry entries[] = {VS_JSON_OPTION(&as_json), {NULL}};
    const VsUsage usage = {"project show", "[DIR]",
                           "Show a folder's saved options. Exits with 1 if it has none.", entries,
                           .max_operands = 1};
    g_autoptr(GError) error = NULL;
    g_autofree char *folder =
        vs_cli_parse(&usage, &argc, &argv, &error) ? choose_folder(argc, argv, &error) : NULL;
    g_autoptr(VsProject) project = folder ? vs_project_load(folder, &error) : NULL;

    if (error)
        return vs_cli_fail(error);
    if (project)
        print_project(project, as_json);
    else
        vs_say("%s has no saved options\n  voidseal project save OPTIONS... saves some", folder);
    return project ? VS_EXIT_YES : VS_EXIT_NO;
}

static int forget(int argc, char **argv)
{
    static const VsUsage usage = {"project forget", "[DIR]",
                                  "Drop a folder's saved options. Its grants and kept state stay.",
                                  .max_operands = 1};
    g_autoptr(GError) error = NULL;
    g_autofree char *folder =
        vs_cli_parse(&usage, &argc, &argv, &error) ? choose_folder(argc, argv, &error) : NULL;

    if (!folder || !vs_project_forget(folder, &error))
        return vs_cli_fail(error);

    g_autofree char *safe = vs_escape_name(folder);
    printf("forgot the options of %s\n", safe);
    return VS_EXIT_YES;
}

int vs_verb_project(int argc, char **argv)
{
    static const VsVerb verbs[] = {
        {"save", vs_verb_project_save, "Make these run options the current folder's defaults"},
        {"show", show, "Show a folder's saved options"},
        {"forget", forget, "Drop them"},
        {NULL}};

    return vs_cli_dispatch(verbs, argc, argv);
}
