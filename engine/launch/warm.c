#include "engine/launch/warm.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "engine/launch/pristine.h"
#include "host/base/interrupt.h"
#include "host/base/platform.h"
#include "host/base/say.h"
#include "host/store/checksum.h"
#include "host/store/files.h"
#include "host/store/sparse.h"

#define MANIFEST_FORMAT 1
#define MANIFEST "manifest.json"
#define MEMORY "memory"
#define PAGES "pages"
#define SCRATCH "scratch"
#define CHECKED "checked"

static char *checksum(const char *folder, GError **error)
{
    g_autofree char *memory_path = g_build_filename(folder, MEMORY, NULL);
    g_autofree char *scratch_path = g_build_filename(folder, SCRATCH, NULL);
    g_autofree char *pages_path = g_build_filename(folder, PAGES, NULL);
    uint64_t memory = 0, scratch = 0, pages = 0;
    struct stat status = {0};

    if (!vs_checksum_file(memory_path, &memory, error) ||
        !vs_checksum_file(scratch_path, &scratch, error) ||
        (stat(pages_path, &status) == 0 && !vs_checksum_file(pages_path, &pages, error)))
        return NULL;
    /* A template that has lost only zeroes is damaged too. */
    return g_strdup_printf("%016" PRIx64 "%016" PRIx64 "%016" PRIx64, memory, scratch,
                           pages + status.st_size);
}

/* A text that changes when a file is touched. It also changes when the host restarts, which may
 * lose writes, and each day, since a disk can decay. */
static char *stamp_of(const char *folder)
{
    g_autofree char *boot = vs_host_boot_id();

    if (!boot)
        return NULL;

    GString *text = g_string_new(boot);
    g_string_append_printf(text, " %jd\n", (intmax_t)(g_get_real_time() / G_TIME_SPAN_DAY));
    for (const char *const *name = (const char *[]){MEMORY, PAGES, SCRATCH, NULL}; *name; name++) {
        g_autofree char *path = g_build_filename(folder, *name, NULL);
        struct stat status = {0};

        stat(path, &status);
        g_string_append_printf(text, "%ju %jd %jd.%09ld\n", (uintmax_t)status.st_ino,
                               (intmax_t)status.st_size, (intmax_t)status.st_ctim.tv_sec,
                               status.st_ctim.tv_nsec);
    }
    return g_string_free(text, false);
}

/* `stamp` was taken before the files were read. Without the note they are only read again. */
static void note_checked(const char *folder, const char *stamp)
{
    g_autofree char *path = g_build_filename(folder, CHECKED, NULL);

    if (stamp)
        vs_store_bytes(path, stamp, strlen(stamp), NULL);
}

static bool was_checked(const char *folder, const char *stamp)
{
    g_autofree char *path = g_build_filename(folder, CHECKED, NULL), *noted = NULL;

    return stamp && g_file_get_contents(path, &noted, NULL, NULL) && g_str_equal(noted, stamp);
}

/* If no template can be made, the state stays whole, and each start copies it. */
static bool make_template(const VsLaunchConfig *config, const char *folder, GError **error)
{
    g_autofree char *memory = g_build_filename(folder, MEMORY, NULL);
    g_autofree char *pages = g_build_filename(folder, PAGES, NULL);
    g_autofree char *rest = g_build_filename(folder, "rest", NULL);
    g_autoptr(GError) cause = NULL;

    if (config->backend->make_template(memory, config->memory, pages, rest, &cause))
        return rename(rest, memory) == 0 || vs_fail_errno(error, "cannot store %s", memory);
    if (!vs_interrupt_check(error))
        return false;
    vs_say("warm starts will be slower, as there is no memory template: %.*s",
           (int)strcspn(cause->message, "\n"), cause->message);
    return vs_remove_tree(pages, error) && vs_remove_tree(rest, error);
}

typedef struct {
    const VsLaunchConfig *config;
    bool maps, built;
} Build;

static bool build(const char *folder, G_GNUC_UNUSED char **name, void *data, GError **error)
{
    Build *job = data;
    g_autofree char *memory = g_build_filename(folder, MEMORY, NULL);
    g_autofree char *path = g_build_filename(folder, MANIFEST, NULL), *sum = NULL;

    job->built = true;
    vs_cache_trim(VS_WARM_CACHE, VS_WARM_KEPT - 1);
    if (!job->config->backend->check_saving(error) ||
        !vs_save_pristine(job->config, folder, memory, error) ||
        (job->maps && !make_template(job->config, folder, error)))
        return false;

    g_autofree char *stamp = job->maps ? stamp_of(folder) : NULL;
    if (!(sum = checksum(folder, error)))
        return false;
    note_checked(folder, stamp);

    g_autoptr(json_t) manifest = json_pack("{si ss}", "format", MANIFEST_FORMAT, "checksum", sum);
    return vs_store_json(path, manifest, error);
}

VsWarmState *vs_warm_get(const VsLaunchConfig *config, bool may_map, GError **error)
{
    g_autofree char *key = vs_launch_config_key(config);
    Build job = {config, may_map && config->shares_pages};
    VsCacheEntry *entry = vs_cache_get(&(VsCacheRequest){VS_WARM_CACHE, key, build, &job}, error);

    if (!entry)
        return NULL;
    VsWarmState state = {entry, g_build_filename(entry->path, MEMORY, NULL),
                         g_build_filename(entry->path, PAGES, NULL), job.built};
    if (access(state.pages, F_OK) != 0)
        g_clear_pointer(&state.pages, g_free);
    return g_memdup2(&state, sizeof state);
}

void vs_warm_free(VsWarmState *state)
{
    if (!state)
        return;
    vs_cache_entry_free(state->entry);
    g_free(state->memory);
    g_free(state->pages);
    g_free(state);
}

void vs_warm_discard(VsWarmState *state)
{
    vs_cache_discard(g_steal_pointer(&state->entry));
    vs_warm_free(state);
}

bool vs_warm_fill_scratch(const VsWarmState *state, const char *scratch, GError **error)
{
    g_autofree char *saved = g_build_filename(state->entry->path, SCRATCH, NULL);

    return vs_copy_sparse(saved, scratch, error);
}

bool vs_warm_verify(const VsWarmState *state, GError **error)
{
    g_autofree char *path = g_build_filename(state->entry->path, MANIFEST, NULL);
    g_autoptr(json_t) manifest = vs_load_json(path, MANIFEST_FORMAT, error);
    g_autofree char *stamp = state->pages ? stamp_of(state->entry->path) : NULL;

    if (!manifest || was_checked(state->entry->path, stamp))
        return manifest;

    g_autofree char *sum = checksum(state->entry->path, error);
    if (!sum)
        return false;
    if (!g_str_equal(sum, vs_json_string(manifest, "checksum")))
        return vs_fail(error, "its checksum does not match");
    note_checked(state->entry->path, stamp);
    return true;
}
