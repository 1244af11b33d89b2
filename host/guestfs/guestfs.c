#include "host/guestfs/guestfs.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "guest/wire/io.h"
#include "host/base/interrupt.h"
#include "host/base/platform.h"
#include "host/cell/cell.h"
#include "host/guestfs/appliance.h"

#define CELL_UID 1000
#define PROGRAM "/program"
#define STATUS_FD 3
/* Writes to a read-only disk, such as a journal's replay, land here. */
#define SPARE "/var/tmp"
#define SPARE_SIZE "1073741824"

static void add_appliance(VsCell *cell, const VsCacheEntry *entry, bool use_kvm)
{
    g_autofree char *appliance = g_build_filename(entry->path, VS_APPLIANCE_FOLDER, NULL);
    struct stat kvm;

    vs_cell_bind_system(cell);
    vs_cell_bind(cell, "--ro-bind", appliance, "/appliance");
    vs_cell_options(cell, "--size", SPARE_SIZE, "--tmpfs", SPARE, "--setenv", "LIBGUESTFS_TMPDIR",
                    SPARE, "--setenv", "LIBGUESTFS_PATH", "/appliance", "--setenv",
                    "LIBGUESTFS_BACKEND", "direct", NULL);
    if (use_kvm && stat("/dev/kvm", &kvm) == 0) {
        vs_cell_options(cell, "--dev-bind", "/dev/kvm", "/dev/kvm", NULL);
        vs_cell_keep_group(cell, kvm.st_gid);
    } else {
        vs_cell_options(cell, "--setenv", "LIBGUESTFS_BACKEND_SETTINGS", "force_tcg", NULL);
        /* An emulated cmpxchg16b can panic the kernel. */
        vs_cell_options(cell, "--setenv", "LIBGUESTFS_APPEND", "clearcpuid=cx16", NULL);
    }
}

static bool add_job(VsCell *cell, const VsGuestfsJob *job, GError **error)
{
    vs_autofd int input = memfd_create("guestfs-input", MFD_CLOEXEC);

    if (input < 0 || (job->input && !vs_pwrite_all(input, job->input, strlen(job->input), 0)))
        return vs_fail_errno(error, "cannot prepare for %s", job->purpose);
    vs_cell_pass_fd(cell, input, STDIN_FILENO);
    vs_cell_bind(cell, "--ro-bind", job->argv[0], PROGRAM);
    for (const VsGuestfsFile *file = job->files; file->path; file++) {
        if (file->writable && !vs_cell_give(file->path, error))
            return false;
        vs_cell_bind(cell, file->writable ? "--bind" : "--ro-bind", file->path, file->inside);
    }
    return true;
}

/* Returns the reading end of its stdout, or -1. Bubblewrap writes how it ended to `status`. */
static int start(VsCell *cell, const VsGuestfsJob *job, int status, GError **error)
{
    g_auto(GStrv) argv = g_strdupv((char **)job->argv);
    int ends[2];

    if (status < 0 || pipe2(ends, O_CLOEXEC) != 0)
        return vs_fail_errno(error, "cannot prepare for %s", job->purpose), -1;
    vs_autofd int output = ends[0];
    vs_cell_pass_fd(cell, ends[1], STDOUT_FILENO);
    close(ends[1]);
    vs_cell_pass_fd(cell, status, STATUS_FD);
    vs_cell_options(cell, "--json-status-fd", G_STRINGIFY(STATUS_FD), "--remount-ro", "/",
                    "--remount-ro", "/dev", NULL);
    g_free(argv[0]);
    argv[0] = g_strdup(PROGRAM);
    return vs_cell_filter_syscalls(cell, error) && vs_cell_start(cell, (const char **)argv, error)
               ? vs_steal_fd(&output)
               : -1;
}

static bool read_output(int fd, const VsGuestfsJob *job, GString *output, GError **error)
{
    gint64 deadline = vs_now_ms() + job->timeout_ms;
    char chunk[65536];

    while (vs_wait_readable(fd, deadline, true, "libguestfs", error)) {
        ssize_t size = TEMP_FAILURE_RETRY(read(fd, chunk, sizeof chunk));

        if (size <= 0)
            return size == 0 || vs_fail_errno(error, "cannot read from libguestfs");
        if (output->len + size > job->max_output)
            return vs_fail(error, "libguestfs said too much while %s", job->purpose);
        g_string_append_len(output, chunk, size);
    }
    return false;
}

static bool exited_with_zero(int status)
{
    char text[2048] = "";

    return pread(status, text, sizeof text - 1, 0) > 0 && strstr(text, "\"exit-code\": 0 ");
}

GString *vs_guestfs_run(const VsGuestfsJob *job, GError **error)
{
    if (!vs_guestfs_check(error))
        return NULL;
    if (access(job->argv[0], X_OK) != 0) {
        g_autofree char *install = vs_install_command("libguestfs-dev");
        vs_fail(error, "%s needs %s, which is missing\n  %s && make", job->purpose, job->argv[0],
                install);
        return NULL;
    }

    g_autoptr(VsCacheEntry) appliance = vs_appliance_get(error);
    g_autoptr(VsCell) cell = vs_cell_new(CELL_UID);
    g_autoptr(GString) output = g_string_new(NULL);
    vs_autofd int status = memfd_create("guestfs-status", MFD_CLOEXEC);
    if (!appliance)
        return NULL;
    add_appliance(cell, appliance, job->kvm);
    vs_autofd int fd = add_job(cell, job, error) ? start(cell, job, status, error) : -1;
    /* Bubblewrap holds the pipe too, so by its end the status has been written. */
    if (fd < 0 || !read_output(fd, job, output, error) || !vs_cell_end(cell, error))
        return NULL;
    if (exited_with_zero(status))
        return g_steal_pointer(&output);
    g_autofree char *words = vs_cell_last_words(cell);
    vs_fail(error, "%s failed: %s", job->purpose, *words ? words : "libguestfs gave no reason");
    return NULL;
}
