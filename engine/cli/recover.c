/* voidseal recover: gets the results that a run could not deliver. */
#include "engine/cli/cli.h"
#include "engine/results/destination.h"
#include "engine/sandbox/recovery.h"
#include "host/base/escape.h"
#include "host/base/interrupt.h"
#include "host/base/say.h"
#include "host/extract/extract.h"

static void say_if_held(const VsExtracted *entry, void *clashed)
{
    g_autofree char *name = vs_escape_name(entry->path);

    if (entry->held)
        vs_say("held %s: %s", name, entry->held);
    *(bool *)clashed |= entry->clashed;
}

static bool extract(const char *outbox, const VsDestination *destination, GError **error)
{
    bool clashed = false;
    VsExtractRequest request = {
        .outbox = outbox, .destination = destination->path, .tell = say_if_held, .data = &clashed};

    if (!vs_extract(&request, error))
        return false;
    vs_say("results are in %s", destination->path);
    return !clashed ||
           vs_fail(error, "that folder could not take them all\n"
                          "  recover them to an empty one, on another filesystem if need be");
}

static bool repack_and_extract(const VsRecovery *recovery, const VsRunStore *store,
                               const VsDestination *destination, GError **error)
{
    g_autofree char *outbox = g_strdup_printf("%s/recovered-%d", store->folder, getpid());
    bool done = vs_recover_outbox(recovery, outbox, error) && extract(outbox, destination, error);

    unlink(outbox);
    return done;
}

static bool check(const VsRunInfo *run, const char *out, GError **error)
{
    if (run->quarantined)
        return vs_refuse(error,
                         "run %s's results need quarantine, so the host must not read them\n"
                         "  use voidseal quarantine retry %s --out DIR",
                         run->id, run->id);
    if (!out)
        return vs_refuse(error, "there is nowhere to put the results\n  add --out DIR");
    if (run->outbox)
        return true;
    if (!run->scratch || !g_file_test(run->scratch, G_FILE_TEST_EXISTS))
        return vs_refuse(error, "run %s has no unsaved work\n  see voidseal ps", run->id);
    if (g_file_test(run->scratch, G_FILE_TEST_IS_DIR))
        return vs_refuse(error,
                         "a container's unsaved results are plain files\n  copy them from %s/out",
                         run->scratch);
    return true;
}

static bool recover(const char *reference, const char *out, VsHypervisor like, GError **error)
{
    g_autofree char *folder = vs_run_find(reference, error);
    g_autoptr(VsRunStore) store = folder ? vs_run_open(folder, error) : NULL;
    g_autoptr(VsRunInfo) run = store ? vs_run_info(folder) : NULL;

    if (!run || (!run->outbox && !vs_run_check_here(folder, error)) || !check(run, out, error))
        return false;

    VsDestination *destination = vs_destination_claim(out, false, false, error);
    if (!destination)
        return false;

    bool done = run->outbox ? extract(run->outbox, destination, error)
                            : repack_and_extract(&(VsRecovery){.run = run, .like = like}, store,
                                                 destination, error);
    vs_destination_release(destination, !done);
    if (done && run->suspended)
        vs_say("the run is still suspended\n  voidseal resume %s", run->id);
    else if (done)
        vs_say("when you have all that you need: voidseal rm %s", run->id);
    return done;
}

int vs_verb_recover(int argc, char **argv)
{
    g_autofree char *out = NULL, *accel = NULL;
    const GOptionEntry entries[] = {
        VS_TEXT_OPTION("out", &out, "DIR", "Where the results land; must be absent or empty"),
        VS_TEXT_OPTION("accel", &accel, "NAME", "auto, kvm or tcg"),
        {NULL}};
    const VsUsage usage = {
        "recover", "RUN", "Get the results that a Tier 0 or 1 run could not deliver.",
        entries,   1,     1};
    g_autoptr(GError) error = NULL;

    vs_interrupt_install();
    if (!vs_cli_parse(&usage, &argc, &argv, &error) ||
        !recover(argv[1], out, (VsHypervisor){.accel = accel}, &error))
        return vs_cli_fail(error);
    return VS_EXIT_YES;
}
