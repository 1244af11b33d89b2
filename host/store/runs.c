#include "host/store/runs.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "guest/wire/io.h"
#include "guest/wire/outbox.h"
#include "host/store/files.h"
#include "host/store/paths.h"
#include "host/store/sync.h"

#define RUNS "runs"
#define VOLUMES "volumes"
#define RECORD "run.json"
#define STATES "states"
#define REPORT "report.json"
#define UNSAVED "unsaved"
#define SCRATCH "scratch"
/* A folder younger than this may belong to a run that has not taken its lock yet. */
#define NEWBORN_SECONDS 10
/* A guest begins to write back after about as long. */
#define SYNC_AFTER_SECONDS 5
#define TAKE_OVER_MS 10000

static char *path_of(const char *kind, const char *id)
{
    g_autofree char *relative = g_build_filename(kind, id, NULL);

    return vs_state_path(relative);
}

static bool has_file(const char *folder, const char *name)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);

    return access(path, F_OK) == 0;
}

static VsRunStore *new_store(const char *id)
{
    VsRunStore store = {.id = g_strdup(id),
                        .folder = path_of(RUNS, id),
                        .volumes = path_of(VOLUMES, id),
                        .lock = -1,
                        .handle = -1};

    return g_memdup2(&store, sizeof store);
}

char *vs_run_new_id(void)
{
    return g_strdup_printf("%08x%04x", g_random_int(), g_random_int() & 0xffff);
}

VsRunStore *vs_run_create(const char *id, json_t *record, GError **error)
{
    g_autoptr(VsRunStore) store = new_store(id);
    g_autofree char *path = g_build_filename(store->folder, RECORD, NULL);
    gint64 now = g_get_real_time();
    g_autoptr(json_t) whole =
        json_pack("{si ss so sI si}", "format", VS_RUN_FORMAT, "id", id, "created",
                  vs_json_time(now), "created_us", (json_int_t)now, "pid", getpid());
    g_autofree char *current = realpath(".", NULL), *local = vs_local_folder();

    json_object_set_new(whole, "started_in", vs_json_text(current));
    json_object_set_new(whole, "host", vs_json_text(g_get_host_name()));
    json_object_set_new(whole, "local", vs_json_text(local));
    json_object_update(whole, record);
    if (!vs_make_folder(store->folder, error) ||
        (store->lock = vs_lock(store->folder, LOCK_EX, error)) < 0 ||
        !vs_make_folder(store->volumes, error) || !vs_store_json(path, whole, error)) {
        vs_run_erase(store, NULL);
        return NULL;
    }
    store->handle = open(store->folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return g_steal_pointer(&store);
}

/* Those who only look hold the lock for a moment, but a diff or a copy can take long. */
static int lock_when_free(const VsRunStore *store, GError **error)
{
    for (int64_t deadline = vs_now_ms() + TAKE_OVER_MS;; g_usleep(5000)) {
        int lock = vs_lock_existing(store->folder, LOCK_EX | LOCK_NB, NULL);

        if (lock >= 0)
            return lock;
        if (errno != EWOULDBLOCK)
            vs_fail_errno(error, "cannot lock %s", store->folder);
        else if (vs_run_is_live(store->folder))
            vs_refuse(error, "run %s is running\n  see voidseal ps", store->id);
        else if (vs_now_ms() >= deadline)
            vs_refuse(error, "another voidseal is reading run %s\n  try again when it has ended",
                      store->id);
        else
            continue;
        return -1;
    }
}

VsRunStore *vs_run_take_over(const char *id, json_t *record, GError **error)
{
    g_autoptr(VsRunStore) store = new_store(id);
    g_autofree char *path = g_build_filename(store->folder, RECORD, NULL);
    g_autofree char *report = g_build_filename(store->folder, REPORT, NULL);

    if ((store->lock = lock_when_free(store, error)) < 0)
        return NULL;
    if (!vs_run_is_unsaved(store)) {
        vs_refuse(error, "run %s has ended\n  see voidseal show %s", id, id);
        return NULL;
    }

    g_autoptr(json_t) whole = vs_load_json(path, VS_RUN_FORMAT, error);
    if (!whole)
        return NULL;
    json_object_update(whole, record);
    json_object_set_new(whole, "pid", json_integer(getpid()));
    store->handle = open(store->folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return vs_store_json(path, whole, error) && vs_remove_tree(report, error) &&
                   vs_run_clear_volumes(store, error)
               ? g_steal_pointer(&store)
               : NULL;
}

void vs_run_store_free(VsRunStore *store)
{
    if (!store)
        return;
    vs_close(&store->lock);
    vs_close(&store->handle);
    g_free(store->id);
    g_free(store->folder);
    g_free(store->volumes);
    g_free(store);
}

bool vs_run_sync(const VsRunStore *store, GError **error)
{
    g_autofree char *record = g_build_filename(store->folder, RECORD, NULL);
    g_autofree char *states = g_build_filename(store->folder, STATES, NULL);
    g_autofree char *report = g_build_filename(store->folder, REPORT, NULL);
    g_autofree char *disk = g_build_filename(store->folder, VS_RUN_DISK, NULL);

    return vs_sync_paths((const char *[]){store->folder, record, states, report, disk, NULL},
                         error);
}

static bool append_state(const VsRunStore *store, const char *state, GError **error)
{
    g_autofree char *path = g_build_filename(store->folder, STATES, NULL);
    g_autofree char *line = g_strconcat(state, "\n", NULL);
    vs_autofd int fd = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);

    return (fd >= 0 && vs_write_all(fd, line, strlen(line))) ||
           vs_fail_errno(error, "cannot write %s", path);
}

/* Records begin after the first block. No byte of it is read. */
static bool may_have_records(const char *outbox)
{
    vs_autofd int fd = open(outbox, O_RDONLY | O_CLOEXEC);

    return lseek(fd, VS_OUTBOX_BLOCK, SEEK_DATA) >= 0 || errno != ENXIO;
}

/* Recovery trusts the outbox of a CAPTURED run, and an outbox's content has no checksum. So that
 * state must reach the disk after the outbox, and before the scratch volume goes. */
bool vs_run_add_state(const VsRunStore *store, const char *state, GError **error)
{
    g_autofree char *outbox = g_build_filename(store->folder, VS_RUN_OUTBOX, NULL);

    if (!g_str_equal(state, "CAPTURED") || !may_have_records(outbox))
        return append_state(store, state, error);
    return vs_sync_file(outbox, error) && append_state(store, state, error) &&
           vs_run_sync(store, error);
}

/* What a guest flushes to its scratch volume can be recovered only with the marker, the record and
 * the staged workspace. A short run does not wait for these to reach the disk. */
static void *sync_later(void *data)
{
    g_autoptr(VsRunStore) store = data;
    g_autofree char *marker = g_build_filename(store->volumes, UNSAVED, NULL);

    g_usleep((gulong)SYNC_AFTER_SECONDS * G_USEC_PER_SEC);
    if (access(marker, F_OK) == 0 && vs_sync_tree(store->folder, NULL))
        vs_sync_paths((const char *[]){store->volumes, marker, NULL}, NULL);
    return NULL;
}

bool vs_run_set_unsaved(const VsRunStore *store, bool unsaved, GError **error)
{
    g_autofree char *path = g_build_filename(store->volumes, UNSAVED, NULL);

    if (unsaved)
        g_thread_unref(g_thread_new("sync", sync_later, new_store(store->id)));
    return (unsaved ? mknod(path, S_IFREG | 0600, 0) : unlink(path)) == 0 ||
           vs_fail_errno(error, "cannot update %s", path);
}

bool vs_run_is_unsaved(const VsRunStore *store)
{
    return has_file(store->volumes, UNSAVED);
}

bool vs_run_sync_unsaved(const VsRunStore *store, GError **error)
{
    g_autofree char *marker = g_build_filename(store->volumes, UNSAVED, NULL);
    g_autofree char *scratch = g_build_filename(store->volumes, SCRATCH, NULL);

    return vs_sync_paths((const char *[]){store->volumes, marker, scratch, NULL}, error);
}

bool vs_run_clear_volumes(const VsRunStore *store, GError **error)
{
    g_autofree char *saved = g_build_filename(store->folder, VS_RUN_SAVED, NULL);

    if (!has_file(store->volumes, UNSAVED))
        return vs_remove_tree(saved, error) && vs_remove_tree(store->volumes, error);

    g_auto(GStrv) names = vs_list_folder(store->volumes);
    for (char **name = names; *name; name++) {
        g_autofree char *path = g_build_filename(store->volumes, *name, NULL);
        if (!g_str_equal(*name, UNSAVED) && !g_str_equal(*name, SCRATCH) &&
            !vs_remove_tree(path, error))
            return false;
    }
    return true;
}

bool vs_run_erase(const VsRunStore *store, GError **error)
{
    return vs_remove_tree(store->volumes, error) && vs_remove_tree(store->folder, error);
}

bool vs_run_is_live(const char *folder)
{
    return vs_is_locked(folder);
}

bool vs_run_is_suspended(const char *folder)
{
    return vs_exists_now(folder, VS_RUN_SAVED "/" VS_RUN_MEMORY_RECORD) && !vs_run_is_live(folder);
}

/* A host of its own may change its name, so that counts only in a shared home. */
bool vs_run_check_here(const char *folder, GError **error)
{
    g_autofree char *volumes = vs_run_volumes(folder), *ours = vs_local_folder();
    g_autofree char *path = g_build_filename(folder, RECORD, NULL);
    g_autoptr(json_t) record =
        has_file(volumes, ".") ? NULL : vs_load_json(path, VS_RUN_FORMAT, NULL);
    const char *host = vs_json_string(record, "host"), *theirs = vs_json_string(record, "local");

    if (!*host || (!ours && !*theirs))
        return true;
    if (!g_str_equal(host, g_get_host_name()))
        return vs_refuse(error, "run %s belongs to the host %s\n  do this there", basename(folder),
                         host);
    return g_str_equal(ours ?: "", theirs) ||
           vs_refuse(error,
                     "run %s has its volumes in %s\n  set VOIDSEAL_LOCAL as it was for that run",
                     basename(folder), *theirs ? theirs : "the home itself");
}

/* Shared, so that tidying a run up does not make it look live. */
VsRunStore *vs_run_open(const char *folder, GError **error)
{
    g_autofree char *id = g_path_get_basename(folder);
    g_autoptr(VsRunStore) store = new_store(id);

    store->lock = vs_lock_existing(folder, LOCK_SH | LOCK_NB, NULL);
    if (store->lock >= 0 || errno == ENOENT || errno == ENOTDIR)
        return g_steal_pointer(&store);
    if (errno == EWOULDBLOCK)
        vs_refuse(error, "run %s is still live\n  stop it first: voidseal stop %s", id, id);
    else
        vs_fail_errno(error, "cannot lock %s", folder);
    return NULL;
}

static GStrv read_states(const char *folder)
{
    g_autofree char *path = g_build_filename(folder, STATES, NULL), *text = NULL;

    g_file_get_contents(path, &text, NULL, NULL);
    return g_strsplit(text ? g_strchomp(text) : "", "\n", -1);
}

json_t *vs_run_describe(const char *folder)
{
    g_autofree char *id = g_path_get_basename(folder);
    g_autofree char *record = g_build_filename(folder, RECORD, NULL);
    g_autofree char *volumes = path_of(VOLUMES, id);
    g_autofree char *scratch = g_build_filename(volumes, SCRATCH, NULL);
    g_auto(GStrv) states = read_states(folder);
    json_t *run = vs_load_json(record, VS_RUN_FORMAT, NULL) ?: json_object();
    bool live = vs_run_is_live(folder);

    json_object_set_new(run, "id", vs_json_text(id));
    json_object_set_new(run, "states", vs_json_strings(states));
    json_object_set_new(run, "live", json_boolean(live));
    json_object_set_new(run, "suspended", json_boolean(vs_run_is_suspended(folder)));
    json_object_set_new(run, "scratch",
                        vs_json_text(!live && has_file(volumes, UNSAVED) ? scratch : NULL));
    return run;
}

static int oldest_first(const void *a, const void *b)
{
    json_int_t first = vs_json_integer(*(json_t *const *)a, "created_us");
    json_int_t second = vs_json_integer(*(json_t *const *)b, "created_us");

    return (first > second) - (first < second);
}

static GStrv list_ids(const char *kind)
{
    g_autofree char *folder = vs_state_path(kind);

    return vs_list_folder(folder);
}

json_t *vs_run_list(bool all)
{
    g_auto(GStrv) ids = list_ids(all ? RUNS : VOLUMES);
    g_autoptr(GPtrArray) runs = g_ptr_array_new();
    json_t *list = json_array();

    for (char **id = ids; *id; id++) {
        g_autofree char *folder = path_of(RUNS, *id);
        g_ptr_array_add(runs, vs_run_describe(folder));
    }
    g_ptr_array_sort(runs, oldest_first);
    for (guint i = 0; i < runs->len; i++)
        json_array_append_new(list, runs->pdata[i]);
    return list;
}

char *vs_run_volumes(const char *folder)
{
    g_autofree char *id = g_path_get_basename(folder);

    return path_of(VOLUMES, id);
}

static bool is_within(const char *path, const char *folder)
{
    return *folder && g_str_has_prefix(path, folder) && strchr("/", path[strlen(folder)]);
}

/* It points into `runs`. */
static const char *find_project(const json_t *runs)
{
    g_autofree char *current = realpath(".", NULL);
    g_autoptr(json_t) text = vs_json_text(current ?: "");
    const char *deepest = NULL;

    for (size_t i = 0; i < json_array_size(runs); i++) {
        const char *workspace = vs_json_string(json_array_get(runs, i), "workspace");
        if (is_within(json_string_value(text), workspace) &&
            strlen(workspace) > strlen(deepest ?: ""))
            deepest = workspace;
    }
    return deepest;
}

char *vs_current_project(void)
{
    g_autoptr(json_t) runs = vs_run_list(true);

    return g_strdup(find_project(runs));
}

static bool belongs_to(const json_t *run, const char *project)
{
    const char *workspace = vs_json_string(run, "workspace");

    return is_within(*workspace ? workspace : vs_json_string(run, "started_in"), project);
}

bool vs_run_is_elsewhere(const json_t *run)
{
    g_autofree char *project = vs_current_project(), *current = realpath(".", NULL);
    g_autoptr(json_t) text = vs_json_text(current ?: "");
    const char *here = json_string_value(text), *workspace = vs_json_string(run, "workspace");

    return *workspace && !project && !g_str_equal(here, "/") && !is_within(workspace, here) &&
           !is_within(vs_json_string(run, "started_in"), here);
}

/* The newest that the operator started, of all or of the live ones. Without a `name` it is the
 * newest of the current project, if there is one. */
static char *find_newest(const char *name, bool all)
{
    g_autoptr(json_t) runs = vs_run_list(all);
    const char *project = name ? NULL : find_project(runs);

    for (size_t i = json_array_size(runs); i--;) {
        const json_t *run = json_array_get(runs, i);

        if (project && !belongs_to(run, project))
            continue;
        if (!json_object_get(run, "standby") && !json_object_get(run, "errand") &&
            !json_object_get(run, "reverted_from") &&
            (all || json_is_true(json_object_get(run, "live"))) &&
            (!name || (*name && g_str_equal(vs_json_string(run, "name"), name))))
            return path_of(RUNS, vs_json_string(run, "id"));
    }
    return NULL;
}

char *vs_run_find(const char *reference, GError **error)
{
    g_autofree char *by_id = path_of(RUNS, reference);
    bool is_last = g_str_equal(reference, "last");

    if (*reference && !reference[strspn(reference, "0123456789abcdef")] && has_file(by_id, "."))
        return g_steal_pointer(&by_id);

    char *named = is_last ? find_newest(NULL, true) : find_newest(reference, false) ?: find_newest(reference, true);
    if (!named && is_last)
        vs_refuse(error, "there are no runs yet\n  start one: voidseal -- COMMAND");
    if (named || is_last)
        return named;

    g_auto(GStrv) ids = list_ids(RUNS);
    const char *found = NULL;
    for (char **id = ids; *id && *reference; id++) {
        if (!g_str_has_prefix(*id, reference))
            continue;
        if (found) {
            vs_refuse(error, "\"%s\" is ambiguous: it begins both %s and %s\n  type more of the id",
                      reference, found, *id);
            return NULL;
        }
        found = *id;
    }
    if (!found)
        vs_refuse(error, "there is no run \"%s\"\n  list them with voidseal ps --all", reference);
    return found ? path_of(RUNS, found) : NULL;
}

static bool is_newborn(const VsRunStore *store)
{
    struct stat status;

    return !has_file(store->volumes, ".") && stat(store->folder, &status) == 0 &&
           !has_file(store->folder, RECORD) && time(NULL) - status.st_mtime < NEWBORN_SECONDS;
}

/* What a kill left of a suspension, or of a resume. */
static void drop_stray_memory(const char *folder)
{
    g_autofree char *memory = g_build_filename(folder, VS_RUN_SAVED, VS_RUN_MEMORY, NULL);

    if (!has_file(folder, VS_RUN_SAVED "/" VS_RUN_MEMORY_RECORD))
        unlink(memory);
}

static bool sweep_one(const char *id)
{
    g_autofree char *folder = path_of(RUNS, id);
    g_autoptr(VsRunStore) store = vs_run_open(folder, NULL);

    if (!store || is_newborn(store) || !vs_run_check_here(folder, NULL))
        return false;
    if (has_file(store->volumes, UNSAVED)) {
        /* Even if its folder was deleted by hand, it must stay in sight of ps and rm. */
        vs_make_folder(folder, NULL);
        vs_run_clear_volumes(store, NULL);
        drop_stray_memory(folder);
        return false;
    }

    g_auto(GStrv) states = read_states(folder);
    if (!has_file(folder, REPORT) && !g_strv_contains((const char **)states, "RUNNING"))
        return vs_run_erase(store, NULL);
    return has_file(store->volumes, ".") && vs_run_clear_volumes(store, NULL);
}

unsigned vs_run_sweep(bool thorough)
{
    const char *kinds[] = {VOLUMES, RUNS};
    unsigned swept = 0;

    for (int i = 0; i <= thorough; i++) {
        g_auto(GStrv) ids = list_ids(kinds[i]);
        for (char **id = ids; *id; id++)
            swept += sweep_one(*id);
    }
    return swept;
}
