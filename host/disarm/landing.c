#include "host/disarm/landing.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "guest/wire/io.h"

#define MODE 0644
/* Each costs the host an inode, and a guest can ask for 32 with every file. */
#define MOST_FOLDERS 100000

struct VsLanding {
    char *path;
    int folder;
    bool replace;
    GHashTable *numbers; /* for each folded path that we took, the last number given to its like */
    unsigned folders_made;
};

VsLanding *vs_landing_new(const char *folder, bool replace, GError **error)
{
    /* It may have been removed while the workload ran. */
    g_mkdir_with_parents(folder, 0777);

    int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0) {
        vs_fail_errno(error, "cannot open %s", folder);
        return NULL;
    }
    VsLanding landing = {.path = g_strdup(folder),
                         .folder = fd,
                         .replace = replace,
                         .numbers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    return g_memdup2(&landing, sizeof landing);
}

void vs_landing_free(VsLanding *landing)
{
    if (!landing)
        return;
    vs_close(&landing->folder);
    g_hash_table_unref(landing->numbers);
    g_free(landing->path);
    g_free(landing);
}

const char *vs_landing_folder(const VsLanding *landing)
{
    return landing->path;
}

/* Names that some filesystems take for one and the same. */
static char *fold(const char *path)
{
    g_autofree char *lower = g_utf8_casefold(path, -1);

    return g_utf8_normalize(lower, -1, G_NORMALIZE_NFC);
}

void vs_landing_reserve(VsLanding *landing, const char *path)
{
    /* A result's name is always text. */
    if (g_utf8_validate(path, -1, NULL))
        g_hash_table_insert(landing->numbers, fold(path), NULL);
}

bool vs_landing_has_placed(const VsLanding *landing, const char *path)
{
    g_autofree char *key = fold(path);

    return g_hash_table_contains(landing->numbers, key);
}

static char *passing_name(void)
{
    return g_strdup_printf(".voidseal-%08x%08x.part", g_random_int(), g_random_int());
}

bool vs_draft_open(VsLanding *landing, VsDraft *draft, GError **error)
{
    *draft = (VsDraft){.fd = openat(landing->folder, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, MODE)};
    if (draft->fd < 0) {
        draft->name = passing_name();
        draft->fd =
            openat(landing->folder, draft->name, O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, MODE);
    }
    return draft->fd >= 0 || vs_fail_errno(error, "cannot create a file in %s", landing->path);
}

void vs_draft_close(VsLanding *landing, VsDraft *draft)
{
    if (draft->name && draft->fd >= 0)
        unlinkat(landing->folder, draft->name, 0);
    g_clear_pointer(&draft->name, g_free);
    vs_close(&draft->fd);
}

/* Adds the name that it got to `placed`. */
static int enter_folder(VsLanding *landing, int parent, const char *wanted, GString *placed)
{
    for (unsigned number = 1;; number++) {
        g_autofree char *name =
            number > 1 ? g_strdup_printf("%s-%u", wanted, number) : g_strdup(wanted);

        landing->folders_made += mkdirat(parent, name, 0755) == 0;
        int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        if (fd >= 0)
            g_string_append_printf(placed, "%s/", name);
        if (fd >= 0 || (errno != ENOTDIR && errno != ELOOP))
            return fd;
    }
}

static bool is_free(const VsLanding *landing, int parent, const char *name)
{
    struct stat status;

    return fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) != 0 ||
           (landing->replace && !S_ISDIR(status.st_mode));
}

/* Adds a free name like `wanted` to `placed`. */
static void choose_name(VsLanding *landing, int parent, const char *wanted, GString *placed)
{
    const char *extension = strrchr(wanted, '.');
    size_t start = placed->len;
    char *key = fold(g_string_append(placed, wanted)->str);
    unsigned number = GPOINTER_TO_UINT(g_hash_table_lookup(landing->numbers, key)) ?: 1;

    while (vs_landing_has_placed(landing, placed->str) ||
           !is_free(landing, parent, placed->str + start))
        g_string_append_printf(g_string_truncate(placed, start), "%.*s-%u%s",
                               (int)(extension - wanted), wanted, ++number, extension);
    g_hash_table_insert(landing->numbers, fold(placed->str), NULL);
    g_hash_table_insert(landing->numbers, key, GUINT_TO_POINTER(number));
}

static bool give_name(const VsLanding *landing, VsDraft *draft, int parent, const char *name)
{
    if (!draft->name) {
        g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", draft->fd);
        if (linkat(AT_FDCWD, link, parent, name, AT_SYMLINK_FOLLOW) == 0)
            return true;
        draft->name = passing_name();
        if (!landing->replace ||
            linkat(AT_FDCWD, link, landing->folder, draft->name, AT_SYMLINK_FOLLOW) != 0)
            return false;
    }
    return renameat(landing->folder, draft->name, parent, name) == 0;
}

char *vs_draft_place(VsLanding *landing, VsDraft *draft, const char *path, GError **error)
{
    g_auto(GStrv) segments = g_strsplit(path, "/", -1);
    g_autoptr(GString) placed = g_string_new(NULL);
    vs_autofd int parent = fcntl(landing->folder, F_DUPFD_CLOEXEC, 0);
    char **segment = segments;

    for (; segment[1] && parent >= 0; segment++) {
        if (landing->folders_made >= MOST_FOLDERS)
            continue;
        int child = enter_folder(landing, parent, *segment, placed);
        vs_close(&parent);
        parent = child;
    }

    size_t start = placed->len;
    if (parent >= 0)
        choose_name(landing, parent, *segment, placed);
    if (parent >= 0 && give_name(landing, draft, parent, placed->str + start))
        return g_strdup(placed->str);
    vs_fail_errno(error, "cannot write %s/%s", landing->path, path);
    return NULL;
}
