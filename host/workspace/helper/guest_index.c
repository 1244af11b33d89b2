#include "host/workspace/helper/guest_index.h"

#include <stdlib.h>
#include <string.h>

#include "host/workspace/helper/synced.h"
#include "host/workspace/helper/trees.h"

static int compare_with_change(const void *path, const void *change)
{
    return strcmp(path, (*(VsChange *const *)change)->path);
}

/* What the file would be if it were added as the run left it. */
static VsLeaf identify_file(const VsGuestIndex *request, const char *path)
{
    const GPtrArray *files = request->changes->files;
    g_autofree char *whole = g_build_filename(request->place, path, NULL);
    VsChange *const *change =
        files->len ? bsearch(whole, files->pdata, files->len, sizeof(void *), compare_with_change)
                   : NULL;
    VsVersion version =
        change ? (*change)->after
               : vs_given_version(request->changes, request->base, request->top, whole);
    g_autoptr(GChecksum) hash =
        vs_begin_object_hash(request->checker->raw, "blob", version.size + version.tail_size);

    g_checksum_update(hash, (const guchar *)version.bytes, (gssize)version.size);
    g_checksum_update(hash, (const guchar *)version.tail, (gssize)version.tail_size);
    return (VsLeaf){.mode = version.mode,
                    .id = version.mode ? vs_id(g_checksum_get_string(hash)) : NULL};
}

static bool has_only_copy(const VsGuestIndex *request, VsId tree)
{
    const VsGit *raw = request->checker->raw;
    g_auto(GStrv) fields = vs_git_list(raw, NULL,
                                       VS_ARGS("diff-tree", "-r", "-z", "--diff-filter=AMT",
                                               "--ignore-submodules", request->head, tree),
                                       '\0', NULL);

    /* They come in twos: ":MODE MODE ID ID STATUS", and a path. */
    for (char **field = fields; field && field[0] && field[1]; field += 2) {
        g_auto(GStrv) words = g_strsplit(field[0], " ", 5);
        if (g_strv_length(words) != 5)
            continue;
        VsLeaf staged = {.mode = strtoul(words[1], NULL, 8), .id = vs_git_parse_id(raw, words[3])};
        if (!vs_same_leaf(staged, identify_file(request, field[1])))
            return true;
    }
    return false;
}

VsId vs_commit_index(const VsGuestIndex *request)
{
    VsId tree = vs_checker_write_index(request->checker, request->index);

    if (!tree || !has_only_copy(request, tree))
        return NULL;
    return vs_checker_commit(request->checker, tree, request->head, "Staged changes", NULL);
}
