/* net status: every grant and loosened mode in force, and where each comes from. */
#include <stdio.h>
#include <time.h>

#include "engine/cli/net.h"
#include "host/base/escape.h"
#include "host/base/units.h"

static void collect(const VsPolicy *policy, const char *where, void *status)
{
    int64_t now = time(NULL);
    VsMode mode = vs_policy_mode(policy, now);

    for (size_t i = 0; i < policy->count; i++) {
        if (!vs_policy_heeds(policy, &policy->grants[i], now))
            continue;
        json_t *grant = vs_grant_json(&policy->grants[i]);
        json_object_set_new(grant, "where", vs_json_text(where));
        json_array_append_new(json_object_get(status, "grants"), grant);
    }
    if (mode != VS_MODE_ENFORCE)
        json_array_append_new(json_object_get(status, "modes"),
                              json_pack("{ss so sI}", "mode", vs_mode_names[mode], "where",
                                        vs_json_text(where), "expires",
                                        (json_int_t)policy->mode_until));
}

static void print_row(const char *subject, const char *layer, const json_t *entry)
{
    json_int_t expires = vs_json_integer(entry, "expires");
    g_autofree char *where = vs_escape_name(vs_json_string(entry, "where"));
    g_autofree char *left = expires ? vs_format_duration((expires - time(NULL)) * 1000) : NULL;

    printf("%-40s %s%s%s%s%s%s\n", subject, layer, *where ? " " : "", where,
           json_is_true(json_object_get(entry, "local")) ? ", local" : "",
           left ? ", expires in " : "", left ?: "");
}

static void print_status(const json_t *status)
{
    const json_t *grants = json_object_get(status, "grants"), *entry;
    size_t i;

    json_array_foreach (grants, i, entry)
        print_row(vs_json_string(entry, "grant"), vs_json_string(entry, "layer"), entry);
    json_array_foreach (json_object_get(status, "modes"), i, entry)
        print_row("(any public host)", vs_json_string(entry, "mode"), entry);
    if (!json_array_size(grants))
        puts("No host is granted. To grant one: voidseal net allow HOST");
}

int vs_net_status(int argc, char **argv)
{
    g_autofree char *project = NULL, *run = NULL;
    gboolean as_json = false;
    const GOptionEntry options[] = {
        {"project", 0, 0, G_OPTION_ARG_FILENAME, &project, "Only what this workspace gets", "DIR"},
        {"run", 0, 0, G_OPTION_ARG_FILENAME, &run, "Only what this run gets", "RUN"},
        {"json", 0, 0, G_OPTION_ARG_NONE, &as_json, "Print JSON"},
        {NULL}};
    const VsUsage usage = {
        "net status", NULL,
        "Lists the global grants, and those of each project, and live or suspended run.", options};
    g_autoptr(json_t) status = json_pack("{s[] s[]}", "grants", "modes");
    vs_autopolicy VsPolicy policy = {0};
    g_autoptr(GError) error = NULL;
    bool sound = true;

    if (!vs_cli_parse(&usage, &argc, &argv, &error))
        return vs_cli_fail(error);
    if (!project && !run)
        sound = vs_net_survey(collect, status);
    else if (vs_net_load(&policy, run, project, &error))
        collect(&policy, NULL, status);
    else
        return vs_cli_fail(error);
    if (as_json)
        vs_json_print(status);
    else
        print_status(status);
    return sound ? VS_EXIT_YES : VS_EXIT_ERROR;
}
