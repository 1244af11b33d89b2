/* voidseal quarantine release and retry: the two ways in which files leave after a run. */
#include <string.h>
#include <sys/file.h>

#include "engine/cli/quarantine.h"
#include "engine/results/destination.h"
#include "engine/sandbox/recovery.h"
#include "guest/wire/io.h"
#include "host/base/escape.h"
#include "host/base/interrupt.h"
#include "host/base/say.h"
#include "host/store/files.h"

#define OUT_HELP "Where the files land; by default, in the run's folder"

int vs_print_fates(VsManifest *manifest, const char *out, bool as_json)
{
    if (as_json) {
        g_autoptr(json_t) whole =
            json_pack("{so so}", "out", vs_json_text(out), "files", vs_manifest_to_json(manifest));
        vs_json_print(whole);
    }
    VS_FOR_EACH_FILE (node, manifest) {
        const VsQuarantined *file = g_tree_node_value(node);

        if (as_json || file->status == VS_FILE_UNPACKED)
            continue;

        g_autofree char *line = file->result
                                    ? g_strdup_printf("%s -> %s/%s", file->path, out, file->result)
                                    : g_strdup_printf("%s is held: %s", file->path, file->reason);
        g_autofree char *safe = vs_escape_name(line);
        g_autofree char *note = file->note ? g_strdup_printf(" (%s)", file->note) : NULL;
        printf("%s%s\n", safe, note ?: "");
    }
    return vs_manifest_count(manifest, VS_FILE_HELD) ? VS_EXIT_NO : VS_EXIT_YES;
}

static VsDestination *claim(const char *out, const VsRunStore *store, bool force, GError **error)
{
    g_autofree char *own = g_build_filename(store->folder, "out", NULL);

    return vs_destination_claim(out ?: own, force || !out, false, error);
}

/* Only a whole hash says which bytes the operator meant. */
static bool choose_files(const VsQuarantine *quarantine, char **hashes, VsManifest *chosen,
                         GError **error)
{
    for (; *hashes; hashes++) {
        if (strlen(*hashes) != VS_SHA256_HEX_SIZE - 1)
            return vs_refuse(error,
                             "\"%s\" is not a SHA-256 hash\n"
                             "  copy all 64 digits from voidseal quarantine show %s",
                             *hashes, quarantine->id);
        if (!vs_choose_file(quarantine, *hashes, chosen, error))
            return false;
    }
    return true;
}

int vs_quarantine_release(int argc, char **argv)
{
    g_autofree char *out = NULL;
    gboolean disarmed = false, as_json = false;
    const GOptionEntry options[] = {
        VS_TEXT_OPTION("out", &out, "DIR", OUT_HELP),
        VS_FLAG_OPTION("disarmed", &disarmed, "Release inert copies, not the originals"),
        VS_JSON_OPTION(&as_json),
        {NULL}};
    const VsUsage usage = {"quarantine release",
                           "RUN SHA256...",
                           "Let raw originals out of quarantine. They are as dangerous as they\n"
                           "ever were. Each release is logged, and replaces no file.",
                           options,
                           2,
                           G_MAXINT};
    g_autoptr(GError) error = NULL;
    g_autoptr(VsRunStore) store = NULL;
    g_autoptr(VsQuarantine) quarantine = NULL;
    g_autoptr(GTree) chosen = vs_manifest_new();
    VsDestination *destination;

    vs_interrupt_install();
    if (!vs_cli_parse(&usage, &argc, &argv, &error) ||
        !(quarantine = vs_open_quarantine(argv[1], &store, &error)) ||
        !choose_files(quarantine, argv + 2, chosen, &error) ||
        !(destination = claim(out, store, true, &error)))
        return vs_cli_fail(error);

    bool done = vs_quarantine_fetch(quarantine, chosen, disarmed ? VS_MODE_DISARM : VS_MODE_RAW,
                                    destination->path, -1, &error);
    int status = vs_print_fates(chosen, destination->path, as_json);
    vs_destination_release(destination, true);
    return done ? status : vs_cli_fail(error);
}

static void say_counts(const VsQuarantine *quarantine, const char *out)
{
    size_t disarmed = vs_manifest_count(quarantine->manifest, VS_FILE_DISARMED);

    vs_say("came out: %zu%s%s; held: %zu\n  see voidseal quarantine show %s", disarmed,
           disarmed ? ", in " : "", disarmed ? out : "",
           vs_manifest_count(quarantine->manifest, VS_FILE_HELD), quarantine->id);
}

/* For a run whose guest died before it had packed /out. */
static bool repack(const VsRunStore *store, const VsQuarantine *quarantine, GError **error)
{
    g_autoptr(VsRunInfo) run = vs_run_info(store->folder);

    if (!run->scratch || !g_file_test(run->scratch, G_FILE_TEST_EXISTS))
        return vs_refuse(error,
                         "run %s has nothing left to take through quarantine\n"
                         "  see voidseal show %s",
                         run->id, run->id);
    vs_say("the run was cut off, so what it wrote in its last 10 s may be missing");
    return vs_recover_outbox(&(VsRecovery){.run = run, .like = quarantine->terms.like},
                             quarantine->outbox, error);
}

int vs_quarantine_retry(int argc, char **argv)
{
    g_autofree char *out = NULL;
    gboolean force = false;
    const GOptionEntry options[] = {
        VS_TEXT_OPTION("out", &out, "DIR", OUT_HELP),
        VS_FLAG_OPTION("force", &force, "Accept an --out that has contents"),
        {NULL}};
    const VsUsage usage = {"quarantine retry",
                           "RUN",
                           "Take a run's results through quarantine again, on the run's own terms.",
                           options,
                           1,
                           1};
    g_autoptr(GError) error = NULL;
    g_autoptr(VsRunStore) store = NULL;
    g_autoptr(VsQuarantine) quarantine = NULL;
    vs_autofd int lock = -1;

    vs_interrupt_install();
    if (!vs_cli_parse(&usage, &argc, &argv, &error) ||
        !(quarantine = vs_open_quarantine(argv[1], &store, &error)) ||
        (lock = vs_lock(quarantine->folder, LOCK_EX, &error)) < 0)
        return vs_cli_fail(error);

    VsDestination *destination = claim(out, store, force, &error);
    if (!destination)
        return vs_cli_fail(error);

    VsQuarantineOut to = {
        .folder = destination->path, .replace = force || !out, .progress = VS_EMIT_NOTE};
    bool done = (vs_quarantine_has_originals(quarantine) || repack(store, quarantine, &error)) &&
                vs_quarantine_process(quarantine, &to, &error);
    if (done)
        say_counts(quarantine, destination->path);
    vs_destination_release(destination, true);
    return done ? VS_EXIT_YES : vs_cli_fail(error);
}
