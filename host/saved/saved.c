#include "host/saved/saved.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/fs.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "guest/wire/io.h"
#include "host/base/platform.h"
#include "host/egress/inheritance.h"
#include "host/image/blank.h"
#include "host/store/checksum.h"
#include "host/store/files.h"
#include "host/store/paths.h"
#include "host/store/runs.h"
#include "host/store/sparse.h"
#include "host/store/sync.h"
#include "host/workspace/store.h"

#define ABOUT "sandbox.json"

char *vs_saved_path(const char *folder, const char *name)
{
    return g_build_filename(folder, VS_RUN_SAVED, name, NULL);
}

bool vs_saved_holds(const char *folder, const char *name)
{
    g_autofree char *path = vs_saved_path(folder, name);

    return access(path, F_OK) == 0;
}

bool vs_saved_exists(const char *folder)
{
    return vs_saved_holds(folder, ABOUT);
}

VsSaved *vs_saved_load(const char *folder, GError **error)
{
    g_autofree char *about = vs_saved_path(folder, ABOUT);
    g_autofree char *memory = vs_saved_path(folder, VS_RUN_MEMORY_RECORD);
    g_autoptr(VsSaved) saved = g_new0(VsSaved, 1);

    saved->folder = g_strdup(folder);
    if (!(saved->about = vs_load_json(about, VS_SAVED_FORMAT, error)))
        return NULL;
    saved->machine = json_object_get(saved->about, "machine");
    saved->run = json_object_get(saved->about, "run");
    if (!json_is_object(saved->machine) || !json_is_object(saved->run)) {
        vs_fail(error, "%s is damaged", about);
        return NULL;
    }
    /* One that cannot be read says that there was memory, which then fails its check. */
    if (access(memory, F_OK) == 0)
        saved->memory = vs_load_json(memory, VS_SAVED_FORMAT, NULL) ?: json_object();
    return g_steal_pointer(&saved);
}

void vs_saved_free(VsSaved *saved)
{
    if (!saved)
        return;
    g_free(saved->folder);
    json_decref(saved->about);
    json_decref(saved->memory);
    g_free(saved);
}

bool vs_saved_has(const VsSaved *saved, const char *key)
{
    return saved && json_is_true(json_object_get(saved->machine, key));
}

VsImage *vs_saved_image(const VsSaved *saved, GError **error)
{
    g_autofree char *path = vs_saved_path(saved->folder, VS_SAVED_IMAGE);
    json_t *manifest = json_object_get(saved->machine, "manifest");
    const char *id = vs_json_string(saved->machine, "image");
    struct stat status;

    if (stat(path, &status) == 0 && status.st_size == vs_json_integer(manifest, "size")) {
        VsImage pinned = {.id = g_strdup(id),
                          .volume = g_steal_pointer(&path),
                          .manifest = json_incref(manifest),
                          .foreign = json_is_true(json_object_get(manifest, "foreign"))};
        return g_memdup2(&pinned, sizeof pinned);
    }

    VsImage *cached = *id ? vs_image_cached(id) : NULL;
    if (!cached)
        vs_refuse(error,
                  "the image %s, which this sandbox's disk goes with, is gone\n"
                  "  voidseal diff and recover still get a run's work back",
                  id);
    return cached;
}

static bool make_folder(const char *folder, GError **error)
{
    g_autofree char *path = vs_saved_path(folder, NULL);

    return vs_make_folder(path, error);
}

bool vs_saved_describe(const char *folder, json_t *machine, json_t *run, GError **error)
{
    g_autofree char *path = vs_saved_path(folder, ABOUT);
    g_autoptr(json_t) about =
        json_pack("{si sO sO}", "format", VS_SAVED_FORMAT, "machine", machine, "run", run);

    return make_folder(folder, error) && vs_store_json(path, about, error);
}

bool vs_saved_pin(const char *folder, const char *name, const char *source, bool may_copy,
                  GError **error)
{
    g_autofree char *path = vs_saved_path(folder, name);

    if (access(path, F_OK) == 0)
        return true;
    if (!make_folder(folder, error))
        return false;
    if (link(source, path) == 0 || !may_copy)
        return true;
    return vs_saved_copy_volume(source, path, error);
}

bool vs_saved_fill_volume(const char *source, const char *target, GError **error)
{
    vs_autofd int from = open(source, O_RDONLY | O_CLOEXEC);
    vs_autofd int to = open(target, O_WRONLY | O_CLOEXEC);

    return ioctl(to, FICLONE, from) == 0 || vs_copy_sparse(source, target, error);
}

bool vs_saved_copy_volume(const char *source, const char *target, GError **error)
{
    g_autofree char *partial = g_strconcat(target, ".partial", NULL);
    struct stat status;

    if (stat(source, &status) != 0)
        return vs_fail_errno(error, "cannot read %s", source);
    if (vs_blank_volume(partial, status.st_size, error) &&
        vs_saved_fill_volume(source, partial, error) &&
        (rename(partial, target) == 0 || vs_fail_errno(error, "cannot store %s", target)))
        return true;
    unlink(partial);
    return false;
}

/* The rest of a workspace's store says how it was staged and what has been applied. */
static bool is_one_runs_own(const char *name)
{
    static const char *const names[] = {
        VS_WORKSPACE_CHANGES,      VS_WORKSPACE_CONTENTS, VS_WORKSPACE_UNAPPLIED,
        VS_WORKSPACE_LIVE,         VS_WORKSPACE_DONE,     VS_WORKSPACE_SHOWN,
        VS_WORKSPACE_REPOSITORIES, VS_WORKSPACE_UNDO,     NULL};

    return g_strv_contains(names, name);
}

/* NOLINTNEXTLINE(misc-no-recursion): the tree is ours, and shallow */
static bool link_tree(const char *source, const char *target, GError **error)
{
    struct stat status;

    if (lstat(source, &status) != 0 || !S_ISDIR(status.st_mode))
        return vs_link_file(source, target, error);

    g_auto(GStrv) names = vs_list_folder(source);
    bool ok = vs_make_folder(target, error);
    for (char **name = names; ok && *name; name++) {
        g_autofree char *from = g_build_filename(source, *name, NULL);
        g_autofree char *to = g_build_filename(target, *name, NULL);

        ok = **name == '.' || link_tree(from, to, error);
    }
    return ok;
}

bool vs_saved_share_workspace(const char *from, const char *to, GError **error)
{
    g_autofree char *source = g_build_filename(from, VS_WORKSPACE_STORE, NULL);
    g_autofree char *target = g_build_filename(to, VS_WORKSPACE_STORE, NULL);
    g_auto(GStrv) old = vs_list_folder(target), names = vs_list_folder(source);

    for (char **name = old; *name; name++) {
        g_autofree char *path = g_build_filename(target, *name, NULL);

        if (**name != '.' && !is_one_runs_own(*name) && !vs_remove_tree(path, error))
            return false;
    }
    for (char **name = names; *name; name++) {
        g_autofree char *theirs = g_build_filename(source, *name, NULL);
        g_autofree char *ours = g_build_filename(target, *name, NULL);

        if (**name != '.' && !is_one_runs_own(*name) &&
            (!vs_make_folder(target, error) || !link_tree(theirs, ours, error)))
            return false;
    }
    return true;
}

bool vs_saved_hand_down(const char *from, const char *to, bool with_grants, GError **error)
{
    for (const char *const *name = (const char *[]){VS_SAVED_IMAGE, VS_SAVED_INPUT, NULL}; *name;
         name++) {
        g_autofree char *path = vs_saved_path(from, *name);

        if (access(path, F_OK) == 0 && !vs_saved_pin(to, *name, path, true, error))
            return false;
    }
    return vs_saved_share_workspace(from, to, error) &&
           vs_egress_bequeath(from, to, with_grants, error);
}

int vs_saved_begin_memory(const char *folder, GError **error)
{
    g_autofree char *path = vs_saved_path(folder, VS_SAVED_MEMORY);

    if (!make_folder(folder, error) || !vs_blank_volume(path, 0, error))
        return -1;

    int fd = open(path, O_WRONLY | O_CLOEXEC);
    if (fd < 0)
        vs_fail_errno(error, "cannot write %s", path);
    return fd;
}

/* The same for each of its names. */
static char *stamp_of(const char *path)
{
    g_autofree char *boot = vs_host_boot_id();
    struct stat status;

    if (!boot || stat(path, &status) != 0)
        return NULL;
    return g_strdup_printf("%s %ju %jd %jd.%09ld", boot, (uintmax_t)status.st_ino,
                           (intmax_t)status.st_size, (intmax_t)status.st_mtim.tv_sec,
                           status.st_mtim.tv_nsec);
}

static char *checksum_of(const char *path, GError **error)
{
    uint64_t sum;

    return vs_checksum_file(path, &sum, error) ? g_strdup_printf("%016" PRIx64, sum) : NULL;
}

bool vs_saved_keep_memory(const char *folder, json_t *facts, bool lasting, GError **error)
{
    g_autofree char *memory = vs_saved_path(folder, VS_SAVED_MEMORY), *stamp = stamp_of(memory);
    g_autofree char *path = vs_saved_path(folder, VS_RUN_MEMORY_RECORD), *sum = NULL;
    g_autoptr(json_t) record = json_copy(facts);

    json_object_set_new(record, "format", json_integer(VS_SAVED_FORMAT));
    /* A copy of a record keeps what was found when the memory was saved. */
    if (!json_object_get(facts, "stamp"))
        json_object_set_new(record, "stamp", vs_json_text(stamp));
    if (lasting && !json_object_get(facts, "checksum")) {
        if (!(sum = checksum_of(memory, error)))
            return false;
        json_object_set_new(record, "checksum", json_string(sum));
    }
    return (!lasting || vs_sync_tree(folder, error)) && vs_store_json(path, record, error) &&
           (!lasting || vs_sync_file(path, error));
}

bool vs_saved_check_memory(const VsSaved *saved, GError **error)
{
    g_autofree char *path = vs_saved_path(saved->folder, VS_SAVED_MEMORY), *stamp = stamp_of(path);

    if (g_strcmp0(stamp, vs_json_string(saved->memory, "stamp")) == 0)
        return true;

    g_autofree char *sum = checksum_of(path, error);
    return sum && (g_str_equal(sum, vs_json_string(saved->memory, "checksum")) ||
                   vs_fail(error, "it is damaged"));
}

static void *truncate_and_close(void *data)
{
    vs_autofd int fd = GPOINTER_TO_INT(data);

    return ftruncate(fd, 0) == 0 ? NULL : data;
}

void vs_saved_free_memory(const char *folder, bool waits)
{
    g_autofree char *path = vs_saved_path(folder, VS_SAVED_MEMORY);
    /* A network filesystem may keep a name for an open file, and miss another host's link. */
    vs_autofd int fd = vs_is_on_network(folder) ? -1 : open(path, O_WRONLY | O_CLOEXEC);
    struct stat status;

    if (unlink(path) != 0 || fd < 0 || fstat(fd, &status) != 0 || status.st_nlink)
        return;
    if (waits)
        truncate_and_close(GINT_TO_POINTER(vs_steal_fd(&fd)));
    else
        g_thread_unref(g_thread_new("free", truncate_and_close, GINT_TO_POINTER(vs_steal_fd(&fd))));
}

bool vs_saved_drop_memory(const char *folder, GError **error)
{
    g_autofree char *record = vs_saved_path(folder, VS_RUN_MEMORY_RECORD);
    g_autofree char *changes = vs_saved_path(folder, VS_SAVED_CHANGES);
    g_autofree char *within = vs_saved_path(folder, NULL);
    bool counted = access(record, F_OK) == 0;

    if (!vs_remove_tree(changes, error) || !vs_remove_tree(record, error) ||
        (counted && !vs_sync_file(within, error)))
        return false;
    vs_saved_free_memory(folder, false);
    return true;
}
