/* voidseal disarm: takes files that the user received through quarantine. The host copies their
 * bytes into an outbox, and looks at none of them. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "backends/registry/registry.h"
#include "engine/cli/quarantine.h"
#include "engine/cli/quarantine_verbs.h"
#include "engine/quarantine/rules.h"
#include "engine/results/destination.h"
#include "guest/wire/io.h"
#include "guest/wire/outbox_stream.h"
#include "host/base/interrupt.h"
#include "host/base/say.h"
#include "host/disarm/hints.h"

#define DEFAULT_OUT "disarmed"

typedef struct {
    char *out;
    gboolean force;
    GStrv yara;
    VsHypervisor like;
} Options;

static int open_source(const char *path, struct stat *status, GError **error)
{
    vs_autofd int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);

    if (fd < 0 || fstat(fd, status) != 0)
        vs_refuse_errno(error, "cannot read %s\n  check the path", path);
    else if (!S_ISREG(status->st_mode))
        vs_refuse(error, "%s is not a file\n  %s", path,
                  S_ISDIR(status->st_mode) ? "name the files in it, or an archive of it"
                                           : "save its content to a file");
    else
        return vs_steal_fd(&fd);
    return -1;
}

static bool pack_file(VsOutboxStream *stream, const char *path, GError **error)
{
    struct stat status;
    vs_autofd int fd = open_source(path, &status, error);
    g_autofree char *name = g_path_get_basename(path);

    if (fd < 0 || !vs_interrupt_check(error))
        return false;

    VsRecord record = {VS_SECTION_OUT, VS_RECORD_FILE, .mode = 0644, .path_size = strlen(name),
                       .size = status.st_size};
    return vs_outbox_stream_add_file(stream, &record, name, fd) == VS_APPEND_DONE ||
           vs_fail_errno(error, "cannot copy %s", path);
}

static bool pack(char **paths, const char *outbox, GError **error)
{
    vs_autofd int fd = open(outbox, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    VsOutboxStream stream;
    bool ok = true;

    if (fd < 0 || !vs_outbox_stream_open(&stream, fd))
        return vs_fail_errno(error, "cannot create %s", outbox);
    for (; ok && *paths; paths++)
        ok = pack_file(&stream, *paths, error);
    ok =
        ok && (vs_outbox_stream_finish(&stream) || vs_fail_errno(error, "cannot write %s", outbox));
    vs_outbox_stream_close(&stream);
    return ok;
}

static bool check_sources(char **paths, GError **error)
{
    for (; *paths; paths++) {
        vs_autofd int fd = open_source(*paths, &(struct stat){0}, error);
        if (fd < 0)
            return false;
    }
    return true;
}

/* No copy of an original is kept, so not even --force replaces one. */
static GStrv locate_sources(char **paths, const VsDestination *destination)
{
    g_autoptr(GStrvBuilder) found = g_strv_builder_new();

    for (; *paths; paths++) {
        g_autofree char *real = realpath(*paths, NULL);
        g_autofree char *inside = vs_destination_locate(destination, real);

        if (inside)
            g_strv_builder_add(found, inside);
    }
    return g_strv_builder_end(found);
}

/* It borrows a run's folder, so that the next sweep clears up if it is killed. */
static int disarm(char **paths, const Options *options, const VsDisarmHints *hints,
                  const VsDestination *destination, bool as_json, GError **error)
{
    const char *out = options->out ?: DEFAULT_OUT;
    g_auto(GStrv) sources = locate_sources(paths, destination);
    g_autofree char *id = vs_run_new_id();
    g_autoptr(json_t) record = json_pack("{ss}", "errand", "disarm");
    g_autoptr(VsRunStore) store = vs_run_create(id, record, error);
    VsQuarantineTerms terms = {.tier = 2, .like = options->like};
    g_autoptr(VsQuarantine) quarantine =
        store ? vs_quarantine_create(store, &terms, options->yara, error) : NULL;
    int status = VS_EXIT_ERROR;

    if (quarantine && pack(paths, quarantine->outbox, error)) {
        quarantine->hints = *hints;
        vs_say("opening %u file%s in a sealed VM", g_strv_length(paths), paths[1] ? "s" : "");
        vs_quarantine_process(quarantine,
                              &(VsQuarantineOut){.folder = out,
                                                 .replace = options->force,
                                                 .reserved = sources,
                                                 .progress = VS_EMIT_NOTE},
                              error);
        status = vs_print_fates(quarantine->manifest, out, as_json);
    }
    if (store)
        vs_run_erase(store, *error ? NULL : error);
    return status;
}

int vs_verb_disarm(int argc, char **argv)
{
    /* Static, as the parser allocates values that last as long as the process. */
    static Options o;
    static VsHintOptions given;
    VsDisarmHints hints;
    gboolean as_json = false;
    const GOptionEntry options[] = {
        VS_TEXT_OPTION("out", &o.out, "DIR", "Where the copies land; ./" DEFAULT_OUT " by default"),
        VS_FLAG_OPTION("force", &o.force, "Accept an --out that has contents"),
        VS_TEXT_OPTION("encoding", &given.encoding, "NAME",
                       "Of text and names that are not UTF-8, in place of a guess"),
        VS_TEXT_OPTION("name-encoding", &given.name_encoding, "NAME",
                       "The same, only for names in archives"),
        VS_TEXT_OPTION("password-file", &given.password_file, "FILE",
                       "Open zips and PDFs with its first line"),
        VS_TEXT_OPTION("ocr", &given.ocr, "LANG", "Make scans searchable, such as eng or deu+fra"),
        VS_LIST_OPTION("yara", &o.yara, "FILE", "Hold files that match these YARA rules"),
        VS_TEXT_OPTION("backend", &o.like.backend, "NAME", "The hypervisor, as for a run"),
        VS_TEXT_OPTION("accel", &o.like.accel, "NAME", "auto, kvm or tcg"),
        VS_TEXT_OPTION("connect", &o.like.connect, "URI", "Use this libvirt daemon"),
        VS_JSON_OPTION(&as_json),
        {NULL}};
    const VsUsage usage = {
        "disarm",
        "FILE...",
        "Make inert copies of files that you do not trust, opening them only in a sealed VM.\n"
        "Text stays text, pictures become new PNGs, documents become new PDFs, and archives and\n"
        "mail are unpacked. The exit status is 1 if anything is held.",
        options,
        1,
        G_MAXINT};
    g_autoptr(GError) error = NULL;
    VsDestination *destination;

    vs_interrupt_install();
    vs_run_sweep(false);
    if (!vs_cli_parse(&usage, &argc, &argv, &error) || !check_sources(argv + 1, &error))
        return vs_cli_fail(error);
    if (!vs_hints_read(&given, &hints, &error) || !vs_rules_check(o.yara, &error) ||
        (o.like.backend && !vs_backend_find(o.like.backend, &error)) ||
        !(destination =
              vs_destination_claim(o.out ?: DEFAULT_OUT, o.force || !o.out, false, &error)))
        return vs_cli_fail(error);

    int status = disarm(argv + 1, &o, &hints, destination, as_json, &error);
    vs_destination_release(destination, true);
    return error ? vs_cli_fail(error) : status;
}
