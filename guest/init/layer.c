/* Walks the upper layer of the root's overlay, and then /work, which is on the scratch volume. */
#include "guest/init/layer.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/xattr.h>

#include "guest/init/failure.h"
#include "guest/init/given_files.h"
#include "guest/init/tar.h"
#include "guest/wire/io.h"
#include "guest/wire/workspace_layout.h"

#define BUFFER_SIZE ((size_t)1 << 20)

/* A file as it was when it was met. */
typedef struct {
    struct {
        dev_t device;
        ino_t inode;
        off_t size;
        struct timespec changed;
    } key;
    char path[];
} Seen;

typedef struct {
    FILE *archive; /* NULL while init's own files are being noted */
    const char *home;
    char path[PATH_MAX + NAME_MAX + 16]; /* absolute */
} Walk;

static int upper = -1, work = -1;
static void *own_files, *linked_files;

static int open_folder(int parent, const char *name)
{
    return openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

void vs_layer_open(const char *upper_path, const char *work_path)
{
    upper = open_folder(AT_FDCWD, upper_path);
    work = open_folder(AT_FDCWD, work_path);
}

static int compare_seen(const void *a, const void *b)
{
    return memcmp(a, b, sizeof((Seen *)NULL)->key);
}

/* Sets *earlier to the path under which `tree` has the file already, or else may add it. */
static bool look_up(void **tree, const struct stat *status, const char *path, bool adds,
                    const char **earlier)
{
    Seen wanted = {{status->st_dev, status->st_ino, status->st_size, status->st_ctim}};
    Seen *const *found = tfind(&wanted, tree, compare_seen);

    *earlier = found ? (*found)->path : NULL;
    if (found || !adds)
        return true;

    Seen *seen = malloc(sizeof *seen + strlen(path) + 1);
    if (!seen)
        return false;
    seen->key = wanted.key;
    memcpy(seen->path, path, strlen(path) + 1);
    return tsearch(seen, tree, compare_seen);
}

static bool add_whiteout(const Walk *walk, int folder_size, const char *name)
{
    char path[sizeof walk->path + 16];

    snprintf(path, sizeof path, "%.*s/.wh.%s", folder_size, walk->path, name);
    return !walk->archive ||
           vs_tar_add(walk->archive, &(VsTarMember){path + 1, &(struct stat){0}, .content = -1});
}

static bool add_file(const Walk *walk, int parent, const char *name, const struct stat *status)
{
    VsTarMember member = {.path = walk->path + 1, .status = status, .content = -1};
    char text[PATH_MAX] = "";
    const char *own;

    if (!look_up(&own_files, status, "", !walk->archive, &own))
        return false;
    if (!walk->archive || own || vs_given_files_in_home(walk->home, walk->path))
        return true;
    if (status->st_nlink > 1 && !look_up(&linked_files, status, member.path, true, &member.link))
        return false;
    member.is_hard_link = member.link;
    if (member.is_hard_link || S_ISFIFO(status->st_mode))
        return vs_tar_add(walk->archive, &member);
    if (S_ISLNK(status->st_mode)) {
        member.link = text;
        return readlinkat(parent, name, text, sizeof text - 1) > 0 &&
               vs_tar_add(walk->archive, &member);
    }

    vs_autofd int content = member.content = openat(parent, name, O_RDONLY | O_CLOEXEC);
    return content >= 0 && vs_tar_add(walk->archive, &member);
}

static bool has_attribute(int folder, const char *name)
{
    return fgetxattr(folder, name, NULL, 0) >= 0;
}

static bool add_contents(Walk *walk, int folder);

static bool add_folder(Walk *walk, int parent, const char *name)
{
    vs_autofd int folder = open_folder(parent, name);
    struct stat status;

    if (folder < 0 || fstat(folder, &status) != 0)
        return false;
    if (walk->archive &&
        !vs_tar_add(walk->archive, &(VsTarMember){walk->path + 1, &status, .content = -1}))
        return false;

    bool was_renamed = has_attribute(folder, "trusted.overlay.redirect");
    if ((was_renamed || has_attribute(folder, "trusted.overlay.opaque")) &&
        !add_whiteout(walk, (int)strlen(walk->path), ".wh..opq"))
        return false;
    /* Its files are still in the image, under the old name, so only the overlay can list them. */
    if (was_renamed) {
        vs_close(&folder);
        folder = open_folder(AT_FDCWD, walk->path);
    }
    return add_contents(walk, folder);
}

static bool add_entry(Walk *walk, int parent, size_t folder_size, const char *name)
{
    static const char *const fleeting[] = {"/tmp", "/var/tmp", "/run"};
    struct stat status;

    errno = ENAMETOOLONG;
    if (folder_size + 1 + strlen(name) >= PATH_MAX)
        return false;
    snprintf(walk->path + folder_size, sizeof walk->path - folder_size, "/%s", name);
    for (size_t i = 0; i < sizeof fleeting / sizeof *fleeting; i++)
        if (strcmp(walk->path, fleeting[i]) == 0)
            return true;
    if (fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) != 0)
        return false;
    if (S_ISDIR(status.st_mode))
        return add_folder(walk, parent, name);
    /* The overlay's whiteouts are devices. No image has real ones, or sockets. */
    if (S_ISCHR(status.st_mode) || S_ISBLK(status.st_mode) || S_ISSOCK(status.st_mode))
        return add_whiteout(walk, (int)folder_size, name);
    return add_file(walk, parent, name, &status);
}

static bool add_contents(Walk *walk, int folder)
{
    size_t size = strlen(walk->path);
    struct dirent **entries;
    int count = scandirat(folder, ".", &entries, NULL, NULL);
    bool ok = count >= 0;

    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;

        ok = ok && (strcmp(name, ".") == 0 || strcmp(name, "..") == 0 ||
                    add_entry(walk, folder, size, name));
        free(entries[i]);
    }
    if (count >= 0)
        free(entries);
    return ok;
}

bool vs_layer_begin(void)
{
    return add_contents(&(Walk){0}, upper) || vs_cannot("list", "the changes to the image");
}

bool vs_layer_pack(int outbox, const char *home)
{
    static char buffer[BUFFER_SIZE];
    /* It is open for direct writes, which would have to be aligned. */
    FILE *archive = fcntl(outbox, F_SETFL, 0) == 0 ? fdopen(outbox, "w") : NULL;

    return archive && setvbuf(archive, buffer, _IOFBF, sizeof buffer) == 0 &&
           add_contents(&(Walk){archive, home, ""}, upper) &&
           add_folder(&(Walk){archive, home, VS_WORKSPACE_MOUNT}, work, ".") &&
           vs_tar_end(archive) && fsync(outbox) == 0;
}
