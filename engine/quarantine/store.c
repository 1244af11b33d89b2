#include "engine/quarantine/store.h"

#include <fcntl.h>
#include <string.h>

#include "engine/quarantine/rules.h"
#include "engine/quarantine/screened.h"
#include "guest/wire/io.h"
#include "guest/wire/outbox.h"
#include "host/store/files.h"

#define MANIFEST "manifest.json"
#define FORMAT 1

static VsQuarantine *new_quarantine(const char *run_folder, const VsQuarantineTerms *terms,
                                    VsManifest *manifest)
{
    VsQuarantine quarantine = {.id = g_path_get_basename(run_folder),
                               .folder = g_build_filename(run_folder, VS_RUN_QUARANTINE, NULL),
                               .outbox = g_build_filename(run_folder, VS_RUN_OUTBOX, NULL),
                               .terms = *terms,
                               .manifest = manifest};

    quarantine.terms.like = (VsHypervisor){.backend = g_strdup(terms->like.backend),
                                           .accel = g_strdup(terms->like.accel),
                                           .connect = g_strdup(terms->like.connect)};
    quarantine.terms.screened_as = g_strdup(terms->screened_as);
    json_incref(terms->screening);
    return g_memdup2(&quarantine, sizeof quarantine);
}

void vs_quarantine_free(VsQuarantine *quarantine)
{
    if (!quarantine)
        return;
    g_clear_pointer(&quarantine->manifest, g_tree_unref);
    g_free(quarantine->terms.like.backend);
    g_free(quarantine->terms.like.accel);
    g_free(quarantine->terms.like.connect);
    g_free(quarantine->terms.screened_as);
    json_decref(quarantine->terms.screening);
    g_free(quarantine->id);
    g_free(quarantine->folder);
    g_free(quarantine->outbox);
    g_free(quarantine);
}

static json_t *terms_to_json(const VsQuarantineTerms *terms)
{
    const VsReleaseLimits *limits = &terms->limits;
    json_t *screen = json_false();

    if (terms->screened_as)
        screen = json_pack("{so sI sI sI sO* sb}", "profile", vs_json_text(terms->screened_as),
                           "file_bytes", (json_int_t)limits->file_bytes, "files_per_run",
                           (json_int_t)limits->files_per_run, "runs_per_day",
                           (json_int_t)limits->runs_per_day, "screening", terms->screening,
                           "failed", terms->failed);
    return json_pack("{si si so so so so}", "tier", terms->tier, "rule_files", terms->rule_files,
                     "screen", screen, "backend", vs_json_text(terms->like.backend), "accel",
                     vs_json_text(terms->like.accel), "connect", vs_json_text(terms->like.connect));
}

static char *text_or_null(const json_t *object, const char *key)
{
    return (char *)json_string_value(json_object_get(object, key));
}

/* The texts stay `stored`'s. */
static bool terms_from_json(const json_t *stored, VsQuarantineTerms *terms)
{
    const json_t *screen = json_object_get(stored, "screen");

    *terms = (VsQuarantineTerms){
        .tier = (int)vs_json_integer(stored, "tier"),
        .rule_files = vs_json_integer(stored, "rule_files"),
        .like = {.backend = text_or_null(stored, "backend"),
                 .accel = text_or_null(stored, "accel"),
                 .connect = text_or_null(stored, "connect")},
        .screened_as = json_is_false(screen) ? NULL : (char *)vs_json_string(screen, "profile"),
        .limits = {.file_bytes = vs_json_integer(screen, "file_bytes"),
                   .files_per_run = vs_json_integer(screen, "files_per_run"),
                   .runs_per_day = vs_json_integer(screen, "runs_per_day")},
        .screening = json_object_get(screen, "screening"),
        .failed = json_is_true(json_object_get(screen, "failed"))};
    return screen && json_is_integer(json_object_get(stored, "tier")) &&
           json_is_integer(json_object_get(stored, "rule_files"));
}

static bool save(const VsQuarantine *quarantine, GError **error)
{
    g_autofree char *path = g_build_filename(quarantine->folder, MANIFEST, NULL);
    g_autoptr(json_t) stored = json_pack(
        "{si so sb so}", "format", FORMAT, "terms", terms_to_json(&quarantine->terms), "complete",
        quarantine->complete, "files", vs_manifest_to_json(quarantine->manifest));

    return vs_store_json(path, stored, error);
}

VsQuarantine *vs_quarantine_create(const VsRunStore *store, const VsQuarantineTerms *terms,
                                   char *const *yara, GError **error)
{
    g_autoptr(VsQuarantine) quarantine = new_quarantine(store->folder, terms, vs_manifest_new());

    quarantine->terms.rule_files = yara ? g_strv_length((GStrv)yara) : 0;
    if (!vs_make_folder(quarantine->folder, error) ||
        (terms->screened_as && !vs_screened_begin(quarantine->folder, error)) ||
        !vs_rules_install(yara, quarantine->folder, terms->like, error) || !save(quarantine, error))
        return NULL;
    return g_steal_pointer(&quarantine);
}

VsQuarantine *vs_quarantine_load(const char *run_folder, GError **error)
{
    g_autofree char *path = g_build_filename(run_folder, VS_RUN_QUARANTINE, MANIFEST, NULL);
    g_autofree char *id = g_path_get_basename(run_folder);

    if (access(path, F_OK) != 0) {
        vs_refuse(error, "run %s has nothing in quarantine\n  see voidseal quarantine list", id);
        return NULL;
    }

    g_autoptr(json_t) stored = vs_load_json(path, FORMAT, error);
    if (!stored)
        return NULL;

    VsQuarantineTerms terms;
    bool has_terms = terms_from_json(json_object_get(stored, "terms"), &terms);
    g_autoptr(VsQuarantine) quarantine =
        new_quarantine(run_folder, &terms, vs_manifest_from_json(json_object_get(stored, "files")));
    quarantine->complete = json_is_true(json_object_get(stored, "complete"));
    if (has_terms && quarantine->manifest)
        return g_steal_pointer(&quarantine);
    vs_fail(error, "%s is damaged\n  restore it, or remove the run with voidseal rm %s", path, id);
    return NULL;
}

bool vs_quarantine_note_ending(VsQuarantine *quarantine, bool succeeded, GError **error)
{
    if (!succeeded || !vs_quarantine_lets_out(quarantine))
        vs_screened_drop_inputs(quarantine->folder);
    quarantine->terms.failed = !succeeded;
    return vs_screened_keep_inputs(quarantine->folder, error) && save(quarantine, error);
}

bool vs_quarantine_is_screened(const VsQuarantine *quarantine)
{
    return quarantine->terms.screened_as;
}

bool vs_quarantine_lets_out(const VsQuarantine *quarantine)
{
    return quarantine->terms.tier < 3;
}

bool vs_quarantine_has_originals(const VsQuarantine *quarantine)
{
    return access(quarantine->outbox, F_OK) == 0;
}

/* An outbox is as long as the guest's disk, and nearly all of it is a hole. Only whether a byte is
 * zero is looked at. */
static off_t cut_zeroes(const char *outbox)
{
    static const char zeroes[VS_OUTBOX_BLOCK];
    char block[VS_OUTBOX_BLOCK];
    vs_autofd int fd = open(outbox, O_RDWR | O_CLOEXEC);
    off_t end = 0;

    for (off_t data; fd >= 0 && end >= 0 && (data = lseek(fd, end, SEEK_DATA)) >= 0;)
        end = lseek(fd, data, SEEK_HOLE);
    if (fd < 0 || end < 0 || errno != ENXIO)
        return -1;
    for (size_t size; end; end -= (off_t)size) {
        size = (end - 1) % VS_OUTBOX_BLOCK + 1;
        if (pread(fd, block, size, end - (off_t)size) != (ssize_t)size)
            return -1;
        if (memcmp(block, zeroes, size) != 0)
            break;
    }
    return ftruncate(fd, end) == 0 ? end : -1;
}

static bool examine_all(VsQuarantine *quarantine, const VsQuarantineOut *out, GError **error)
{
    const VsQuarantineTerms *terms = &quarantine->terms;
    g_autoptr(VsComparison) comparison = vs_comparison_new(quarantine->folder, terms->screening);
    VsScreen screen = {terms->screened_as,
                       quarantine->id,
                       terms->limits.file_bytes,
                       terms->limits.files_per_run,
                       terms->limits.runs_per_day,
                       comparison,
                       json_object_get(terms->screening, "outputs"),
                       terms->failed};
    VsPipeline pipeline = {.outbox = quarantine->outbox,
                           .folder = quarantine->folder,
                           .like = terms->like,
                           .mode = VS_MODE_SURVEY,
                           .rule_files = terms->rule_files,
                           .screen = terms->screened_as ? &screen : NULL,
                           .shows_progress = !terms->screened_as,
                           .progress = out->progress,
                           .hints = quarantine->hints};
    g_autoptr(VsLanding) landing = NULL;

    if (vs_quarantine_lets_out(quarantine)) {
        if (!(pipeline.landing = landing = vs_landing_new(out->folder, out->replace, error)))
            return false;
        for (char *const *path = out->reserved; path && *path; path++)
            vs_landing_reserve(landing, *path);
        pipeline.mode = terms->screened_as ? VS_MODE_TEXT : VS_MODE_DISARM;
    }
    return vs_pipeline_run(&pipeline, quarantine->manifest, error);
}

static bool all_came_out_unchanged(const VsQuarantine *quarantine)
{
    VS_FOR_EACH_FILE (node, quarantine->manifest) {
        const VsQuarantined *file = g_tree_node_value(node);
        if (file->status != VS_FILE_DISARMED || !g_str_equal(file->sha256, file->result_sha256))
            return false;
    }
    return true;
}

bool vs_quarantine_process(VsQuarantine *quarantine, const VsQuarantineOut *out, GError **error)
{
    off_t size = cut_zeroes(quarantine->outbox);

    if (size < 0)
        return vs_fail_errno(error, "cannot read %s", quarantine->outbox);

    /* Records begin after the first block. */
    bool empty = size <= VS_OUTBOX_BLOCK, was_complete = quarantine->complete;
    vs_screened_shrink_inputs(quarantine->folder);
    g_tree_remove_all(quarantine->manifest);
    quarantine->complete = empty || examine_all(quarantine, out, error);
    if (!quarantine->complete) {
        /* A retry that fails must not cost the hashes that a release needs. */
        if (!was_complete)
            save(quarantine, NULL);
        return false;
    }

    bool needless =
        empty || (g_tree_nnodes(quarantine->manifest) && all_came_out_unchanged(quarantine));
    if (!save(quarantine, error) || (needless && !vs_remove_tree(quarantine->outbox, error)))
        return false;
    if (needless)
        vs_screened_drop_inputs(quarantine->folder);
    return true;
}

bool vs_quarantine_fetch(const VsQuarantine *quarantine, VsManifest *chosen, VsDisarmMode mode,
                         const char *out, int text_fd, GError **error)
{
    g_autoptr(VsLanding) landing = out ? vs_landing_new(out, false, error) : NULL;
    VsPipeline pipeline = {.outbox = quarantine->outbox,
                           .folder = quarantine->folder,
                           .like = quarantine->terms.like,
                           .mode = mode,
                           .landing = landing,
                           .text_fd = text_fd,
                           .releasing = quarantine->id,
                           .shows_progress = mode == VS_MODE_DISARM,
                           .progress = VS_EMIT_NOTE};

    return (landing || !out) && vs_pipeline_run(&pipeline, chosen, error);
}
