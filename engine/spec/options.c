/* Turns each option's text into the node that a profile would have for it. */
#include "engine/spec/options.h"

#include <string.h>

#include "host/base/typed_path.h"

static VsNode *scalar(VsProfile *options, const char *option, const char *text)
{
    return vs_tree_add(options->tree, VS_NODE_SCALAR, (VsPlace){option}, text);
}

static VsNode *collection(VsProfile *options, const char *option, VsNodeKind kind)
{
    return vs_tree_add(options->tree, kind, (VsPlace){option}, NULL);
}

static void put(VsProfile *options, VsNode *map, const char *key, const char *text)
{
    const char *option = map->place.origin;

    vs_node_put(map, scalar(options, option, key), scalar(options, option, text));
}

static void read_value(VsProfile *options, const char *option, const char *text,
                       VsProblems *problems)
{
    if (text)
        vs_profile_set(options, option + strlen("--"), scalar(options, option, text), problems);
}

static VsNode *list_of(VsProfile *options, const char *option, char *const *texts)
{
    VsNode *list = collection(options, option, VS_NODE_LIST);

    for (; texts && *texts; texts++)
        g_ptr_array_add(list->values, scalar(options, option, *texts));
    return list;
}

static void read_env(VsProfile *options, char *const *entries, VsProblems *problems)
{
    VsNode *map = collection(options, "--env", VS_NODE_MAP);

    for (; entries && *entries; entries++) {
        const char *equals = strchrnul(*entries, '=');
        g_autofree char *name = g_strndup(*entries, equals - *entries);
        if (*equals)
            put(options, map, name, equals + 1);
        else
            vs_problem(problems, map->place,
                       "%s has no value, and no host variable goes in unasked\n"
                       "  write --env NAME=VALUE, or --env NAME=\"$NAME\" to pass your own",
                       vs_quoted(problems, name));
    }
    vs_profile_set(options, "env", map, problems);
}

/* The colon of PATH:NAME, or NULL when all of `entry` is the path. */
static const char *name_separator(const char *entry)
{
    g_autofree char *whole = vs_expand_home(entry);

    return vs_path_is_taken(whole) ? NULL : strrchr(entry, ':');
}

static void read_inputs(VsProfile *options, char *const *entries, VsProblems *problems)
{
    VsNode *list = collection(options, "--in", VS_NODE_LIST);

    for (; entries && *entries; entries++) {
        const char *colon = name_separator(*entries);
        g_autofree char *path = colon ? g_strndup(*entries, colon - *entries) : g_strdup(*entries);
        if (!*path || (colon && !colon[1])) {
            vs_problem(problems, list->place,
                       "%s has an empty path or name\n  write --in PATH or --in PATH:NAME",
                       vs_quoted(problems, *entries));
            continue;
        }
        VsNode *input = collection(options, "--in", VS_NODE_MAP);
        put(options, input, "source", path);
        if (colon)
            put(options, input, "name", colon + 1);
        g_ptr_array_add(list->values, input);
    }
    vs_profile_set(options, "inputs", list, problems);
}

VsProfile *vs_options_read(const VsRequest *request, VsProblems *problems)
{
    /* The host's own ports are the operator's to grant, so no profile has this key. */
    static const VsField allow_local = {"allow-local", .example = "localhost:8080"};
    /* Unlike a profile, the operator may write NAME@HOST. */
    static const VsField secrets = {"secrets", .example = "EXAMPLE_TOKEN"};
    VsProfile *options = vs_profile_new();

    read_value(options, "--tier", request->tier, problems);
    read_value(options, "--memory", request->memory, problems);
    read_value(options, "--cpus", request->cpus, problems);
    read_value(options, "--disk", request->disk, problems);
    read_value(options, "--timeout", request->timeout, problems);
    read_value(options, "--release", request->release, problems);
    read_inputs(options, request->inputs, problems);
    read_env(options, request->env, problems);
    vs_profile_set(options, "packages", list_of(options, "--package", request->packages), problems);
    vs_profile_set(options, "packs", list_of(options, "--pack", request->packs), problems);
    vs_profile_set(options, "bundles", list_of(options, "--bundle", request->bundles), problems);
    vs_profile_set(options, "allow", list_of(options, "--allow", request->allow), problems);
    vs_decode_texts(&secrets, list_of(options, "--secret", request->secrets), &options->secrets,
                    problems);
    vs_decode_texts(&allow_local, list_of(options, "--allow-local", request->allow_local),
                    &options->allow_local, problems);
    if (request->command && *request->command)
        options->command = g_strdupv(request->command);
    options->root = request->root;
    options->sudo = request->sudo;
    return options;
}
