#include "host/inspect/inspect.h"

#include <stdlib.h>
#include <string.h>

#include "guest/wire/io.h"
#include "host/cell/cell.h"
#include "host/guestfs/guestfs.h"
#include "host/image/image.h"
#include "host/inspect/changes.h"
#include "host/inspect/listing.h"
#include "host/store/files.h"
#include "host/store/paths.h"

#define CELL_UID 1000
#define LARGEST_DESCRIPTION (UINT64_C(256) << 20)

/* In a cell, since a stranger or a guest may have chosen the image's bytes. */
static char *describe_image(const char *folder)
{
    g_autoptr(VsCell) cell = vs_cell_new(CELL_UID);
    g_autofree char *volume = g_build_filename(folder, "root.squashfs", NULL);
    const char *argv[] = {"/usr/bin/rdsquashfs", "--describe", "/image", NULL};
    vs_autofd int output = vs_open_nameless(folder);

    if (output < 0)
        return NULL;
    vs_cell_bind_system(cell);
    vs_cell_bind(cell, "--ro-bind", volume, "/image");
    vs_cell_pass_fd(cell, output, STDOUT_FILENO);
    vs_cell_limit_files(cell, LARGEST_DESCRIPTION);
    if (!vs_cell_filter_syscalls(cell, NULL) || !vs_cell_start(cell, argv, NULL) ||
        !vs_cell_finish(cell, "rdsquashfs", NULL))
        return NULL;

    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", output);
    char *text = NULL;
    g_file_get_contents(path, &text, NULL, NULL);
    return text;
}

/* NULL if that cannot be done. */
static GHashTable *list_image(const char *id)
{
    g_autoptr(VsCacheEntry) entry = *id ? vs_cache_find(VS_IMAGE_CACHE, id) : NULL;
    g_autofree char *described = entry ? describe_image(entry->path) : NULL;

    if (!described)
        return NULL;

    GHashTable *modes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (char *rest = described, *line; (line = strsep(&rest, "\n"));) {
        g_auto(GStrv) words = NULL;
        int count;
        if (g_shell_parse_argv(line, &count, &words, NULL) && count >= 3)
            g_hash_table_insert(modes, g_strconcat("/", words[1], NULL),
                                GUINT_TO_POINTER(strtoul(words[2], NULL, 8)));
    }
    return modes;
}

json_t *vs_inspect(const VsInspection *inspection, GError **error)
{
    g_autofree char *helper = vs_helper_path("voidseal-inspect");
    VsGuestfsJob job = {.purpose = "reading the disk",
                        .argv = (const char *[]){helper, "/disk", NULL},
                        .files = (VsGuestfsFile[]){{inspection->disk, "/disk"}, {NULL}},
                        .kvm = inspection->kvm,
                        .timeout_ms = VS_LISTING_DEADLINE_MS,
                        .max_output = VS_LISTING_MAX_BYTES};
    g_autoptr(GString) listing = vs_guestfs_run(&job, error);

    if (!listing)
        return NULL;
    g_autoptr(GHashTable) modes = list_image(inspection->image_id);
    return vs_changes_read(
        listing, &(VsLowerLayers){.image_modes = modes, .had_workspace = inspection->had_workspace},
        error);
}
