/* Walks one of the operator's inputs by descriptor. The tree may come from anywhere and may be
 * changing, so no link is followed and only files and folders are opened. */
#include "host/stage/walk.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>

#include "guest/wire/io.h"
#include "host/base/interrupt.h"
#include "host/base/units.h"
#include "host/stage/secret_shape.h"

#define BLOCK 4096
/* What a volume adds to a file's content, and to a name. */
#define NODE_OVERHEAD 64
#define NAME_OVERHEAD 12

G_DEFINE_AUTOPTR_CLEANUP_FUNC(DIR, closedir)

typedef struct {
    const VsWalk *walk;
    VsStagedInput *result;
    uid_t user;
    bool pinned;
    bool unscreened; /* it is a git directory of our own making */
    GString *path;   /* absolute, without links */
    size_t source_size, source_name_offset;
    char *alias; /* the source's name as written, when a link gave it another */
    VsSha256 tree;
} Walker;

static int compare_entries(const void *a, const void *b)
{
    return strcmp(((const VsEntry *)a)->name, ((const VsEntry *)b)->name);
}

void vs_sort_entries(GArray *entries)
{
    g_array_sort(entries, compare_entries);
}

static void push_name(Walker *walker, const char *name)
{
    g_string_append(g_string_append_c(walker->path, '/'), name);
}

/* Begins with a slash, except for the source itself, where it is empty. */
static const char *below_source(const Walker *walker)
{
    return walker->path->str + walker->source_size;
}

/* As a workspace names its paths. */
static const char *relative_path(const Walker *walker)
{
    return below_source(walker) + (*below_source(walker) == '/');
}

static bool is_ignored(const Walker *walker)
{
    const VsStageWorkspace *workspace = walker->walk->workspace;

    return workspace && g_hash_table_contains(workspace->ignored, relative_path(walker));
}

static const char *git_directory_here(const Walker *walker)
{
    const VsStageWorkspace *workspace = walker->walk->workspace;

    return workspace ? g_hash_table_lookup(workspace->repositories, relative_path(walker)) : NULL;
}

static bool is_workspace_git(const Walker *walker, const char *name)
{
    return walker->walk->workspace && g_ascii_strcasecmp(name, ".git") == 0;
}

static bool fail_changed(const Walker *walker, GError **error)
{
    return vs_fail(error,
                   "%s changed while it was being staged\n"
                   "  stop whatever writes there, and try again",
                   walker->path->str);
}

static bool fail_unreadable(const Walker *walker, GError **error)
{
    if (errno == ENOENT || errno == ELOOP || errno == ENOTDIR)
        return fail_changed(walker, error);
    if (errno != EACCES && errno != EPERM)
        return vs_fail_errno(error, "cannot read %s", walker->path->str);
    return vs_refuse_errno(error,
                           "cannot read %s\n  make it readable, or move it out of the inputs",
                           walker->path->str);
}

static bool is_secret_shaped(const Walker *walker)
{
    if (walker->unscreened)
        return false;
    if (vs_secret_shape(walker->path->str + walker->source_name_offset))
        return true;
    g_autofree char *as_written =
        walker->alias ? g_strconcat(walker->alias, below_source(walker), NULL) : NULL;
    return as_written && vs_secret_shape(as_written);
}

static bool is_included(const Walker *walker)
{
    for (guint i = 0; i < walker->walk->include->len; i++)
        if (vs_include_matches(walker->walk->include->pdata[i], walker->path->str))
            return true;
    return false;
}

/* Of a folder. A glob does not search those that are ignored, unless it names them. */
static bool leads_to_include(const Walker *walker)
{
    for (guint i = 0; i < walker->walk->include->len; i++) {
        const char *include = walker->walk->include->pdata[i];
        const char *mark = strstr(include, VS_INCLUDE_GLOB_MARK);
        if (g_str_has_prefix(include, walker->path->str) && include[walker->path->len] == '/')
            return true;
        if (mark && strncmp(include, walker->path->str, mark + 1 - include) == 0 &&
            !is_ignored(walker))
            return true;
    }
    return false;
}

static bool is_harmless(const Walker *walker, int folder)
{
    return walker->walk->workspace && vs_is_registry_settings(walker->path->str) &&
           !vs_file_holds_credential(folder, basename(walker->path->str));
}

static bool is_excluded(const Walker *walker, const struct stat *status)
{
    for (guint i = 0; i < walker->walk->exclude->len; i++) {
        const struct stat *excluded = &g_array_index(walker->walk->exclude, struct stat, i);
        if (excluded->st_dev == status->st_dev && excluded->st_ino == status->st_ino)
            return true;
    }
    return false;
}

/* Decides whether the entry at the walker's path goes in, and lists it if it is held back. */
static bool admit(Walker *walker, int folder, int type, bool in_held_folder)
{
    bool ordinary = type == DT_REG || type == DT_DIR || type == DT_LNK;

    if (ordinary && is_included(walker))
        return true;

    bool on_the_way = type == DT_DIR && leads_to_include(walker);
    if (in_held_folder)
        return on_the_way;
    if (ordinary && (!is_secret_shaped(walker) || is_harmless(walker, folder)))
        return !is_ignored(walker) || on_the_way;
    g_ptr_array_add(walker->walk->staged->held_back, g_strdup(below_source(walker) + 1));
    return on_the_way;
}

static bool list_folder(Walker *walker, DIR *folder, bool held, GStringChunk *names,
                        GArray *children, GError **error)
{
    size_t folder_size = walker->path->len;

    for (struct dirent *found; (errno = 0, found = readdir(folder));) {
        VsEntry entry = {.type = found->d_type};
        struct stat status;
        if (g_str_equal(found->d_name, ".") || g_str_equal(found->d_name, "..") ||
            is_workspace_git(walker, found->d_name))
            continue;
        push_name(walker, found->d_name);
        if (entry.type == DT_UNKNOWN || entry.type == DT_DIR) {
            if (fstatat(dirfd(folder), found->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0)
                return fail_unreadable(walker, error);
            entry.type = IFTODT(status.st_mode);
        }
        if (!(entry.type == DT_DIR && is_excluded(walker, &status)) &&
            admit(walker, dirfd(folder), entry.type, held)) {
            entry.name = g_string_chunk_insert(names, found->d_name);
            g_array_append_val(children, entry);
        }
        g_string_truncate(walker->path, folder_size);
        if (!vs_interrupt_check(error))
            return false;
    }
    if (errno)
        return fail_unreadable(walker, error);
    if (!held && git_directory_here(walker))
        g_array_append_vals(children, &(VsEntry){".git", .type = DT_DIR}, 1);
    vs_sort_entries(children);
    return true;
}

/* Adds an entry to the tree's hash, and to an estimate that neither kind of copy exceeds. */
static void account(Walker *walker, char kind, const VsEntry *entry, uint64_t size,
                    const char *content)
{
    walker->walk->staged->space +=
        ((size + NODE_OVERHEAD) / BLOCK + 1) * BLOCK + 2 * (NAME_OVERHEAD + strlen(entry->name));
    if (!walker->walk->sink)
        return;
    vs_sha256_add(&walker->tree, &kind, 1);
    vs_sha256_add(&walker->tree, below_source(walker), strlen(below_source(walker)) + 1);
    vs_sha256_add(&walker->tree, content, strlen(content) + 1);
}

typedef struct {
    VsSink *sink;
    const void *last; /* which is all of a small file */
} Reading;

static bool take_content(void *context, const void *data, size_t size, GError **error)
{
    Reading *reading = context;
    VsSink *sink = reading->sink;

    reading->last = data;
    return vs_interrupt_check(error) && (!sink || sink->write(sink, data, size, error));
}

static bool survey_file(Walker *walker, int parent, const char *name, struct stat *status,
                        GError **error)
{
    if (fstatat(parent, name, status, AT_SYMLINK_NOFOLLOW) != 0)
        return fail_unreadable(walker, error);
    return (status->st_uid == walker->user && status->st_mode & S_IRUSR) ||
           faccessat(parent, name, R_OK, AT_EACCESS) == 0 || fail_unreadable(walker, error);
}

static bool begin_file(const Walker *walker, VsEntry *entry, const struct stat *status,
                       GError **error)
{
    const VsWalk *walk = walker->walk;

    if (!walk->room || walk->staged->space + status->st_size <= walk->room)
        return !walk->sink || walk->sink->begin_file(walk->sink, entry, status, error);

    g_autofree char *room = vs_format_size(walk->room);
    return vs_refuse(error,
                     "with %s, the run needs more than the %s of disk space that is free\n"
                     "  free some space, or point VOIDSEAL_HOME at a larger disk",
                     walker->path->str, room);
}

static bool read_file(Walker *walker, int parent, const char *name, VsEntry *entry,
                      struct stat *status, GError **error)
{
    VsSink *sink = walker->walk->sink;
    VsFileCache *cache = walker->walk->cache;
    char *sha256 = walker->result->sha256;
    Reading reading = {sink};
    const void *cached =
        cache && sink ? vs_file_cache_find(cache, parent, relative_path(walker), status, sha256)
                      : NULL;

    if (cached)
        return begin_file(walker, entry, status, error) &&
               take_content(&reading, cached, status->st_size, error) &&
               sink->end_file(sink, status, error);

    /* O_NONBLOCK, in case a FIFO has taken its place since it was listed. */
    vs_autofd int file =
        openat(parent, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);

    if (file < 0 || fstat(file, status) != 0)
        return fail_unreadable(walker, error);
    if (!S_ISREG(status->st_mode))
        return fail_changed(walker, error);
    VsPumpJob job = {file, walker->path->str, 0, status->st_size, true, take_content, &reading};
    if (!begin_file(walker, entry, status, error) ||
        !vs_pump(walker->walk->pump, &job, sha256, error))
        return false;
    /* A secret that was let in for this run is not kept for the next. */
    if (cache && status->st_size <= VS_CACHED_FILE_MAX && !is_included(walker))
        vs_file_cache_add(cache, relative_path(walker), status, reading.last, sha256);
    return !sink || sink->end_file(sink, status, error);
}

static bool walk_file(Walker *walker, int parent, const char *name, VsEntry *entry, GError **error)
{
    struct stat status;

    if (walker->walk->sink || walker->pinned
            ? !read_file(walker, parent, name, entry, &status, error)
            : !survey_file(walker, parent, name, &status, error))
        return false;
    walker->result->files++;
    walker->result->bytes += status.st_size;
    account(walker, status.st_mode & 0111 ? 'x' : 'f', entry, status.st_size,
            walker->result->sha256);
    return true;
}

static bool walk_link(Walker *walker, int parent, VsEntry *entry, GError **error)
{
    VsSink *sink = walker->walk->sink;
    g_autofree char *target = g_malloc(PATH_MAX);
    ssize_t size = readlinkat(parent, entry->name, target, PATH_MAX - 1);
    struct stat status;

    if (size < 0 || fstatat(parent, entry->name, &status, AT_SYMLINK_NOFOLLOW) != 0)
        return fail_unreadable(walker, error);
    target[size] = '\0';
    walker->result->files++;
    account(walker, 'l', entry, size, target);
    return !sink || sink->link(sink, entry, &status, target, error);
}

static bool walk_folder(Walker *walker, int parent, const char *name, VsEntry *entry, int depth,
                        bool held, GError **error);

static bool walk_git_directory(const Walker *outer, VsEntry *entry, GError **error)
{
    const VsStageWorkspace *workspace = outer->walk->workspace;
    const char *source = git_directory_here(outer);
    g_autoptr(GString) path = g_string_new(source);
    VsStagedInput uncounted = {0};
    VsWalk walk = *outer->walk;
    Walker walker = {
        &walk, &uncounted, outer->user, .unscreened = true, .path = path, .source_size = path->len};

    walk.workspace = NULL;
    walk.cache = NULL;
    vs_sha256_begin(&walker.tree);
    return workspace->await_git(workspace->context, error) &&
           walk_folder(&walker, AT_FDCWD, source, entry, 0, false, error);
}

static bool walk_child(Walker *walker, int parent, VsEntry *child, int depth, bool in_held_folder,
                       GError **error)
{
    switch (child->type) {
    case DT_DIR:
        return walk_folder(walker, parent, child->name, child, depth,
                           in_held_folder || is_secret_shaped(walker) || is_ignored(walker), error);
    case DT_LNK:
        return walk_link(walker, parent, child, error);
    default:
        return walk_file(walker, parent, child->name, child, error);
    }
}

static bool walk_folder(Walker *walker, int parent, const char *name, VsEntry *entry, int depth,
                        bool held, GError **error)
{
    VsSink *sink = walker->walk->sink;
    size_t folder_size = walker->path->len;
    struct stat status;

    if (depth > VS_STAGE_MAX_DEPTH)
        return vs_refuse(error, "%s is more than %d folders deep\n  pass it in as an archive",
                         walker->path->str, VS_STAGE_MAX_DEPTH);
    vs_autofd int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    g_autoptr(DIR) folder = fd >= 0 && fstat(fd, &status) == 0 ? fdopendir(fd) : NULL;
    if (!folder)
        return fail_unreadable(walker, error);
    fd = -1;

    g_autoptr(GStringChunk) names = g_string_chunk_new(BLOCK);
    g_autoptr(GArray) children = g_array_new(false, false, sizeof(VsEntry));
    if (!list_folder(walker, folder, held, names, children, error) ||
        (sink && !sink->enter_folder(sink, entry, children, error)))
        return false;
    account(walker, 'd', entry, BLOCK, "");

    VsEntry *git = NULL;
    for (guint i = 0; i < children->len; i++) {
        VsEntry *child = &g_array_index(children, VsEntry, i);
        if (is_workspace_git(walker, child->name)) {
            git = child;
            continue;
        }
        push_name(walker, child->name);
        if (!vs_interrupt_check(error) ||
            !walk_child(walker, dirfd(folder), child, depth + 1, held, error))
            return false;
        g_string_truncate(walker->path, folder_size);
    }
    /* Last, to give git the time that the files take. */
    return (!git || walk_git_directory(walker, git, error)) &&
           (!sink || sink->leave_folder(sink, &status, children, error));
}

bool vs_walk_input(const VsWalk *walk, const VsInput *input, const char *resolved, VsEntry *entry,
                   VsStagedInput *result, GError **error)
{
    g_autoptr(GString) path = g_string_new(resolved);
    g_autofree char *written_name = g_path_get_basename(input->source);
    const char *name = strrchr(resolved, '/') + 1;
    Walker walker = {.walk = walk,
                     .result = result,
                     .user = geteuid(),
                     .pinned = input->sha256 != NULL,
                     .path = path,
                     .source_size = path->len,
                     .source_name_offset = name - resolved,
                     .alias = g_str_equal(written_name, name) ? NULL : written_name};

    vs_sha256_begin(&walker.tree);
    if (entry->type == DT_REG)
        return walk_file(&walker, AT_FDCWD, resolved, entry, error);
    if (!walk_folder(&walker, AT_FDCWD, resolved, entry, 0, false, error))
        return false;
    if (walk->sink)
        vs_sha256_end(&walker.tree, result->sha256);
    return true;
}
