#include "host/cell/launch.h"

#include <fcntl.h>
#include <grp.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "guest/wire/io.h"
#include "host/base/mounts.h"
#include "host/cell/cell.h"
#include "host/cell/scope.h"

/* All below runs in the child of a threaded program, so it must not allocate. */
static G_NORETURN void give_up(const char *step, const char *subject)
{
    char text[512];
    int size = snprintf(text, sizeof text, "cannot %s %.300s: %s\n", step, subject,
                        strerrordesc_np(errno));

    vs_write_all(STDERR_FILENO, text, size);
    _exit(125);
}

/* An unprivileged uid cannot cross root's 0700 folders, so bring each source to it. */
static void stage_sources(GPtrArray *sources, int *opened)
{
    if (!vs_make_mounts_private())
        give_up("enter", "a mount namespace");
    for (guint i = 0; i < sources->len; i++)
        if ((opened[i] = open(sources->pdata[i], O_PATH | O_CLOEXEC)) < 0)
            give_up("open", sources->pdata[i]);
    if (mount("staging", VS_CELL_STAGING, "tmpfs", MS_NOSUID, "mode=755") != 0)
        give_up("mount", VS_CELL_STAGING);
    for (guint i = 0; i < sources->len; i++) {
        char source[32], target[32];
        struct stat status;

        snprintf(source, sizeof source, "/proc/self/fd/%d", opened[i]);
        snprintf(target, sizeof target, VS_CELL_STAGING "/%u", i);
        if (fstat(opened[i], &status) != 0 ||
            (S_ISDIR(status.st_mode) ? mkdir(target, 0700) : mknod(target, S_IFREG, 0)) != 0 ||
            mount(source, target, NULL, MS_BIND, NULL) != 0)
            give_up("bind", sources->pdata[i]);
    }
}

/* Until the parent has moved us to our cgroup, which all that we start then inherits. */
static void await_release(int fd)
{
    char byte;

    if (read(fd, &byte, 1) != 1)
        _exit(125);
    close(fd);
}

/* Bubblewrap's monitor dies with us from just before it lets its child go on, and that child would
 * then wait for ever. So a guard stays until the cell is built, to end both if the monitor dies. */
static void post_guard(int until_built)
{
    int monitor = pidfd_open(getpid(), 0);
    pid_t guard = monitor < 0 ? -1 : _Fork();

    if (guard < 0)
        give_up("start", "a process");
    if (guard > 0) {
        close(until_built);
        return;
    }

    struct pollfd watched[] = {{STDIN_FILENO, POLLIN}, {STDOUT_FILENO, POLLIN}};
    if (vs_arrange_fds((int[]){until_built, monitor}, 2) &&
        TEMP_FAILURE_RETRY(poll(watched, 2, -1)) > 0 && watched[1].revents)
        kill(0, SIGKILL);
    _exit(0);
}

static G_NORETURN void become_cell(const VsCellLaunch *launch, int *opened, uid_t uid, pid_t parent)
{
    sigset_t none;

    /* Ctrl-C is for voidseal, which still needs the cell to save results. Ignoring a signal drops
     * one that is already pending. */
    setsid();
    for (int number = 1; number < SIGRTMIN; number++) {
        signal(number, SIG_IGN);
        signal(number, SIG_DFL);
    }
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    umask(022);
    if (!vs_arrange_fds((int *)launch->fds->data, launch->fds->len))
        give_up("arrange", "descriptors");
    await_release(launch->fds->len - 1);
    if (launch->file_size_limit &&
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){launch->file_size_limit, launch->file_size_limit}))
        give_up("limit", "the size of files");
    if (geteuid() == 0) {
        stage_sources(launch->staged_sources, opened);
        if (setgroups(launch->group ? 1 : 0, &launch->group) != 0 ||
            setresgid(uid, uid, uid) != 0 || setresuid(uid, uid, uid) != 0)
            give_up("become", "an unprivileged user");
    }
    /* Bubblewrap asks for this too, but later, and would miss a parent that had died by then. */
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent)
        _exit(125);
    post_guard(launch->guard_fd);
    execve(launch->argv[0], launch->argv, (char *[]){NULL});
    give_up("run", launch->argv[0]);
}

pid_t vs_cell_launch(const VsCellLaunch *launch, GError **error)
{
    g_autofree int *opened = g_new(int, launch->staged_sources->len);
    uid_t uid = vs_cell_host_uid();
    sigset_t all, previous;
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
        vs_fail_errno(error, "cannot create a socket pair");
        return -1;
    }
    vs_autofd int release = ends[0];
    g_array_append_val(launch->fds, ends[1]);

    /* Our handlers must not run in the child. */
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    pid_t parent = getpid(), pid = fork();
    if (pid == 0)
        become_cell(launch, opened, uid, parent);
    if (pid < 0)
        vs_fail_errno(error, "cannot start a cell");
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    if (pid > 0) {
        vs_scope_confine(pid, launch->limits);
        send(release, "", 1, MSG_NOSIGNAL);
    }
    return pid;
}
