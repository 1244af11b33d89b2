#include "host/flatten/flatten.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "guest/wire/io.h"
#include "host/base/platform.h"
#include "host/cell/cell.h"
#include "host/flatten/helper/places.h"
#include "host/store/files.h"
#include "host/store/paths.h"

#define CELL_UID 1000
#define PACKER "/usr/bin/tar2sqfs"
/* Honest layers shrink to a third or so, but a small image may hold a large empty file. */
#define LEAST_ROOM (UINT64_C(4) << 30)
#define MOST_GROWTH 50
/* For the squashfs tables of the most members that the helper takes. */
#define TABLE_ROOM (UINT64_C(1) << 30)
#define LARGEST_FACTS (8 << 20)

static bool show_to_cell(VsCell *cell, const char *path, const char *target, uint64_t *stored,
                         GError **error)
{
    struct stat status;

    if (stat(path, &status) != 0)
        return vs_fail_errno(error, "cannot read %s", path);
    *stored += MIN(status.st_size, status.st_blocks * 512);
    vs_cell_bind(cell, "--ro-bind", path, target);
    return status.st_mode & S_IROTH || vs_cell_give(path, error);
}

static bool read_facts(int fd, json_t **facts, GError **error)
{
    off_t size = lseek(fd, 0, SEEK_END);
    g_autoptr(json_t) given =
        size <= LARGEST_FACTS && lseek(fd, 0, SEEK_SET) == 0 ? json_loadfd(fd, 0, NULL) : NULL;
    const json_t *filled = json_object_get(given, "filled");

    /* They are stored, so they keep no shape of the helper's choosing. */
    *facts = given ? json_pack("{ss ss s[s*s*s*]}", "passwd", vs_json_string(given, "passwd"),
                               "group", vs_json_string(given, "group"), "filled",
                               json_string_value(json_array_get(filled, 0)),
                               json_string_value(json_array_get(filled, 1)),
                               json_string_value(json_array_get(filled, 2)))
                   : NULL;
    return *facts || vs_fail(error, "the helper that unpacks layers gave no answer");
}

bool vs_flatten(const VsFlattening *job, GError **error)
{
    g_autoptr(VsCell) cell = vs_cell_new(CELL_UID);
    g_autofree char *helper = vs_helper_path("voidseal-flatten");
    g_autofree char *folder = g_path_get_dirname(job->volume);
    vs_autofd int spool = vs_open_nameless(folder), answer = vs_open_nameless(folder);
    vs_autofd int volume = open(job->volume, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    g_autoptr(GPtrArray) homes = g_ptr_array_new();
    uint64_t stored = 0;

    if (spool < 0 || answer < 0 || volume < 0)
        return vs_fail_errno(error, "cannot write in %s", folder);
    if (access(PACKER, X_OK) != 0)
        return vs_fail_missing(error, "tar2sqfs", "squashfs-tools-ng");
    vs_cell_bind_system(cell);
    vs_cell_bind(cell, "--ro-bind", helper, "/flatten");
    vs_cell_bind(cell, "--bind", job->volume, VS_FLATTEN_VOLUME);
    if (job->base && !show_to_cell(cell, job->base, VS_FLATTEN_BASE, &stored, error))
        return false;
    for (unsigned i = 0; job->layers[i]; i++) {
        g_autofree char *target = g_strdup_printf(VS_FLATTEN_LAYER, i + 1);
        if (!show_to_cell(cell, job->layers[i], target, &stored, error))
            return false;
    }

    for (size_t i = 0; job->packages && job->packages[i]; i += 2) {
        g_autofree char *target = g_strdup_printf(VS_FLATTEN_PACKAGE, homes->len + 1);
        if (!show_to_cell(cell, job->packages[i], target, &stored, error))
            return false;
        g_ptr_array_add(homes, (char *)job->packages[i + 1]);
    }
    g_ptr_array_add(homes, NULL);

    /* The data is on the disk twice: in the spool, and in the volume. */
    uint64_t room = job->room ?: LEAST_ROOM + MOST_GROWTH * stored;
    uint64_t space = vs_free_space(folder) / 2;
    g_autofree char *room_text = g_strdup_printf("%" PRIu64, room);
    g_autofree char *space_text = g_strdup_printf("%" PRIu64, space);
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    g_strv_builder_add_many(words, "/flatten", room_text, space_text,
                            job->foreign ? "foreign" : "own",
                            job->keeps_folders ? "keep" : "replace", NULL);
    g_strv_builder_addv(words, (const char **)homes->pdata);
    g_auto(GStrv) argv = g_strv_builder_end(words);

    vs_cell_pass_fd(cell, answer, STDOUT_FILENO);
    vs_cell_pass_fd(cell, spool, VS_FLATTEN_SPOOL_FD);
    vs_cell_limit_files(cell, MIN(room + TABLE_ROOM, space));
    if (!vs_cell_give(job->volume, error) || !vs_cell_filter_syscalls(cell, error) ||
        !vs_cell_start(cell, (const char **)argv, error) ||
        !vs_cell_finish(cell, "unpacking the layers", error))
        return false;
    if (geteuid() == 0 && fchown(volume, 0, 0) != 0)
        return vs_fail_errno(error, "cannot take %s back", job->volume);
    return !job->facts || read_facts(answer, job->facts, error);
}
