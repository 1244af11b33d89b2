/* Walks a tree that the workload shaped and decides what goes into the outbox. Follows no link and
 * opens only files and folders. */
#include "guest/wire/outbox_writer.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "guest/wire/io.h"
#include "guest/wire/workspace_layout.h"
#include "guest/wire/workspace_rules.h"

#define MIB (UINT64_C(1) << 20)
/* Kept free for the record that says that the rest was left behind. */
#define LAST_RECORD_SIZE (VS_OUTBOX_HEADER_SIZE + 1)

/* Paths one after another, each with its NUL. */
typedef struct {
    char *bytes;
    size_t size, allocated;
} PathList;

typedef struct {
    VsOutboxStream stream;
    uint64_t content_limit, record_limit;
    bool full;
    VsOutboxSection section;
    VsWorkspaceRules *rules;
    const VsDrops *drops;
    /* For sections of their own. */
    PathList git_directories, ignored;
    size_t git_path_size;      /* of the git directory that is being packed, or 0 */
    size_t worktree_path_size; /* likewise, of a linked worktree's files */
    /* Links wait so that the host already has the folders that their targets pass through. Sparse
     * and hard-linked files wait so that they cannot take the room of ordinary ones. */
    PathList waiting_links, waiting_files;
    bool walked;
    char path[VS_OUTBOX_MAX_PATH + 1 + NAME_MAX + 1];
    size_t path_size;
    char target[VS_OUTBOX_MAX_PATH + 1];
} Packer;

uint64_t vs_outbox_capacity(uint64_t disk)
{
    /* The margin is for headers, paths and padding. */
    return (disk + disk / 8) / MIB * MIB + 64 * MIB;
}

/* False when the entry has to be packed now after all. */
static bool postpone(Packer *packer, PathList *list)
{
    size_t needed = list->size + packer->path_size + 1;

    if (packer->walked)
        return false;
    if (needed > list->allocated) {
        char *grown = realloc(list->bytes, 2 * needed);
        if (!grown)
            return false;
        list->bytes = grown;
        list->allocated = 2 * needed;
    }
    memcpy(list->bytes + list->size, packer->path, packer->path_size + 1);
    list->size = needed;
    return true;
}

static VsRecord describe(const Packer *packer, VsRecordType type, const struct stat *status)
{
    return (VsRecord){.section = packer->section,
                      .type = type,
                      .mode = status->st_mode & 07777,
                      .path_size = MIN(packer->path_size, VS_OUTBOX_MAX_PATH),
                      .mtime = status->st_mtim.tv_sec,
                      .mtime_nanoseconds = status->st_mtim.tv_nsec,
                      .size = S_ISDIR(status->st_mode) ? 0 : status->st_size};
}

static bool fits(const Packer *packer, const VsRecord *record, uint64_t limit)
{
    uint64_t body = vs_record_body_offset(record, vs_outbox_stream_length(&packer->stream));

    return body + vs_record_body_size(record) <= limit;
}

static bool add(Packer *packer, const VsRecord *record, const char *target)
{
    packer->full = packer->full || !fits(packer, record, packer->record_limit);
    return packer->full || vs_outbox_stream_add(&packer->stream, record, packer->path, target);
}

static bool leave_behind(Packer *packer, int parent, const char *name, VsLeftReason reason)
{
    struct stat status = {0};

    fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW);
    VsRecord record = describe(packer, VS_RECORD_LEFT_BEHIND, &status);
    record.reason = reason;
    return add(packer, &record, NULL);
}

/* An unprivileged packer owns the files, so it can give itself the access that they lack. `status`
 * has the mode as the workload left it. */
static int open_entry(int parent, const char *name, bool is_folder, struct stat *status)
{
    int flags = O_RDONLY | O_NOFOLLOW | O_CLOEXEC | (is_folder ? O_DIRECTORY : 0);
    mode_t needed = is_folder ? S_IRUSR | S_IXUSR : S_IRUSR;
    vs_autofd int fd = openat(parent, name, flags);

    if (fd < 0) {
        if (errno != EACCES || fstatat(parent, name, status, AT_SYMLINK_NOFOLLOW) != 0 ||
            fchmodat(parent, name, (status->st_mode & 07777) | needed, 0) != 0)
            return -1;
        return openat(parent, name, flags);
    }
    if (fstat(fd, status) != 0)
        return -1;
    if (is_folder && !(status->st_mode & S_IXUSR))
        fchmod(fd, (status->st_mode & 07777) | needed);
    return vs_steal_fd(&fd);
}

static bool outgrows_its_disk_space(const struct stat *status)
{
    off_t own_space = status->st_nlink > 1 ? 0 : status->st_blocks * 512;

    return status->st_size - own_space > VS_OUTBOX_BLOCK;
}

static bool pack_file(Packer *packer, int parent, const char *name)
{
    struct stat status;
    vs_autofd int file = open_entry(parent, name, false, &status);

    if (file < 0)
        return leave_behind(packer, parent, name, VS_LEFT_UNREADABLE);
    if (outgrows_its_disk_space(&status) && postpone(packer, &packer->waiting_files))
        return true;
    VsRecord record = describe(packer, VS_RECORD_FILE, &status);
    if (!fits(packer, &record, packer->content_limit))
        return leave_behind(packer, parent, name, VS_LEFT_NO_ROOM);
    VsAppendResult result = vs_outbox_stream_add_file(&packer->stream, &record, packer->path, file);
    if (result == VS_APPEND_UNREADABLE)
        return leave_behind(packer, parent, name, VS_LEFT_UNREADABLE);
    return result == VS_APPEND_DONE;
}

static bool pack_link(Packer *packer, int parent, const char *name)
{
    struct stat status;

    if (postpone(packer, &packer->waiting_links))
        return true;
    ssize_t size = readlinkat(parent, name, packer->target, sizeof packer->target);
    if (size <= 0 || fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) != 0)
        return leave_behind(packer, parent, name, VS_LEFT_UNREADABLE);
    if (size > VS_OUTBOX_MAX_PATH)
        return leave_behind(packer, parent, name, VS_LEFT_TOO_LONG);
    VsRecord record = describe(packer, VS_RECORD_LINK, &status);
    record.size = size;
    return add(packer, &record, packer->target);
}

static bool add_removal(Packer *packer)
{
    return add(packer,
               &(VsRecord){packer->section, VS_RECORD_REMOVED, .path_size = packer->path_size},
               NULL);
}

/* A folder that was made afresh or renamed owes nothing to the lower folder of its name. */
static bool hides_lower_folder(int upper)
{
    return fgetxattr(upper, "trusted.overlay.opaque", NULL, 0) >= 0 ||
           fgetxattr(upper, "trusted.overlay.redirect", NULL, 0) >= 0;
}

static bool pack_contents(Packer *packer, int folder, int upper, int depth);

static bool pack_folder(Packer *packer, int parent, int upper_parent, const char *name, int depth)
{
    struct stat status;
    vs_autofd int folder = open_entry(parent, name, true, &status), upper = -1;

    if (folder < 0)
        return leave_behind(packer, parent, name, VS_LEFT_UNREADABLE);
    if (upper_parent >= 0) {
        upper = openat(upper_parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        if (upper >= 0 && hides_lower_folder(upper))
            vs_close(&upper);
        if (upper < 0 && !add_removal(packer))
            return false;
    }
    VsRecord record = describe(packer, VS_RECORD_FOLDER, &status);
    return add(packer, &record, NULL) && pack_contents(packer, folder, upper, depth + 1);
}

static bool is_of_no_use(Packer *packer, bool is_folder)
{
    if (packer->worktree_path_size)
        return vs_is_large_and_ignored(packer->rules, packer->path + packer->worktree_path_size + 1,
                                       is_folder);
    return !vs_host_needs(packer->rules, packer->path, packer->git_path_size, is_folder);
}

/* `upper` is the parent's upper layer if the name was found there, and otherwise -1. */
static bool pack_entry(Packer *packer, int parent, int upper, const char *name, int type, int depth)
{
    struct stat status;

    if (packer->path_size > VS_OUTBOX_MAX_PATH)
        return leave_behind(packer, parent, name, VS_LEFT_TOO_LONG);
    if (depth > VS_OUTBOX_MAX_DEPTH)
        return leave_behind(packer, parent, name, VS_LEFT_TOO_DEEP);
    if (type == DT_UNKNOWN || (type == DT_CHR && upper >= 0)) {
        if (fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) == 0)
            type = IFTODT(status.st_mode);
        else if (errno == ENOENT && upper >= 0)
            return add_removal(packer);
    }
    if (packer->section != VS_SECTION_OUT && strcmp(name, ".git") == 0) {
        bool queued = postpone(packer, &packer->git_directories);
        return (queued && vs_was_staged(packer->rules, packer->path)) || packer->git_path_size ||
               leave_behind(packer, parent, name, VS_LEFT_GIT);
    }
    if (packer->git_path_size && is_of_no_use(packer, type == DT_DIR))
        return true;
    if (packer->section == VS_SECTION_CHANGES && !packer->walked &&
        vs_is_new_and_ignored(packer->rules, packer->path, type == DT_DIR) &&
        postpone(packer, &packer->ignored))
        return true;
    switch (type) {
    case DT_REG:
        return pack_file(packer, parent, name);
    case DT_DIR:
        return pack_folder(packer, parent, upper, name, depth);
    case DT_LNK:
        return pack_link(packer, parent, name);
    case DT_FIFO:
        return leave_behind(packer, parent, name, VS_LEFT_FIFO);
    case DT_SOCK:
        return leave_behind(packer, parent, name, VS_LEFT_SOCKET);
    case DT_CHR:
    case DT_BLK:
        return leave_behind(packer, parent, name, VS_LEFT_DEVICE);
    default:
        return leave_behind(packer, parent, name, VS_LEFT_UNREADABLE);
    }
}

static void set_path(Packer *packer, size_t folder_size, const char *name)
{
    char *end = packer->path + folder_size;

    if (folder_size)
        *end++ = '/';
    packer->path_size = stpcpy(end, name) - packer->path;
}

/* getdents64 spares the three system calls and the allocation that a DIR costs for each folder. */
static bool pack_contents(Packer *packer, int folder, int upper, int depth)
{
    _Alignas(struct dirent64) char entries[8192];
    size_t folder_size = packer->path_size;
    int listed = upper >= 0 ? upper : folder;
    ssize_t size = 0;

    while (!packer->full && (size = getdents64(listed, entries, sizeof entries)) > 0) {
        for (ssize_t at = 0; at < size && !packer->full;) {
            const struct dirent64 *entry = (const struct dirent64 *)(entries + at);
            at += entry->d_reclen;
            if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0)
                continue;
            set_path(packer, folder_size, entry->d_name);
            if (!pack_entry(packer, folder, upper, entry->d_name, entry->d_type, depth))
                return false;
        }
    }
    if (size >= 0)
        return true;
    packer->path_size = folder_size;
    return folder_size && leave_behind(packer, folder, ".", VS_LEFT_UNREADABLE);
}

static bool pack_waiting(Packer *packer, int top, const PathList *list, int type)
{
    for (size_t at = 0; at < list->size && !packer->full; at += packer->path_size + 1) {
        set_path(packer, 0, list->bytes + at);
        if (!pack_entry(packer, top, -1, packer->path, type, 1))
            return false;
    }
    return true;
}

static int reopen_top(int folder)
{
    int flags = O_RDONLY | O_DIRECTORY | O_CLOEXEC;
    int top = openat(folder, ".", flags);

    if (top < 0 && errno == EACCES && fchmod(folder, S_IRWXU) == 0)
        top = openat(folder, ".", flags);
    return top;
}

static bool end_section(Packer *packer)
{
    VsRecord the_rest = {packer->section, VS_RECORD_LEFT_BEHIND, VS_LEFT_THE_REST, .path_size = 1};

    return !packer->full || vs_outbox_stream_add(&packer->stream, &the_rest, ".", NULL);
}

static bool pack_section(Packer *packer, VsOutboxSection section, int folder, int upper_layer)
{
    /* Opened again so that they are listed from the start, however often they are packed. */
    vs_autofd int top = reopen_top(folder), upper = upper_layer < 0 ? -1 : reopen_top(upper_layer);

    if (top < 0 || (upper_layer >= 0 && upper < 0))
        return false;
    if (packer->full)
        return true;
    packer->section = section;
    packer->walked = false;
    packer->waiting_links.size = packer->waiting_files.size = 0;
    set_path(packer, 0, ".");
    if (section == VS_SECTION_CHANGES && upper < 0 && !add_removal(packer))
        return false;
    packer->path_size = 0;
    if (!pack_contents(packer, top, upper, 1))
        return false;
    packer->walked = true;
    return pack_waiting(packer, top, &packer->waiting_links, DT_LNK) &&
           pack_waiting(packer, top, &packer->waiting_files, DT_REG) && end_section(packer);
}

static bool was_never_staged(__attribute__((unused)) const char *path)
{
    return false;
}

static bool pack_worktree_files(Packer *packer, int files)
{
    VsWorkspaceRules own = {.folder = files, .was_staged = was_never_staged};
    VsWorkspaceRules *outer = packer->rules;

    packer->rules = &own;
    packer->worktree_path_size = packer->path_size;
    bool ok = pack_contents(packer, files, -1, 1);
    packer->worktree_path_size = 0;
    packer->rules = outer;
    vs_workspace_rules_clear(&own);
    return ok;
}

/* The files of each, as if they were in worktrees/NAME/files. */
static bool pack_linked_worktrees(Packer *packer, int git)
{
    vs_autofd int fd = openat(git, "worktrees", O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *list = fd >= 0 ? fdopendir(fd) : NULL;
    char below[sizeof "worktrees//" VS_WORKTREE_FILES + NAME_MAX];
    bool ok = true;

    if (!list)
        return true;
    fd = -1;
    for (const struct dirent *entry; ok && (entry = readdir(list));) {
        vs_autofd int files = vs_open_linked_worktree(dirfd(list), entry->d_name);
        size_t size =
            snprintf(below, sizeof below, "worktrees/%s/" VS_WORKTREE_FILES, entry->d_name);
        if (files < 0 || packer->git_path_size + size >= VS_OUTBOX_MAX_PATH)
            continue;
        set_path(packer, packer->git_path_size, below);
        ok = pack_worktree_files(packer, files);
    }
    closedir(list);
    return ok;
}

static bool pack_git_directories(Packer *packer, const VsOutboxChanges *changes)
{
    const PathList *list = &packer->git_directories;

    if (packer->full)
        return true;
    packer->section = VS_SECTION_GIT;
    for (size_t at = 0; at < list->size; at += packer->git_path_size + 1) {
        set_path(packer, 0, list->bytes + at);
        packer->git_path_size = packer->path_size;

        vs_autofd int git = vs_open_git_directory(changes->folder, packer->path);
        if (git < 0 && errno == EACCES &&
            !leave_behind(packer, changes->folder, packer->path, VS_LEFT_UNREADABLE))
            return false;
        if (git >= 0 && !pack_contents(packer, git, -1, 1))
            return false;
        if (git >= 0 && changes->in_guest && !pack_linked_worktrees(packer, git))
            return false;
    }
    packer->git_path_size = 0;
    return end_section(packer);
}

static bool pack_ignored(Packer *packer, int top)
{
    const PathList *list = &packer->ignored;

    if (packer->full)
        return true;
    packer->section = VS_SECTION_IGNORED;
    for (size_t at = 0; at < list->size; at += strlen(list->bytes + at) + 1) {
        const char *path = list->bytes + at;
        set_path(packer, 0, path);
        if (vs_admit_ignored(packer->rules, path)
                ? !pack_entry(packer, top, -1, path, DT_UNKNOWN, 1)
                : !leave_behind(packer, top, path, VS_LEFT_IGNORED))
            return false;
    }
    return end_section(packer);
}

static bool pack_drop(Packer *packer, const VsDrop *drop)
{
    struct stat status = {.st_size = (off_t)drop->size};
    bool is_kept = fstat(drop->fd, &status) == 0;

    set_path(packer, 0, drop->path);
    VsRecord record = describe(packer, VS_RECORD_FILE, &status);
    if (is_kept && fits(packer, &record, packer->content_limit)) {
        VsAppendResult result =
            lseek(drop->fd, 0, SEEK_SET) == 0
                ? vs_outbox_stream_add_file(&packer->stream, &record, packer->path, drop->fd)
                : VS_APPEND_UNREADABLE;
        if (result != VS_APPEND_UNREADABLE)
            return result == VS_APPEND_DONE;
    }
    record.type = VS_RECORD_LEFT_BEHIND;
    record.reason = VS_LEFT_NO_ROOM;
    return add(packer, &record, NULL);
}

static bool pack_drops(Packer *packer)
{
    if (packer->full)
        return true;
    packer->section = VS_SECTION_DROPPED;
    for (size_t i = 0; i < packer->drops->count && !packer->full; i++)
        if (!pack_drop(packer, &packer->drops->files[i]))
            return false;
    packer->full |= packer->drops->overflowed;
    return end_section(packer);
}

/* In the order of their worth, in case there is no room for all. */
static bool pack_sections(Packer *packer, int out, const VsOutboxChanges *changes)
{
    if (changes && !pack_section(packer, VS_SECTION_CHANGES, changes->folder, changes->upper))
        return false;
    if (changes && !pack_git_directories(packer, changes))
        return false;
    if (out >= 0 && !pack_section(packer, VS_SECTION_OUT, out, -1))
        return false;
    if (changes && !pack_ignored(packer, changes->folder))
        return false;
    if (packer->drops && !pack_drops(packer))
        return false;
    return vs_outbox_stream_finish(&packer->stream);
}

static bool pack(int folder, const VsOutboxChanges *changes, const VsDrops *drops, int outbox,
                 uint64_t capacity)
{
    capacity -= capacity % VS_OUTBOX_BLOCK;
    if (capacity <= VS_OUTBOX_BLOCK) {
        errno = ENOSPC;
        return false;
    }
    VsWorkspaceRules rules = {.folder = changes ? changes->folder : -1,
                              .was_staged = changes ? changes->was_staged : NULL};
    Packer packer = {.record_limit = capacity - LAST_RECORD_SIZE, .rules = &rules, .drops = drops};
    /* Content stops short of the end, so that what does not fit can still be named. */
    packer.content_limit = packer.record_limit - MIN(capacity / 16, 16 * MIB);

    if (!vs_outbox_stream_open(&packer.stream, outbox))
        return false;
    bool ok = pack_sections(&packer, folder, changes);
    int cause = errno;
    vs_outbox_stream_close(&packer.stream);
    free(packer.waiting_links.bytes);
    free(packer.waiting_files.bytes);
    free(packer.git_directories.bytes);
    free(packer.ignored.bytes);
    vs_workspace_rules_clear(&rules);
    errno = cause;
    return ok;
}

bool vs_outbox_pack(int folder, int outbox, uint64_t capacity)
{
    return pack(folder, NULL, NULL, outbox, capacity);
}

bool vs_outbox_pack_drops(int folder, const VsDrops *drops, int outbox, uint64_t capacity)
{
    return pack(folder, NULL, drops, outbox, capacity);
}

bool vs_outbox_pack_changes(int folder, const VsOutboxChanges *changes, int outbox,
                            uint64_t capacity)
{
    return pack(folder, changes, NULL, outbox, capacity);
}
