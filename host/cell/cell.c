#include "host/cell/cell.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/pidfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <sys/wait.h>

#include "guest/wire/io.h"
#include "host/base/debug.h"
#include "host/base/interrupt.h"
#include "host/base/json.h"
#include "host/base/platform.h"
#include "host/cell/launch.h"
#include "host/cell/scope.h"
#include "host/store/paths.h"

#define BUBBLEWRAP "/usr/bin/bwrap"
#define FIRST_OWN_FD 10
#define END_DEADLINE_MS 60000
#define GUARD_DEADLINE_MS 1000
#define TMP_SIZE "67108864"
/* Beyond the ranges that accounts and containers are given, so no other process shares it. */
#define DEDICATED_UID 0x70005ea1U
#define NOBODY_UID 65534
#define HELPER_LEAST_MEMORY (UINT64_C(2) << 30)
#define HELPER_TASKS 1024

struct VsCell {
    GPtrArray *argv;
    VsCellLaunch launch;
    uid_t inner_uid;
    int setup_errno;
    bool allows_tracing;
    uint64_t tmpfs_room; /* of the largest host tmpfs that it may write to */
    int info, last_words;
    pid_t monitor; /* bubblewrap's own process, outside the cell */
    pid_t first;   /* process 1 inside */
    int first_pidfd;
};

static VsCell *allocate(void)
{
    VsCell *cell = g_new0(VsCell, 1);

    cell->argv = g_ptr_array_new_with_free_func(g_free);
    cell->launch.staged_sources = g_ptr_array_new_with_free_func(g_free);
    cell->launch.fds = g_array_new(false, false, sizeof(int));
    g_array_set_clear_func(cell->launch.fds, (GDestroyNotify)vs_close);
    for (int unused = -1; cell->launch.fds->len < FIRST_OWN_FD;)
        g_array_append_val(cell->launch.fds, unused);
    cell->info = cell->last_words = cell->first_pidfd = -1;
    return cell;
}

void vs_cell_options(VsCell *cell, ...)
{
    va_list arguments;

    va_start(arguments, cell);
    for (const char *word; (word = va_arg(arguments, const char *));)
        g_ptr_array_add(cell->argv, g_strdup(word));
    va_end(arguments);
}

void vs_cell_pass_fd(VsCell *cell, int fd, int number)
{
    int *slot = &g_array_index(cell->launch.fds, int, number);

    vs_close(slot);
    if ((*slot = fcntl(fd, F_DUPFD_CLOEXEC, 0)) < 0)
        cell->setup_errno = errno;
}

/* Gives `fd` to bubblewrap itself, as the argument of `option`. */
static void add_fd_option(VsCell *cell, const char *option, int fd, const char *target)
{
    g_autofree char *number = g_strdup_printf("%u", cell->launch.fds->len);
    int unused = -1;

    g_array_append_val(cell->launch.fds, unused);
    vs_cell_pass_fd(cell, fd, cell->launch.fds->len - 1);
    vs_cell_options(cell, option, number, target, NULL);
}

/* Bubblewrap reads one end, without waiting, and closes it once it has built the cell. */
static void add_guard(VsCell *cell)
{
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
        cell->setup_errno = errno;
        return;
    }
    shutdown(ends[0], SHUT_WR);
    cell->launch.guard_fd = (int)cell->launch.fds->len;
    g_array_append_val(cell->launch.fds, ends[0]);
    add_fd_option(cell, "--block-fd", ends[1], NULL);
    close(ends[1]);
}

/* Ample for honest work on large files, and the host keeps its other half. */
static VsCgroupLimits helper_limits(void)
{
    uint64_t memory = MAX(vs_host_memory() / 2, HELPER_LEAST_MEMORY);

    return (VsCgroupLimits){.memory = memory,
                            .swap = memory,
                            .tasks = HELPER_TASKS,
                            .cpu_percent = MAX(g_get_num_processors() * 50, 200)};
}

VsCell *vs_cell_new(uid_t inner_uid)
{
    VsCell *cell = allocate();
    g_autofree char *id = g_strdup_printf("%u", inner_uid);
    vs_autofd int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    int errors[2] = {-1, -1};

    cell->inner_uid = inner_uid;
    cell->launch.limits = helper_limits();
    vs_cell_options(cell, BUBBLEWRAP, "--unshare-all", "--unshare-user", "--die-with-parent",
                    "--new-session", "--cap-drop", "ALL", "--uid", id, "--gid", id, "--hostname",
                    "voidseal", "--chdir", "/", NULL);
    /* Not a pipe: if we died first, a failed write would leave bubblewrap's child waiting. */
    cell->info = memfd_create("cell-info", MFD_CLOEXEC);
    add_fd_option(cell, "--info-fd", cell->info, NULL);
    add_guard(cell);
    /* A pipe that never blocks bounds what the cell can say without stalling it. */
    if (pipe2(errors, O_CLOEXEC | O_NONBLOCK) != 0)
        cell->setup_errno = errno;
    cell->last_words = errors[0];
    vs_cell_pass_fd(cell, null, STDIN_FILENO);
    vs_cell_pass_fd(cell, null, STDOUT_FILENO);
    vs_cell_pass_fd(cell, errors[1], STDERR_FILENO);
    vs_close(&errors[1]);
    return cell;
}

char *vs_cell_reach(VsCell *cell, const char *source)
{
    GPtrArray *staged = cell->launch.staged_sources;

    if (geteuid() != 0)
        return g_strdup(source);
    g_ptr_array_add(staged, g_strdup(source));
    return g_strdup_printf(VS_CELL_STAGING "/%u", staged->len - 1);
}

void vs_cell_bind(VsCell *cell, const char *option, const char *source, const char *target)
{
    g_autofree char *reachable = vs_cell_reach(cell, source);
    struct statfs filesystem;

    if (g_str_equal(option, "--bind") && statfs(source, &filesystem) == 0 &&
        filesystem.f_type == TMPFS_MAGIC)
        cell->tmpfs_room = MAX(cell->tmpfs_room, filesystem.f_bavail * filesystem.f_bsize);
    vs_cell_options(cell, option, reachable, target, NULL);
}

void vs_cell_add_file(VsCell *cell, const char *target, const void *data, size_t size)
{
    vs_autofd int fd = memfd_create("cell-file", MFD_CLOEXEC);

    if (fd < 0 || !vs_pwrite_all(fd, data, size, 0))
        cell->setup_errno = errno;
    else
        add_fd_option(cell, "--file", fd, target);
}

void vs_cell_set_hidden(VsCell *cell, const char *name, const char *value)
{
    vs_autofd int fd = memfd_create("cell-arguments", MFD_CLOEXEC);
    g_autoptr(GString) words = g_string_new(NULL);

    g_string_printf(words, "--setenv%c%s%c%s%c", 0, name, 0, value, 0);
    if (fd < 0 || !vs_pwrite_all(fd, words->str, words->len, 0))
        cell->setup_errno = errno;
    else
        add_fd_option(cell, "--args", fd, NULL);
}

void vs_cell_mount_proc(VsCell *cell)
{
    vs_cell_options(cell, "--proc", "/proc", "--remount-ro", "/proc", NULL);
}

void vs_cell_bind_system(VsCell *cell)
{
    g_autofree char *user =
        g_strdup_printf("cell:x:%u:%u::/tmp:/bin/false\n", cell->inner_uid, cell->inner_uid);
    g_autofree char *group = g_strdup_printf("cell:x:%u:\n", cell->inner_uid);

    vs_cell_options(cell, "--ro-bind", "/usr", "/usr", "--symlink", "usr/bin", "/bin", "--symlink",
                    "usr/lib", "/lib", "--symlink", "usr/lib64", "/lib64", "--ro-bind-try",
                    "/etc/ld.so.cache", "/etc/ld.so.cache", "--dev", "/dev", "--size", TMP_SIZE,
                    "--tmpfs", "/tmp", "--setenv", "PATH", "/usr/bin", NULL);
    vs_cell_mount_proc(cell);
    vs_cell_add_file(cell, "/etc/passwd", user, strlen(user));
    vs_cell_add_file(cell, "/etc/group", group, strlen(group));
}

void vs_cell_share_network(VsCell *cell)
{
    vs_cell_options(cell, "--share-net", NULL);
}

void vs_cell_share_internet(VsCell *cell)
{
    static const char *const files[] = {
        "/etc/resolv.conf", "/etc/hosts",           "/etc/nsswitch.conf",      "/etc/ssl",
        "/etc/pki",         "/etc/ca-certificates", "/var/lib/ca-certificates"};
    static const char *const variables[] = {"HTTPS_PROXY", "https_proxy", "HTTP_PROXY",
                                            "http_proxy",  "NO_PROXY",    "no_proxy"};
    g_autofree char *authorities = NULL;
    gsize size;

    vs_cell_share_network(cell);
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++)
        vs_cell_options(cell, "--ro-bind-try", files[i], files[i], NULL);
    /* Your groups may open these. */
    for (const char *const *keys =
             (const char *[]){"/etc/ssl/private", "/etc/pki/tls/private", NULL};
         *keys; keys++)
        if (g_file_test(*keys, G_FILE_TEST_IS_DIR) && !g_file_test(*keys, G_FILE_TEST_IS_SYMLINK))
            vs_cell_options(cell, "--tmpfs", *keys, "--remount-ro", *keys, NULL);
    /* A proxy's address may have a password, which must not show among the arguments. */
    for (size_t i = 0; i < G_N_ELEMENTS(variables); i++)
        if (g_getenv(variables[i]))
            vs_cell_set_hidden(cell, variables[i], g_getenv(variables[i]));
    if (g_getenv("SSL_CERT_FILE") &&
        g_file_get_contents(g_getenv("SSL_CERT_FILE"), &authorities, &size, NULL)) {
        vs_cell_add_file(cell, "/authorities.pem", authorities, size);
        vs_cell_options(cell, "--setenv", "SSL_CERT_FILE", "/authorities.pem", "--setenv",
                        "GIT_SSL_CAINFO", "/authorities.pem", NULL);
    }
}

void vs_cell_keep_group(VsCell *cell, gid_t group)
{
    cell->launch.group = group;
}

void vs_cell_limit_files(VsCell *cell, uint64_t size)
{
    cell->launch.file_size_limit = size;
}

void vs_cell_limit(VsCell *cell, VsCgroupLimits limits)
{
    cell->launch.limits = limits;
}

bool vs_cell_ran_out_of_memory(VsCell *cell)
{
    /* Without a scope of its own, the count would be of other programs too. */
    g_autofree char *group = vs_scope_controllers() ? vs_cgroup_of(vs_cell_pid(cell)) : NULL;

    return group && vs_cgroup_ran_out_of_memory(group);
}

void vs_cell_allow_tracing(VsCell *cell)
{
    cell->allows_tracing = true;
}

bool vs_cell_filter_syscalls(VsCell *cell, GError **error)
{
    g_autofree char *path = vs_helper_path(cell->allows_tracing ? "container.bpf" : "cell.bpf");
    vs_autofd int fd = open(path, O_RDONLY | O_CLOEXEC);

    if (fd < 0)
        return vs_fail_errno(error, "cannot open %s\n  run make", path);
    add_fd_option(cell, "--seccomp", fd, NULL);
    return true;
}

bool vs_cell_check(GError **error)
{
    return access(BUBBLEWRAP, X_OK) == 0 || vs_fail_missing(error, "bubblewrap", "bubblewrap");
}

bool vs_cell_start(VsCell *cell, const char *const *argv, GError **error)
{
    if (cell->setup_errno)
        return vs_error(error, VS_ERROR_FAILED, cell->setup_errno, "cannot prepare a cell");
    if (!vs_cell_check(error))
        return false;
    vs_debug("cell: starting %s", *argv);
    /* Files on a tmpfs count as the memory of whoever wrote them, and cannot be reclaimed. */
    cell->launch.limits.memory += cell->tmpfs_room;
    vs_cell_options(cell, "--", NULL);
    for (; *argv; argv++)
        vs_cell_options(cell, *argv, NULL);
    g_ptr_array_add(cell->argv, NULL);
    cell->launch.argv = (char **)cell->argv->pdata;
    cell->monitor = vs_cell_launch(&cell->launch, error);
    g_array_set_size(cell->launch.fds, 0);
    return cell->monitor > 0;
}

/* Also if it cannot be waited for. */
static bool monitor_has_exited(const VsCell *cell, siginfo_t *how)
{
    return waitid(P_PID, cell->monitor, how, WEXITED | WNOHANG | WNOWAIT) != 0 || how->si_pid;
}

int vs_cell_status(const VsCell *cell)
{
    siginfo_t exited = {0};

    if (!monitor_has_exited(cell, &exited) || !exited.si_pid)
        return -1;
    return exited.si_status + (exited.si_code == CLD_EXITED ? 0 : 128);
}

static bool is_child_of(pid_t pid, pid_t parent)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/status", pid), *status = NULL;
    g_autofree char *line = g_strdup_printf("\nPPid:\t%d\n", parent);

    return g_file_get_contents(path, &status, NULL, NULL) && strstr(status, line);
}

static bool is_in_namespace(pid_t pid, json_int_t inode)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/ns/pid", pid);
    struct stat status;

    return stat(path, &status) == 0 && (json_int_t)status.st_ino == inode;
}

pid_t vs_cell_pid(VsCell *cell)
{
    char text[1024];

    if (cell->first || cell->monitor <= 0)
        return cell->first;
    ssize_t size = pread(cell->info, text, sizeof text, 0);
    g_autoptr(json_t) info = json_loadb(text, MAX(size, 0), 0, NULL);
    pid_t pid = vs_json_integer(info, "child-pid");
    vs_autofd int pidfd = pid > 0 ? pidfd_open(pid, 0) : -1;
    /* The id may have been reused before we held it. If the monitor was killed, its child has a
     * new parent while it dies, and must still be waited for. */
    if (pidfd >= 0 && (is_child_of(pid, cell->monitor) ||
                       is_in_namespace(pid, vs_json_integer(info, "pid-namespace")))) {
        cell->first = pid;
        cell->first_pidfd = vs_steal_fd(&pidfd);
    }
    return cell->first;
}

VsCell *vs_cell_adopt(pid_t pid, GError **error)
{
    int pidfd = pidfd_open(pid, 0);

    if (pidfd < 0) {
        vs_fail_errno(error, "cannot take over the cell of process %d", pid);
        return NULL;
    }
    VsCell *cell = allocate();
    cell->first = pid;
    cell->first_pidfd = pidfd;
    return cell;
}

char *vs_cell_last_words(VsCell *cell)
{
    char text[2048];
    ssize_t size = read(cell->last_words, text, sizeof text - 1);

    text[MAX(size, 0)] = '\0';
    return g_strdup(g_strdelimit(g_strstrip(text), "\n", ' '));
}

bool vs_cell_explain_death(VsCell *cell, const char *what, GError **error)
{
    vs_cell_end(cell, NULL);
    g_autofree char *words = vs_cell_last_words(cell);
    return vs_fail(error, "%s ended unexpectedly%s%s\n  run voidseal doctor", what,
                   *words ? ": " : "", words);
}

bool vs_cell_finish(VsCell *cell, const char *what, GError **error)
{
    vs_autofd int monitor = pidfd_open(cell->monitor, 0);
    siginfo_t exited = {0};

    if (monitor < 0)
        return vs_fail_errno(error, "cannot wait for %s", what);
    if (!vs_wait_readable(monitor, G_MAXINT64, true, what, error))
        return false;
    waitid(P_PID, cell->monitor, &exited, WEXITED | WNOWAIT);
    if (exited.si_code == CLD_EXITED && exited.si_status == 0)
        return vs_cell_end(cell, error);
    g_autofree char *words = vs_cell_last_words(cell);
    return vs_fail(error, "%s failed%s%s", what, *words ? "\n  " : "", words);
}

/* The guard of a cell that was ended early is its monitor's orphan, and exits by itself. The wait
 * is bounded, since whoever inherits it may never reap it. */
static void await_guard(pid_t group)
{
    for (gint64 deadline = vs_now_ms() + GUARD_DEADLINE_MS;
         kill(-group, 0) == 0 && vs_now_ms() < deadline;)
        g_usleep(500);
}

bool vs_cell_end(VsCell *cell, GError **error)
{
    gint64 deadline = vs_now_ms() + END_DEADLINE_MS;

    /* Killing the monitor while it is starting up could orphan its child, so wait for that. */
    while (cell->monitor > 0 && !vs_cell_pid(cell) && !monitor_has_exited(cell, &(siginfo_t){0}) &&
           vs_now_ms() < deadline)
        g_usleep(500);
    if (cell->first_pidfd >= 0) {
        /* Process 1 takes the namespace with it, and is the last to exit. */
        pidfd_send_signal(cell->first_pidfd, SIGKILL, NULL, 0);
        if (!vs_wait_readable(cell->first_pidfd, deadline, false, "the cell to end", error))
            return false;
        vs_close(&cell->first_pidfd);
    }
    if (cell->monitor > 0) {
        /* With its child gone it reaps and exits; killing it would leave that child a zombie. */
        if (!cell->first)
            kill(cell->monitor, SIGKILL);
        TEMP_FAILURE_RETRY(waitpid(cell->monitor, NULL, 0));
        await_guard(cell->monitor);
        cell->monitor = 0;
    }
    return true;
}

void vs_cell_free(VsCell *cell)
{
    if (!cell)
        return;
    vs_cell_end(cell, NULL);
    g_ptr_array_unref(cell->argv);
    g_ptr_array_unref(cell->launch.staged_sources);
    g_array_unref(cell->launch.fds);
    vs_close(&cell->info);
    vs_close(&cell->last_words);
    vs_close(&cell->first_pidfd);
    g_free(cell);
}

static bool is_mapped(uid_t uid)
{
    g_autofree char *map = NULL;

    if (!g_file_get_contents("/proc/self/uid_map", &map, NULL, NULL))
        return false;
    for (char *at = map;;) {
        unsigned long first = strtoul(at, &at, 10);
        strtoul(at, &at, 10);
        unsigned long count = strtoul(at, &at, 10);
        if (!count)
            return false;
        if (uid >= first && uid - first < count)
            return true;
    }
}

uid_t vs_cell_host_uid(void)
{
    static _Atomic uid_t for_root;

    if (geteuid() != 0)
        return geteuid();
    if (!for_root)
        for_root = is_mapped(DEDICATED_UID) ? DEDICATED_UID : NOBODY_UID;
    return for_root;
}

bool vs_cell_give(const char *path, GError **error)
{
    uid_t uid = vs_cell_host_uid();

    return geteuid() != 0 || lchown(path, uid, uid) == 0 ||
           vs_fail_errno(error, "cannot give %s to the cell's user", path);
}
