/* Results that the host must not read: fresh VMs open the outbox, and inert copies come out. */
#include "engine/quarantine/store.h"
#include "engine/results/results.h"
#include "engine/spec/screening.h"
#include "host/base/say.h"

/* The workload picks each held text's flags, so a long list would be a way past the screen. */
#define MOST_SCREENED_ENTRIES 32

bool vs_results_prepare(const VsSpec *spec, const VsRunStore *store, GError **error)
{
    g_autoptr(json_t) screening = spec->policy.screen ? vs_spec_screening_terms(spec) : NULL;
    VsQuarantineTerms terms = {.tier = spec->tier,
                               .like = spec->hypervisor,
                               .screened_as = spec->policy.screen ? spec->profile ?: "" : NULL,
                               .limits = spec->release_limits,
                               .screening = screening,
                               .failed = spec->policy.screen};

    if (!spec->policy.quarantine)
        return true;

    g_autoptr(VsQuarantine) quarantine = vs_quarantine_create(store, &terms, spec->yara, error);
    return quarantine;
}

bool vs_results_note_ending(const VsSpec *spec, const VsRunStore *store, const VsEnding *ending,
                            GError **error)
{
    bool succeeded =
        ending->exited && !ending->status && !ending->timed_out && !ending->interrupted;

    if (!spec->policy.screen)
        return true;

    g_autoptr(VsQuarantine) quarantine = vs_quarantine_load(store->folder, error);
    return quarantine && vs_quarantine_note_ending(quarantine, succeeded, error);
}

static json_t *describe_result(const VsQuarantined *file)
{
    json_t *entry = json_pack("{ss sI ss}", "path", file->result, "size",
                              (json_int_t)file->result_size, "sha256", file->result_sha256);

    json_object_update_new(entry,
                           json_incref(file->screening)
                               ?: json_pack("{ss ss ss*}", "source", file->path, "source_sha256",
                                            file->sha256, "note", file->note));
    return entry;
}

static json_t *describe_held(const VsQuarantined *file)
{
    return json_pack("{ss sI ss? ss ss}", "path", file->path, "size", (json_int_t)file->size,
                     "sha256", *file->sha256 ? file->sha256 : NULL, "type", file->type, "reason",
                     file->reason);
}

/* A name, a size or the hash of a short text could each carry what the screen held. */
static json_t *describe_screened(const VsQuarantined *file, size_t number, const json_t *outputs)
{
    VsScreening unread = vs_screen_unreadable();
    json_t *entry =
        json_pack("{so sn sn ss}", "path",
                  vs_screen_declares(outputs, file->path) ? json_string(file->path)
                                                          : json_sprintf("result-%zu", number),
                  "size", "sha256", "reason", unread.reason);

    vs_screening_describe(&unread, entry);
    if (json_object_get(file->screening, "reason"))
        json_object_update(entry, file->screening);
    return entry;
}

static void say_missing(const json_t *outputs, VsManifest *manifest)
{
    g_autoptr(GHashTable) written = g_hash_table_new(g_str_hash, g_str_equal);

    VS_FOR_EACH_FILE (node, manifest)
        g_hash_table_add(written, ((VsQuarantined *)g_tree_node_value(node))->path);
    for (size_t i = 0; i < json_array_size(outputs); i++) {
        const char *path = json_string_value(json_array_get(outputs, i));
        if (path && !g_hash_table_contains(written, path))
            vs_say("the workload did not write its output /out/%s", path);
    }
}

static void list_files(VsResults *results, const VsQuarantine *quarantine)
{
    bool screened = vs_quarantine_is_screened(quarantine);
    const json_t *outputs = json_object_get(quarantine->terms.screening, "outputs");
    size_t number = 0;

    VS_FOR_EACH_FILE (node, quarantine->manifest) {
        const VsQuarantined *file = g_tree_node_value(node);
        bool held = file->status == VS_FILE_HELD;

        number++;
        if (file->status == VS_FILE_UNPACKED)
            continue;
        if (held && screened && results->held->count >= MOST_SCREENED_ENTRIES) {
            results->held->unlisted++;
            continue;
        }

        g_autoptr(json_t) entry = !held      ? describe_result(file)
                                  : screened ? describe_screened(file, number, outputs)
                                             : describe_held(file);
        vs_file_list_add_json(held ? results->held : results->artifacts, entry);
        /* Dropped files are many, and would come before the findings. */
        if (held && *vs_json_string(entry, "path") != '/')
            vs_results_say_held(results, vs_json_string(entry, "path"),
                                vs_json_string(entry, "reason"));
    }
    if (quarantine->complete && !quarantine->terms.failed)
        say_missing(outputs, quarantine->manifest);
}

bool vs_results_quarantine(VsResults *results, const VsCapture *capture, GError **error)
{
    g_autoptr(VsQuarantine) quarantine = vs_quarantine_load(capture->store->folder, error);
    g_autofree char *reserved = vs_destination_locate(results->destination, results->report);
    VsQuarantineOut out = {.folder = results->destination->path,
                           .replace = results->replace,
                           .reserved = (char *[]){reserved, NULL},
                           .progress = VS_EMIT_PROGRESS};

    if (!quarantine)
        return false;

    bool ok = vs_quarantine_process(quarantine, &out, error);
    list_files(results, quarantine);
    results->quarantined = true;
    results->quarantine_complete = quarantine->complete;
    if (!vs_quarantine_lets_out(quarantine))
        vs_destination_release(g_steal_pointer(&results->destination), true);
    return ok;
}
