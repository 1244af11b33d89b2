/* In a VM /work is an overlay, whose upper layer names the changes. In a container it is a plain
 * copy, all of which goes back for the host to compare. */
#include "guest/init/workspace.h"

#include <fcntl.h>
#include <ftw.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "guest/init/account.h"
#include "guest/init/drops.h"
#include "guest/init/failure.h"
#include "guest/wire/io.h"
#include "guest/wire/outbox_writer.h"
#include "guest/wire/protocol.h"
#include "guest/wire/workspace_layout.h"

#define WORK VS_WORKSPACE_MOUNT
#define LOWER "/in/" VS_WORKSPACE_FOLDER
/* These two are on the scratch volume, and the overlay then covers them. */
#define UPPER WORK "/upper"
#define OVERLAY_STATE WORK "/overlay"

static struct {
    bool wants_changes;
    int folder, upper, lower, built;
    void *staged_paths; /* a container's stand-in for the lower layer */
} workspace = {.folder = -1, .upper = -1, .lower = -1, .built = -1};

static int open_folder(const char *path)
{
    return open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

void vs_workspace_open_built(const char *path)
{
    workspace.built = open_folder(path);
}

/* A build's files lie below the project's, so they are no changes. The folders are there already on
 * a scratch volume that is being recovered. */
static bool mount_overlay(uid_t owner, bool has_build)
{
    char built[32] = "", options[256];

    if (has_build)
        snprintf(built, sizeof built, ":/proc/self/fd/%d", workspace.built);
    snprintf(options, sizeof options,
             "lowerdir=" LOWER "%s,upperdir=" UPPER ",workdir=" OVERLAY_STATE
             ",redirect_dir=on,index=off,metacopy=off",
             built);
    mkdir(UPPER, 0755);
    mkdir(OVERLAY_STATE, 0700);
    /* Without redirect_dir, renaming a folder would fail. */
    return (chown(UPPER, owner, owner) == 0 && (workspace.upper = open_folder(UPPER)) >= 0 &&
            (workspace.lower = open_folder(LOWER)) >= 0 &&
            mount("overlay", WORK, "overlay", MS_NOATIME, options) == 0 &&
            mount("/in/" VS_INPUTS_FOLDER, "/in", NULL, MS_BIND, NULL) == 0) ||
           vs_cannot("mount", "the workspace");
}

static int compare_paths(const void *a, const void *b)
{
    return strcmp(a, b);
}

static int note_staged(const char *path, __attribute__((unused)) const struct stat *status,
                       __attribute__((unused)) int kind, struct FTW *position)
{
    if (!position->level)
        return FTW_CONTINUE;

    char *relative = strdup(path + sizeof WORK);
    return relative && tsearch(relative, &workspace.staged_paths, compare_paths) ? FTW_CONTINUE
                                                                                 : FTW_STOP;
}

static bool list_staged(void)
{
    return nftw(WORK, note_staged, 32, FTW_PHYS | FTW_ACTIONRETVAL) == 0 ||
           vs_cannot("list", "the workspace");
}

static bool was_staged(const char *path)
{
    return workspace.lower >= 0 ? faccessat(workspace.lower, path, F_OK, AT_SYMLINK_NOFOLLOW) == 0
                                : tfind(path, &workspace.staged_paths, compare_paths) != NULL;
}

bool vs_workspace_attach(bool in_vm, uint32_t flags)
{
    uid_t owner = vs_account(flags & VS_START_AS_ROOT)->uid;
    bool has_build = flags & VS_START_HAS_BUILD && workspace.built >= 0;

    /* EINVAL: it has been uncovered for the sake of a foreign image's own files. */
    if (!(flags & VS_START_HAS_WORKSPACE))
        return !has_build || umount(WORK) == 0 || errno == EINVAL ||
               vs_cannot("uncover", "the build's files");
    if (in_vm ? !mount_overlay(owner, has_build) : !list_staged())
        return false;
    workspace.wants_changes = flags & VS_START_WANTS_CHANGES;
    if (!workspace.wants_changes)
        return true;
    workspace.folder = open_folder(WORK);
    return workspace.folder >= 0 || vs_cannot("open", WORK);
}

static bool pack_with_changes(int out, int outbox, uint64_t capacity)
{
    VsOutboxChanges changes = {.folder = workspace.folder,
                               .upper = workspace.upper,
                               .was_staged = was_staged,
                               .in_guest = true};

    return vs_outbox_pack_changes(out, &changes, outbox, capacity);
}

bool vs_workspace_snapshot(int outbox, uint64_t capacity)
{
    errno = ENOENT;
    return workspace.wants_changes && pack_with_changes(-1, outbox, capacity);
}

bool vs_workspace_pack(int out, int outbox, uint64_t capacity)
{
    if (!workspace.wants_changes)
        return vs_outbox_pack_drops(out, vs_drops_end(), outbox, capacity);

    bool packed = pack_with_changes(out, outbox, capacity);
    /* The gate looks once more at a container's open files. */
    vs_close(&workspace.folder);
    return packed;
}
