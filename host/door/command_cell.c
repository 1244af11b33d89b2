#include "host/door/command_cell.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "guest/wire/io.h"
#include "host/door/forbidden.h"

#define CELL_UID 1000
#define DEVICE_FD 3
#define PROGRAM_PATH "/usr/local/bin:/usr/bin:/usr/sbin"
#define LARGEST_COPY (1 << 20)

static bool lies_below(const char *folder, const char *path)
{
    return g_str_has_prefix(path, folder) && path[strlen(folder)] == '/';
}

static bool find_places(const VsDoor *door, char *const *paths, GHashTable *places, GError **error)
{
    for (; *paths; paths++) {
        char *real = realpath(*paths, NULL);

        if (!real)
            return vs_refuse_errno(error, "%s needs %s\n  see voidseal pack show %s", door->name,
                                   *paths, door->pack);
        g_hash_table_insert(places, *paths, real);
        if (vs_is_own_path(real, true))
            return vs_refuse(error,
                             "%s cannot have %s, since voidseal's own files are there\n"
                             "  name only what it needs",
                             door->name, *paths);
        /* A read-only mount does not stop a connection. */
        if (vs_holds_session_sockets(real))
            return vs_refuse(error,
                             "%s cannot have %s, since sockets there hand over this host\n"
                             "  name only what it needs",
                             door->name, *paths);
    }
    return true;
}

static bool is_named(char *const *paths, const char *program)
{
    for (; *paths; paths++)
        if (g_str_equal(*paths, program) || lies_below(*paths, program))
            return true;
    return false;
}

static bool check_program(const VsDoor *door, GError **error)
{
    const char *name = *door->argv ?: "";
    g_auto(GStrv) folders = g_strsplit(*name == '/' ? "/" : PROGRAM_PATH, ":", -1);

    for (char **folder = folders; *folder; folder++) {
        g_autofree char *path = g_build_filename(*folder, name, NULL);
        g_autofree char *real = realpath(path, NULL);

        if (!real || access(path, X_OK) != 0 || g_file_test(path, G_FILE_TEST_IS_DIR))
            continue;
        if (lies_below("/usr", real) || is_named(door->reads, path) || is_named(door->writes, path))
            return true;
        return vs_refuse(error,
                         "%s runs %s, which its cell would not see\n"
                         "  add the program's folder to what it reads",
                         door->name, path);
    }
    return vs_refuse(error,
                     "%s runs \"%s\", which is not in " PROGRAM_PATH "\n"
                     "  install it, or give its absolute path",
                     door->name, name);
}

static int open_device(const VsDoor *door, GHashTable *places, GError **error)
{
    const char *real = g_hash_table_lookup(places, door->device);
    struct stat status;
    /* Without O_NONBLOCK it would wait for a carrier. */
    vs_autofd int device = stat(real, &status) == 0 && S_ISCHR(status.st_mode)
                               ? vs_open_unmoved(real, O_RDWR | O_NOCTTY | O_NONBLOCK)
                               : (errno = ENOTTY, -1);

    if (device >= 0 && isatty(device) && fcntl(device, F_SETFL, 0) == 0)
        return vs_steal_fd(&device);
    vs_refuse_errno(error,
                    "cannot open %s\n  it must be a serial port or a pty that is open to you",
                    door->device);
    return -1;
}

/* Opening a port resets some boards, so that waits for a call. */
static bool check_device(const VsDoor *door, GError **error)
{
    struct stat status;

    if (!door->device || (stat(door->device, &status) == 0 && S_ISCHR(status.st_mode) &&
                          access(door->device, R_OK | W_OK) == 0))
        return true;
    return vs_refuse(error,
                     "%s is no device that you may read and write\n"
                     "  name a serial port, and join its group",
                     door->device);
}

bool vs_command_door_check(const VsDoor *door, GHashTable *places, GError **error)
{
    for (char **name = door->variables; *name; name++)
        if (!g_getenv(*name))
            return vs_refuse(error, "%s takes the variable %s, which is not set\n  export it",
                             door->name, *name);
    return vs_cell_check(error) && find_places(door, door->reads, places, error) &&
           find_places(door, door->writes, places, error) &&
           find_places(door, (char *[]){door->device, NULL}, places, error) &&
           check_device(door, error) && check_program(door, error);
}

/* A small file is a private copy, since root's cell has another uid and could not read a key. */
static bool add_place(VsCell *cell, const VsCall *call, const char *path, bool writes,
                      GError **error)
{
    const char *real = g_hash_table_lookup(call->places, path);
    vs_autofd int place = vs_open_unmoved(real, O_PATH);
    g_autofree char *content = NULL;
    struct stat status;
    gsize size;

    if (place < 0 || fstat(place, &status) != 0)
        return vs_fail_errno(error, "cannot find %s", path);
    if (!writes && (lies_below("/usr", path) && lies_below("/usr", real)))
        return true;
    if (writes || !S_ISREG(status.st_mode) || status.st_size > LARGEST_COPY) {
        vs_cell_bind(cell, writes ? "--bind" : "--ro-bind", real, path);
        if (status.st_gid)
            vs_cell_keep_group(cell, status.st_gid);
        return true;
    }

    g_autofree char *opened = g_strdup_printf("/proc/self/fd/%d", place);
    if (!g_file_get_contents(opened, &content, &size, NULL))
        return vs_fail(error, "cannot read %s", path);
    vs_cell_options(cell, "--perms", status.st_mode & S_IXUSR ? "0500" : "0400", NULL);
    vs_cell_add_file(cell, path, content, size);
    explicit_bzero(content, size);
    return true;
}

VsCell *vs_command_door_cell(const VsCall *call, GError **error)
{
    const VsDoor *door = call->door;
    g_autoptr(VsCell) cell = vs_cell_new(CELL_UID);

    vs_cell_bind_system(cell);
    vs_cell_options(cell, "--ro-bind-try", "/etc/alternatives", "/etc/alternatives", "--setenv",
                    "PATH", PROGRAM_PATH, "--setenv", "HOME", "/tmp", "--setenv", "LANG", "C.UTF-8",
                    NULL);
    if (door->network)
        vs_cell_share_internet(cell);
    for (char **name = door->variables; *name; name++)
        vs_cell_set_hidden(cell, *name, g_getenv(*name) ?: "");
    for (char **path = door->reads; *path; path++)
        if (!add_place(cell, call, *path, false, error))
            return NULL;
    /* ps looks itself up there by its id in the cell, and only 1 is sure to be the host's too. */
    if (g_strv_contains((const char *const *)door->reads, "/proc"))
        vs_cell_options(cell, "--as-pid-1", NULL);
    for (char **path = door->writes; *path; path++)
        if (!add_place(cell, call, *path, true, error))
            return NULL;
    if (door->device) {
        vs_autofd int device = open_device(door, call->places, error);

        if (device < 0)
            return NULL;
        vs_cell_pass_fd(cell, device, DEVICE_FD);
    }
    vs_cell_options(cell, "--remount-ro", "/", NULL);
    return vs_cell_filter_syscalls(cell, error) ? g_steal_pointer(&cell) : NULL;
}
