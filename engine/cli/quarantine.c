/* voidseal quarantine: lists and shows what runs have in quarantine. */
#include "engine/cli/quarantine.h"

#include <string.h>

#include "engine/cli/quarantine_verbs.h"
#include "engine/quarantine/release_log.h"
#include "engine/quarantine/screened.h"
#include "host/base/escape.h"
#include "host/base/interrupt.h"
#include "host/base/say.h"
#include "host/base/units.h"
#include "host/store/paths.h"

#define SHORTEST_PREFIX 8

VsQuarantine *vs_open_quarantine(const char *reference, VsRunStore **store, GError **error)
{
    g_autofree char *folder = vs_run_find(reference, error);

    return folder && (*store = vs_run_open(folder, error)) ? vs_quarantine_load(folder, error)
                                                           : NULL;
}

bool vs_choose_file(const VsQuarantine *quarantine, const char *hash, VsManifest *chosen,
                    GError **error)
{
    const VsQuarantined *found = NULL;

    VS_FOR_EACH_FILE (node, quarantine->manifest) {
        const VsQuarantined *file = g_tree_node_value(node);

        if (g_ascii_strncasecmp(file->sha256, hash, strlen(hash)) != 0)
            continue;
        if (found && !g_str_equal(found->sha256, file->sha256))
            return vs_refuse(error, "%s begins more than one hash\n  type more of it", hash);
        found = found ?: file;
    }
    if (!found)
        return vs_refuse(error,
                         "run %s has no file with the hash %s\n  see voidseal quarantine show %s",
                         quarantine->id, hash, quarantine->id);
    if (!vs_quarantine_has_originals(quarantine))
        return vs_refuse(error,
                         "run %s kept no originals, as every file came out unchanged\n"
                         "  voidseal show %s says where they are",
                         quarantine->id, quarantine->id);
    vs_manifest_add_copy(chosen, found);
    return true;
}

static json_t *summarise(const VsQuarantine *quarantine, const json_t *run)
{
    return json_pack("{ss ss sI sO? sb sb sb si sI}", "id", quarantine->id, "created",
                     vs_json_string(run, "created"), "tier", (json_int_t)quarantine->terms.tier,
                     "profile", json_object_get(run, "profile"), "screened",
                     vs_quarantine_is_screened(quarantine), "complete", quarantine->complete,
                     "originals_kept", vs_quarantine_has_originals(quarantine), "files",
                     g_tree_nnodes(quarantine->manifest), "held",
                     (json_int_t)vs_manifest_count(quarantine->manifest, VS_FILE_HELD));
}

static void print_list(const json_t *list)
{
    printf("%-12s  %-20s  %-4s  %-6s  %-6s  %s\n", "RUN", "CREATED", "TIER", "FILES", "HELD",
           "PROFILE");
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *run = json_array_get(list, i);
        g_autofree char *profile = vs_escape_name(vs_json_string(run, "profile"));

        printf("%-12s  %-20s  %-4lld  %-6lld  %-6lld  %s%s\n", vs_json_string(run, "id"),
               vs_json_string(run, "created"), vs_json_integer(run, "tier"),
               vs_json_integer(run, "files"), vs_json_integer(run, "held"),
               *profile ? profile : "-",
               json_is_true(json_object_get(run, "complete")) ? "" : "  (unfinished: retry it)");
    }
}

static int list(int argc, char **argv)
{
    gboolean as_json = false;
    const GOptionEntry options[] = {VS_JSON_OPTION(&as_json), {NULL}};
    const VsUsage usage = {"quarantine list", NULL,
                           "List the runs that have originals in quarantine.", options};
    g_autoptr(GError) error = NULL;

    if (!vs_cli_parse(&usage, &argc, &argv, &error))
        return vs_cli_fail(error);

    g_autoptr(json_t) runs = vs_run_list(true), listed = json_array();
    g_autofree char *all = vs_state_path("runs");
    int status = VS_EXIT_YES;
    for (size_t i = 0; i < json_array_size(runs); i++) {
        const json_t *run = json_array_get(runs, i);
        g_autofree char *folder = g_build_filename(all, vs_json_string(run, "id"), NULL);
        g_autoptr(VsQuarantine) quarantine = vs_quarantine_load(folder, &error);

        if (!quarantine && error->code != VS_ERROR_REFUSED)
            status = vs_cli_fail(error);
        g_clear_error(&error);
        if (quarantine && !json_is_true(json_object_get(run, "live")) &&
            (vs_quarantine_has_originals(quarantine) || *vs_json_string(run, "scratch") ||
             (quarantine->terms.failed && vs_screened_has_errors(quarantine->folder))))
            json_array_append_new(listed, summarise(quarantine, run));
    }
    if (as_json)
        vs_json_print(listed);
    else
        print_list(listed);
    return status;
}

static void print_file(const VsQuarantined *file)
{
    g_autofree char *size = vs_format_size(file->size);
    g_autofree char *text = g_strdup_printf(
        "%s\n  %s, %s%s%s\n  %s%s", file->path, file->type, size, *file->sha256 ? ", " : "",
        file->sha256,
        file->status == VS_FILE_HELD       ? "held: "
        : file->status == VS_FILE_DISARMED ? "came out as "
                                           : "unpacked",
        file->reason ?: file->result ?: "");
    g_autofree char *safe = vs_escape_text(text);

    puts(safe);
    if (file->note) {
        g_autofree char *note = vs_escape_name(file->note);
        printf("  %s\n", note);
    }
}

static void print_quarantine(const VsQuarantine *quarantine, const json_t *releases)
{
    const char *id = quarantine->id;

    VS_FOR_EACH_FILE (node, quarantine->manifest)
        print_file(g_tree_node_value(node));
    for (size_t i = 0; i < json_array_size(releases); i++) {
        const json_t *release = json_array_get(releases, i);
        g_autofree char *line =
            g_strdup_printf("released %s by %s: %s (%s) to %s", vs_json_string(release, "time"),
                            vs_json_string(release, "user"), vs_json_string(release, "path"),
                            vs_json_string(release, "form"), vs_json_string(release, "out"));
        g_autofree char *safe = vs_escape_name(line);
        printf("%s%s\n", i ? "" : "\n", safe);
    }
    if (vs_screened_has_errors(quarantine->folder))
        printf("the workload %s: voidseal quarantine errors %s\n",
               quarantine->terms.failed ? "failed" : "wrote to stderr", id);
    if (!quarantine->complete)
        printf("quarantine did not finish: voidseal quarantine retry %s\n", id);
    else if (!g_tree_nnodes(quarantine->manifest))
        puts("the run left no files");
    if (!vs_quarantine_has_originals(quarantine) || !g_tree_nnodes(quarantine->manifest))
        return;
    putchar('\n');
    if (!vs_quarantine_is_screened(quarantine))
        printf("read a text:       voidseal quarantine show %s SHA256\n", id);
    printf("get an inert copy: voidseal quarantine release %s SHA256 --disarmed --out DIR\n"
           "get the original:  voidseal quarantine release %s SHA256 --out DIR\n",
           id, id);
}

static bool print_text(const VsQuarantine *quarantine, const char *hash, GError **error)
{
    g_autoptr(GTree) chosen = vs_manifest_new();

    if (vs_quarantine_is_screened(quarantine))
        return vs_refuse(error,
                         "run %s is screened, so its texts leave only by a logged release\n"
                         "  voidseal quarantine release %s SHA256 --disarmed --out DIR",
                         quarantine->id, quarantine->id);
    if (strlen(hash) < SHORTEST_PREFIX)
        return vs_refuse(error, "\"%s\" is too short for a hash\n  give at least %d digits", hash,
                         SHORTEST_PREFIX);
    if (!vs_choose_file(quarantine, hash, chosen, error) ||
        !vs_quarantine_fetch(quarantine, chosen, VS_MODE_TEXT, NULL, STDOUT_FILENO, error))
        return false;

    const VsQuarantined *file = g_tree_node_value(g_tree_node_first(chosen));
    return file->status == VS_FILE_DISARMED ||
           vs_refuse(error,
                     "cannot show %s: %s\n  a picture or a document needs release --disarmed",
                     file->path, file->reason);
}

static int show(int argc, char **argv)
{
    gboolean as_json = false;
    const GOptionEntry options[] = {VS_JSON_OPTION(&as_json), {NULL}};
    const VsUsage usage = {
        "quarantine show",
        "RUN [SHA256]",
        "List a run's files with their types, hashes and fates. With a hash, or\n"
        "the start of one, print that text with its controls made visible.",
        options,
        1,
        2};
    g_autoptr(GError) error = NULL;
    g_autoptr(VsRunStore) store = NULL;
    g_autoptr(VsQuarantine) quarantine = NULL;

    if (!vs_cli_parse(&usage, &argc, &argv, &error) ||
        (argc > 2 && as_json &&
         !vs_refuse(&error, "--json is for the list of files\n  leave it or the hash out")) ||
        !(quarantine = vs_open_quarantine(argv[1], &store, &error)))
        return vs_cli_fail(error);
    if (argc > 2) {
        vs_interrupt_install();
        return print_text(quarantine, argv[2], &error) ? VS_EXIT_YES : vs_cli_fail(error);
    }

    g_autoptr(json_t) releases = vs_release_log_read(quarantine->id);
    if (!as_json) {
        print_quarantine(quarantine, releases);
        return VS_EXIT_YES;
    }

    g_autoptr(json_t) run = vs_run_describe(store->folder), whole = summarise(quarantine, run);
    json_object_set_new(whole, "files", vs_manifest_to_json(quarantine->manifest));
    json_object_set(whole, "releases", releases);
    vs_json_print(whole);
    return VS_EXIT_YES;
}

static int errors(int argc, char **argv)
{
    const VsUsage usage = {
        "quarantine errors",
        "RUN",
        "Print what a screened run wrote to stderr. It is not screened, and may\n"
        "quote the private data, so it is logged as a release.",
        (const GOptionEntry[]){{NULL}},
        1,
        1};
    g_autoptr(GError) error = NULL;
    g_autoptr(VsRunStore) store = NULL;
    g_autoptr(VsQuarantine) quarantine = NULL;
    g_autofree char *text = NULL;

    if (!vs_cli_parse(&usage, &argc, &argv, &error) ||
        !(quarantine = vs_open_quarantine(argv[1], &store, &error)) ||
        (!vs_quarantine_is_screened(quarantine) &&
         !vs_refuse(&error, "run %s is not screened\n  see voidseal logs %s", quarantine->id,
                    quarantine->id)) ||
        !(text = vs_screened_release_errors(quarantine->folder, quarantine->id, &error)))
        return vs_cli_fail(error);
    fputs(text, stdout);
    if (!*text)
        vs_say("run %s kept nothing from stderr", quarantine->id);
    return VS_EXIT_YES;
}

int vs_verb_quarantine(int argc, char **argv)
{
    static const VsVerb verbs[] = {
        {"list", list, "List the runs that have originals in quarantine"},
        {"show", show, "List a run's files, or print one text"},
        {"errors", errors, "Print what a screened run wrote to stderr"},
        {"release", vs_quarantine_release, "Let files out by their hashes, and log it"},
        {"retry", vs_quarantine_retry, "Take a run's results through quarantine again"},
        {NULL},
    };

    return vs_cli_dispatch(verbs, argc, argv);
}
