/* voidseal standby start|stop|status. */
#include "backends/registry/registry.h"
#include "engine/cli/machine_options.h"
#include "engine/launch/accel.h"
#include "engine/run/foreign.h"
#include "engine/sandbox/layers.h"
#include "engine/spec/binding.h"
#include "engine/standby/pool.h"
#include "host/base/escape.h"
#include "host/base/interrupt.h"
#include "host/base/units.h"
#include "host/store/runs.h"

#define DEFAULT_IDLE "30m"

static bool start_pool(const VsRequest *request, int count, const char *idle, GError **error)
{
    g_autoptr(VsSpec) spec = vs_spec_make(request, error);
    g_autoptr(VsLaunchConfig) config = NULL;
    int64_t idle_ms;

    if (!spec || !vs_spec_bind_backend(spec, error) || !vs_foreign_fetch(spec, false, error))
        return false;

    const VsBackend *backend = spec->backend;
    if (count < 1 || count > VS_POOL_MAX_COUNT)
        return vs_refuse(error, "--count %d is out of range\n  use 1 to %d", count,
                         VS_POOL_MAX_COUNT);
    if (!vs_parse_duration(idle, &idle_ms) || !idle_ms)
        return vs_refuse(error, "--idle \"%s\" is not a duration\n  write it like 30m", idle);
    if (spec->policy.cold_only)
        return vs_refuse(error, "tier 3 always boots cold, so it has no standby");
    if (!backend->is_vm)
        return vs_refuse(error,
                         "only VMs can stand by, and this would use the %s backend\n"
                         "  add --backend %s to this and to the runs",
                         backend->name, vs_backend_default(true)->name);
    return vs_spec_bind_build(spec, error) &&
           (config = vs_launch_config_on(backend, spec, vs_layers_image(spec, NULL, false, error),
                                         error)) &&
           vs_accel_choose(config, spec->accel, error) &&
           vs_pool_start(config, spec, count, idle_ms, error);
}

static int start(int argc, char **argv)
{
    static VsRequest o;
    static int count = 2;
    static char *idle;
    static const GOptionEntry entries[] = {
        {"count", 0, 0, G_OPTION_ARG_INT, &count, "How many VMs to keep ready; 2 by default", "N"},
        VS_TEXT_OPTION("idle", &idle, "TIME",
                       "Stop after this long unused; " DEFAULT_IDLE " by default"),
        VS_MACHINE_OPTIONS(o),
        {NULL}};
    static const VsUsage usage = {
        "standby start", NULL,
        "Keep VMs restored and paused. Each serves one run of the same image,\n"
        "memory, CPUs and disk, and is then replaced.",
        entries};
    g_autoptr(GError) error = NULL;

    o.describing = true;
    vs_interrupt_install();
    if (!vs_cli_parse(&usage, &argc, &argv, &error) ||
        !start_pool(&o, count, idle ?: DEFAULT_IDLE, &error))
        return vs_cli_fail(error);
    printf("%d VM%s on standby\n", count, count == 1 ? "" : "s");
    return VS_EXIT_YES;
}

static int stop(int argc, char **argv)
{
    static const VsUsage usage = {"standby stop", NULL,
                                  "End every standby VM. Runs that have taken one go on."};
    g_autoptr(GError) error = NULL;

    if (!vs_cli_parse(&usage, &argc, &argv, &error))
        return vs_cli_fail(error);

    g_autoptr(json_t) pools = vs_pool_list();
    for (size_t i = 0; i < json_array_size(pools); i++)
        if (!vs_pool_stop(json_array_get(pools, i), &error))
            return vs_cli_fail(error);
    vs_run_sweep(false);
    puts(json_array_size(pools) ? "standby stopped" : "nothing is on standby");
    return VS_EXIT_YES;
}

static void print_pool(const json_t *pool)
{
    g_autofree char *memory = vs_format_size(vs_json_integer(pool, "memory"));
    g_autofree char *idle = vs_format_duration(vs_json_integer(pool, "idle_ms"));
    g_autofree char *profile = vs_escape_name(vs_json_string(pool, "profile"));

    printf("%lld of %lld ready: tier %lld%s%s, memory %s, cpus %lld; stops after %s unused\n",
           vs_json_integer(pool, "ready"), vs_json_integer(pool, "count"),
           vs_json_integer(pool, "tier"), *profile ? ", profile " : "", profile, memory,
           vs_json_integer(pool, "cpus"), idle);
}

static int status(int argc, char **argv)
{
    gboolean as_json = false;
    const GOptionEntry entries[] = {VS_JSON_OPTION(&as_json), {NULL}};
    const VsUsage usage = {"standby status", NULL, "List the standby pools.", entries};
    g_autoptr(GError) error = NULL;

    if (!vs_cli_parse(&usage, &argc, &argv, &error))
        return vs_cli_fail(error);

    g_autoptr(json_t) pools = vs_pool_list();
    if (as_json)
        vs_json_print(pools);
    else if (!json_array_size(pools))
        puts("nothing is on standby");
    for (size_t i = 0; !as_json && i < json_array_size(pools); i++)
        print_pool(json_array_get(pools, i));
    return VS_EXIT_YES;
}

int vs_verb_standby(int argc, char **argv)
{
    static const VsVerb verbs[] = {{"start", start, "Keep VMs restored and paused"},
                                   {"stop", stop, "End every standby VM"},
                                   {"status", status, "List the standby pools"},
                                   {NULL}};

    return vs_cli_dispatch(verbs, argc, argv);
}
