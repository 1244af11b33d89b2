/* voidseal profile list|show: profiles as a run would get them, tier defaults included. */
#include <stdio.h>
#include <string.h>

#include "engine/cli/cli.h"
#include "engine/cli/rows.h"
#include "engine/spec/build.h"
#include "engine/spec/foreign.h"
#include "engine/spec/lookup.h"
#include "engine/spec/spec.h"
#include "host/base/escape.h"
#include "host/base/json.h"
#include "host/base/shell_words.h"
#include "host/base/units.h"

static bool parse_with_json(VsUsage usage, int *argc, char ***argv, gboolean *json, GError **error)
{
    const GOptionEntry options[] = {
        {"json", 0, 0, G_OPTION_ARG_NONE, json, "Print JSON", NULL},
        {NULL},
    };

    usage.options = options;
    return vs_cli_parse(&usage, argc, argv, error);
}

static json_t *summarise(char *name)
{
    g_autoptr(VsProblems) problems = vs_problems_new();
    g_autofree char *path = vs_profile_find(name, problems);
    g_autoptr(GError) error = NULL;
    g_autoptr(VsSpec) spec =
        vs_spec_make(&(VsRequest){.profile = name, .describing = true}, &error);

    return json_pack("{so so so so sb so}", "name", vs_json_text(name), "tier",
                     spec ? json_integer(spec->tier) : json_null(), "description",
                     vs_json_text(spec ? spec->description : NULL), "path", vs_json_text(path),
                     "valid", spec != NULL, "error", vs_json_text(spec ? NULL : error->message));
}

static void print_table(const json_t *summaries)
{
    int width = strlen("NAME");

    for (size_t i = 0; i < json_array_size(summaries); i++)
        width = MAX(width, (int)strlen(vs_json_string(json_array_get(summaries, i), "name")));
    printf("%-*s  TIER  DESCRIPTION\n", width, "NAME");
    for (size_t i = 0; i < json_array_size(summaries); i++) {
        const json_t *summary = json_array_get(summaries, i);
        g_autofree char *name = vs_escape_name(vs_json_string(summary, "name"));
        g_autofree char *description = vs_escape_name(vs_json_string(summary, "description"));
        if (json_is_true(json_object_get(summary, "valid")))
            printf("%-*s  %-4d  %s\n", width, name, (int)vs_json_integer(summary, "tier"),
                   description);
        else
            printf("%-*s  -     invalid; see voidseal check %s\n", width, name, name);
    }
}

static int list_profiles(int argc, char **argv)
{
    const VsUsage usage = {"profile list", NULL, "List your own profiles and the shipped ones."};
    g_autoptr(GError) error = NULL;
    gboolean json = false;

    if (!parse_with_json(usage, &argc, &argv, &json, &error))
        return vs_cli_fail(error);
    g_auto(GStrv) names = vs_profile_names();
    g_autoptr(json_t) summaries = json_array();
    for (char **name = names; *name; name++)
        json_array_append_new(summaries, summarise(*name));
    if (json)
        vs_json_print(summaries);
    else
        print_table(summaries);
    return VS_EXIT_YES;
}

static json_t *describe_services(const GPtrArray *services)
{
    json_t *described = json_array();

    for (guint i = 0; i < services->len; i++) {
        const VsService *service = services->pdata[i];
        json_array_append_new(
            described, json_pack("{so so so sI}", "name", vs_json_text(service->name), "command",
                                 vs_json_strings(service->command), "ready",
                                 service->ready ? vs_json_strings(service->ready) : json_null(),
                                 "ready_within_ms", (json_int_t)service->patience_ms));
    }
    return described;
}

static void print_json(const VsSpec *spec)
{
    g_autoptr(json_t) profile = json_object();
    json_t *inputs = json_array();

    for (guint i = 0; i < spec->inputs->len; i++) {
        const VsInput *input = spec->inputs->pdata[i];
        json_array_append_new(inputs, json_pack("{so so so}", "source", vs_json_text(input->source),
                                                "name", vs_json_text(input->name), "sha256",
                                                vs_json_text(input->sha256)));
    }
    json_object_set_new(profile, "name", vs_json_text(spec->profile));
    json_object_set_new(profile, "tier", json_integer(spec->tier));
    json_object_set_new(profile, "description", vs_json_text(spec->description));
    json_object_set_new(profile, "path", vs_json_text(spec->profile_path));
    json_object_set_new(profile, "image",
                        vs_json_text(spec->foreign ? spec->foreign->reference->text : NULL));
    json_object_set_new(profile, "entrypoint", vs_json_strings(spec->command));
    json_object_set_new(profile, "inputs", inputs);
    json_object_set_new(profile, "packages", vs_json_strings(spec->packages));
    json_object_set_new(profile, "packs", vs_json_strings(spec->packs));
    json_object_set_new(profile, "allow", vs_json_strings(spec->allow));
    json_object_set_new(profile, "secrets", vs_json_strings(spec->secrets));
    json_object_set_new(profile, "env", vs_json_variables(spec->env));
    json_object_set_new(profile, "services", describe_services(spec->services));
    json_object_set_new(profile, "build", vs_build_describe(spec->build));
    json_object_set_new(profile, "prepare", vs_json_text(spec->prepare));
    json_object_set_new(profile, "setup", vs_json_text(spec->setup));
    json_object_set_new(profile, "bundles", vs_json_strings(spec->bundles));
    json_object_set_new(profile, "workspace", json_boolean(spec->wants_workspace));
    json_object_set_new(profile, "screen", json_boolean(spec->policy.screen));
    json_object_set_new(
        profile, "release_limits",
        !spec->policy.screen
            ? json_null()
            : json_pack("{sI sI sI}", "file_bytes", (json_int_t)spec->release_limits.file_bytes,
                        "files_per_run", (json_int_t)spec->release_limits.files_per_run,
                        "runs_per_day", (json_int_t)spec->release_limits.runs_per_day));
    json_object_update(profile, spec->screening);
    json_object_set(profile, "parameters", spec->parameters);
    json_object_set_new(profile, "root", json_boolean(spec->root));
    json_object_set_new(profile, "sudo", json_boolean(spec->sudo));
    json_object_set_new(profile, "release", json_string(spec->release));
    json_object_set_new(profile, "memory_bytes", json_integer(spec->memory));
    json_object_set_new(profile, "cpus", json_integer(spec->cpus));
    json_object_set_new(profile, "disk_bytes", json_integer(spec->disk));
    json_object_set_new(profile, "timeout_ms", json_integer(spec->timeout_ms));
    vs_json_print(profile);
}

static char *word_parameter(const json_t *parameter)
{
    const char *preset = vs_json_string(parameter, "default");
    const char *unless = vs_json_string(parameter, "unless");
    const char *description = vs_json_string(parameter, "description");

    return g_strconcat(vs_json_string(parameter, "name"), " (", vs_json_string(parameter, "type"),
                       *preset ? ", default " : "", preset,
                       json_is_true(json_object_get(parameter, "required")) ? ", required" : "",
                       *unless ? " unless " : "", unless, *description ? "): " : ")", description,
                       NULL);
}

static char *word_text(const json_t *text)
{
    return g_strdup(json_string_value(text));
}

static char *word_column(const json_t *name)
{
    return g_strconcat("the column ", json_string_value(name), NULL);
}

static char *word_limits(const VsReleaseLimits *limits)
{
    g_autofree char *size = vs_format_size(limits->file_bytes);

    return g_strdup_printf("releases at most %s a file, %d files a run and %d runs a day", size,
                           (int)limits->files_per_run, (int)limits->runs_per_day);
}

static void print_text(const VsSpec *spec)
{
    g_autofree char *tier = g_strdup_printf("%d", spec->tier);
    g_autofree char *command = vs_shell_words(spec->command);
    g_autofree char *memory = vs_format_size(spec->memory), *disk = vs_format_size(spec->disk);
    g_autofree char *cpus = g_strdup_printf("%u", spec->cpus);
    g_autofree char *timeout = vs_format_duration(spec->timeout_ms);
    g_autofree char *screen = spec->policy.screen ? word_limits(&spec->release_limits) : NULL;

    vs_print_row("name", spec->profile);
    vs_print_row("tier", tier);
    vs_print_row("description", spec->description);
    vs_print_row("path", spec->profile_path);
    vs_print_row("image", spec->foreign ? spec->foreign->reference->text : NULL);
    for (guint i = 0; i < spec->services->len; i++) {
        const VsService *service = spec->services->pdata[i];
        g_autofree char *words = vs_shell_words(service->command);
        g_autofree char *row = g_strconcat(service->name, ": ", words, NULL);
        vs_print_row(i ? "" : "services", row);
    }
    g_autofree char *build = vs_build_words(spec->build);
    vs_print_row("build", build);
    vs_print_row("prepare", spec->prepare);
    vs_print_row("setup", spec->setup);
    vs_print_row("entrypoint", command);
    vs_print_json_rows("parameters", spec->parameters, word_parameter);
    vs_print_row("workspace", spec->wants_workspace ? "the current folder, or --workspace" : NULL);
    for (guint i = 0; i < spec->inputs->len; i++) {
        const VsInput *input = spec->inputs->pdata[i];
        g_autofree char *row =
            g_strdup_printf("/in/%s from %s%s%s", input->name, input->source,
                            input->sha256 ? "\n  sha256 " : "", input->sha256 ?: "");
        vs_print_row(i ? "" : "inputs", row);
    }
    vs_print_rows("packages", spec->packages);
    vs_print_rows("packs", spec->packs);
    vs_print_rows("bundles", spec->bundles);
    vs_print_rows("allow", spec->allow);
    vs_print_rows("secrets", spec->secrets);
    vs_print_rows("env", spec->env);
    vs_print_row("screen", screen);
    vs_print_json_rows("outputs", json_object_get(spec->screening, "outputs"), word_text);
    vs_print_json_rows("public", json_object_get(spec->screening, "public_inputs"), word_text);
    vs_print_json_rows("public", json_object_get(spec->screening, "public_columns"), word_column);
    vs_print_json_rows("patterns", json_object_get(spec->screening, "patterns"), word_text);
    vs_print_row("root", spec->root ? "true" : "false");
    vs_print_row("sudo", spec->sudo ? "true" : "false");
    vs_print_row("release", spec->release);
    vs_print_row("memory", memory);
    vs_print_row("cpus", cpus);
    vs_print_row("disk", disk);
    vs_print_row("timeout", timeout);
}

static int show_profile(int argc, char **argv)
{
    const VsUsage usage = {"profile show", "NAME", "Show a profile, with its tier's defaults.",
                           .min_operands = 1, .max_operands = 1};
    g_autoptr(GError) error = NULL;
    gboolean json = false;

    if (!parse_with_json(usage, &argc, &argv, &json, &error))
        return vs_cli_fail(error);
    g_autoptr(VsSpec) spec =
        vs_spec_make(&(VsRequest){.profile = argv[1], .describing = true}, &error);
    if (!spec)
        return vs_cli_fail(error);
    if (json)
        print_json(spec);
    else
        print_text(spec);
    return VS_EXIT_YES;
}

int vs_verb_profile(int argc, char **argv)
{
    static const VsVerb verbs[] = {
        {"list", list_profiles, "List your own profiles and the shipped ones"},
        {"show", show_profile, "Show one profile"},
        {NULL},
    };

    return vs_cli_dispatch(verbs, argc, argv);
}
