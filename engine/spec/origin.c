#include "engine/spec/origin.h"

#include <stdlib.h>
#include <string.h>

#include "engine/spec/doors.h"
#include "engine/spec/foreign.h"
#include "engine/spec/inputs.h"
#include "engine/spec/project.h"
#include "engine/spec/values.h"
#include "host/base/say.h"
#include "host/base/typed_path.h"
#include "host/base/units.h"
#include "host/workspace/store.h"

#define START_AFRESH                                                                               \
    "  leave it out (if it is saved, with --no-project), or start a run without --from"

static const json_t *member(const VsSpec *spec, const char *key)
{
    return json_object_get(spec->origin->machine, key);
}

/* Applying a run's changes could have rewritten the profile that its options name. */
static bool check_pins(const VsSaved *origin, GError **error)
{
    g_auto(GStrv) changed =
        vs_project_changes(&(VsProject){.pins = json_object_get(origin->run, "pins")});

    return !*changed ||
           vs_refuse(error,
                     "%s has changed since the sandbox started, and a workload could have done "
                     "that\n  look it over, and then add --accept-changes",
                     *changed);
}

bool vs_origin_open(VsSpec *spec, const VsRequest *request, GError **error)
{
    if (!request->origin)
        return true;
    if (!(spec->origin = vs_saved_load(request->origin, error)))
        return false;
    spec->origin_kind = request->origin_kind;
    spec->root = vs_saved_has(spec->origin, "root");
    spec->sudo = vs_saved_has(spec->origin, "sudo");
    return spec->origin_kind == VS_ORIGIN_SNAPSHOT || request->accepts_changes ||
           check_pins(spec->origin, error);
}

int vs_origin_tier(const VsSpec *spec)
{
    return json_integer_value(member(spec, "tier")) != 0;
}

void vs_origin_take_sources(VsSpec *spec, bool wants_workspace)
{
    spec->workspace = vs_path_decode(member(spec, "workspace"));
    spec->wants_workspace = wants_workspace;
    spec->history = vs_saved_has(spec->origin, "history");
    vs_spec_no_inputs(spec);
}

static void add_options(json_t *list, const char *option, char *const *values)
{
    for (; values && *values; values++) {
        g_autofree char *words = g_strjoin(**values ? " " : "", option, *values, NULL);

        json_array_append_new(list, vs_path_encode(words));
    }
}

#define ADD_OPTION(list, option, value) add_options(list, option, (char *[]){value, NULL})

/* Those that only say what to put on the disk. */
static json_t *list_making_options(const VsRequest *request)
{
    json_t *list = json_array();

    add_options(list, "--in", request->inputs);
    add_options(list, "--include", request->include);
    add_options(list, "--bundle", request->bundles);
    add_options(list, "--package", request->packages);
    add_options(list, "--build-arg", request->build_args);
    ADD_OPTION(list, "--history", request->history);
    ADD_OPTION(list, "--release", request->release);
    ADD_OPTION(list, "--image", request->image);
    ADD_OPTION(list, "--dockerfile", request->dockerfile);
    ADD_OPTION(list, "--target", request->target);
    ADD_OPTION(list, "--devcontainer-file", request->devcontainer_file);
    ADD_OPTION(list, "--devcontainer", request->devcontainer ? "" : NULL);
    return list;
}

static bool contains(const json_t *list, const json_t *value)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        if (json_equal(json_array_get(list, i), value))
            return true;
    return false;
}

static void check_size(const VsSpec *spec, const char *option, const char *typed, uint64_t size,
                       VsProblems *problems)
{
    uint64_t saved = json_integer_value(member(spec, option + strlen("--")));
    g_autofree char *text =
        g_str_equal(option, "--cpus") ? g_strdup_printf("%ju", saved) : vs_format_size(saved);

    if (typed && size != saved)
        vs_problem(problems, (VsPlace){option}, "the snapshot has %s, which cannot change\n%s",
                   text, START_AFRESH);
}

/* An option may be given again, but none may be without effect. */
static void check_options(const VsSpec *spec, const VsRequest *request, VsProblems *problems)
{
    g_autoptr(json_t) making = list_making_options(request);
    g_autofree char *named = request->workspace ? vs_expand_home(request->workspace) : NULL;
    g_autofree char *workspace = named ? realpath(named, NULL) : NULL;
    const VsPlace place = {"--from"};

    for (size_t i = 0; i < json_array_size(making); i++)
        if (!contains(member(spec, "made_with"), json_array_get(making, i)))
            vs_problem(problems, place, "the snapshot was not made with %s\n%s",
                       json_string_value(json_array_get(making, i)), START_AFRESH);
    if ((request->root && !spec->root) || (request->sudo && !spec->sudo))
        vs_problem(problems, place, "the snapshot was not made with %s\n%s",
                   request->root && !spec->root ? "--root" : "--sudo", START_AFRESH);
    if (named && (!workspace || g_strcmp0(workspace, spec->workspace) != 0))
        vs_problem(problems, (VsPlace){"--workspace"}, "the snapshot has %s\n%s",
                   spec->workspace ?: "no workspace", START_AFRESH);
    if (spec->wants_workspace && !spec->workspace)
        vs_problem(problems, place,
                   "the profile needs a workspace, and the snapshot has none\n"
                   "  start a run without --from");
    if (spec->no_state && vs_saved_holds(spec->origin->folder, VS_SAVED_KEPT))
        vs_problem(problems, (VsPlace){"--no-state"},
                   "the snapshot has a copy of its project's kept state\n%s", START_AFRESH);
    check_size(spec, "--memory", request->memory, spec->memory, problems);
    check_size(spec, "--disk", request->disk, spec->disk, problems);
    check_size(spec, "--cpus", request->cpus, spec->cpus, problems);
    for (char **pack = spec->packs; *pack; pack++) {
        g_autoptr(json_t) name = vs_path_encode(*pack);

        if (!contains(member(spec, "packs"), name))
            vs_say("the snapshot was made without the pack %s, so this run has its grants but not "
                   "its programs or files",
                   *pack);
    }
}

static void check_boundary(const VsSpec *spec, VsProblems *problems)
{
    const VsPlace place = {spec->origin_kind == VS_ORIGIN_SNAPSHOT ? "--from" : "the options"};

    if (spec->tier >= 0 && spec->tier != vs_origin_tier(spec))
        vs_problem(problems, place,
                   "the saved sandbox is at tier %d, and cannot go on at tier %d\n"
                   "  use that tier, or start a new sandbox",
                   vs_origin_tier(spec), spec->tier);
    else if (spec->online && !json_is_true(json_object_get(spec->origin->run, "online")))
        vs_problem(problems, place,
                   "the saved sandbox was started with no network, and cannot be given one\n"
                   "  leave out the grants, or start a new sandbox");
    if (spec->parent_disk || (spec->foreign && !member(spec, "account")))
        vs_problem(problems, place,
                   "the saved sandbox has an image of its own\n  name no image or disk");
}

static void take_machine(VsSpec *spec)
{
    GStrv inherited = vs_paths_decode(json_object_get(spec->origin->run, "env"));

    inherited = vs_env_merge(inherited, spec->env);
    g_strfreev(spec->env);
    spec->env = inherited;
    spec->memory = json_integer_value(member(spec, "memory"));
    spec->disk = json_integer_value(member(spec, "disk"));
    spec->cpus = json_integer_value(member(spec, "cpus"));
    spec->disk_was_asked = false;
    spec->policy.substrate = VS_SUBSTRATE_VM;
    g_strfreev(spec->kept);
    spec->kept = vs_paths_decode(member(spec, "kept"));
    if (member(spec, "account") && !spec->foreign)
        spec->foreign = g_memdup2(&(VsForeign){.entrypoint = ""}, sizeof(VsForeign));
}

static void free_ports(GStrv publish)
{
    for (; publish && *publish; publish++) {
        g_autofree char *typed = *publish;

        *publish = g_strconcat("0:", strchr(typed, ':') ? strchr(typed, ':') + 1 : typed, NULL);
    }
}

static json_t *pin_settings(const char *workspace, GHashTable *paths)
{
    g_autoptr(GHashTable) settings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autofree char *here = g_get_current_dir();
    GHashTableIter each;
    void *path, *is_settings;

    for (g_hash_table_iter_init(&each, paths); g_hash_table_iter_next(&each, &path, &is_settings);)
        if (is_settings)
            g_hash_table_insert(settings,
                                g_build_filename(g_path_is_absolute(path) ? "/" : here, path, NULL),
                                is_settings);
    return vs_project_pins(workspace, settings);
}

void vs_origin_settle(VsSpec *spec, const VsRequest *request, VsProblems *problems)
{
    spec->made_with = list_making_options(request);
    spec->retold = json_copy(request->retold);
    if (spec->retold && spec->long_lived && spec->workspace)
        json_object_set_new(spec->retold, "pins", pin_settings(spec->workspace, problems->paths));
    if (spec->retold)
        vs_spec_pin_doors(spec,
                          !spec->origin || spec->origin_kind == VS_ORIGIN_SNAPSHOT ||
                              request->accepts_changes,
                          problems);
    if (request->frees_ports)
        free_ports(spec->publish);
    if (!spec->origin)
        return;
    check_boundary(spec, problems);
    if (spec->origin_kind == VS_ORIGIN_SNAPSHOT)
        check_options(spec, request, problems);
    take_machine(spec);
}

void vs_origin_take_account(VsSpec *spec)
{
    gsize size = 0;
    g_autofree guchar *account =
        spec->origin ? g_base64_decode(vs_json_string(spec->origin->machine, "account"), &size)
                     : NULL;

    if (size == sizeof spec->account)
        memcpy(&spec->account, account, size);
}

bool vs_origin_is_to_stop(const VsSpec *spec)
{
    return json_is_true(json_object_get(spec->retold, "to_stop"));
}

json_t *vs_origin_describe_machine(const VsSpec *spec)
{
    g_autofree char *account =
        spec->foreign ? g_base64_encode((const guchar *)&spec->account, sizeof spec->account)
                      : NULL;

    return json_pack("{si sI sI si sb sb ss* so sb sb sb so so sO}", "tier", spec->tier, "memory",
                     (json_int_t)spec->memory, "disk", (json_int_t)spec->disk, "cpus", spec->cpus,
                     "root", spec->root, "sudo", spec->sudo, "account", account, "workspace",
                     vs_path_encode(spec->workspace), "history", spec->history, "input",
                     spec->inputs->len || spec->workspace, "build", spec->build != NULL, "kept",
                     vs_paths_encode(spec->kept), "packs", vs_paths_encode(spec->packs),
                     "made_with", spec->made_with);
}

json_t *vs_origin_describe_run(const VsSpec *spec)
{
    json_t *run = json_copy(spec->retold);

    json_object_update_new(run, json_pack("{so sb sb}", "env", vs_paths_encode(spec->env), "online",
                                          spec->online, "terminal", spec->terminal));
    return run;
}
