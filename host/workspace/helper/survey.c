/* Asks git about a workspace, and about each submodule or other repository inside it. */
#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "host/stage/walk.h"
#include "host/workspace/helper/history.h"
#include "host/workspace/helper/id_map.h"
#include "host/workspace/helper/verbs.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(DIR, closedir)

typedef struct {
    const char *build;
    const VsScratch *scratch;
    VsHoldBack rules;
    bool history;
    json_t *ignored, *git_directories, *uncommitted, *nested, *repositories, *filtered;
    GHashTable *visited;    /* the places of repositories */
    GHashTable *submodules; /* for a commit's id, the other id that the guest knows it by */
    GPtrArray *parts; /* of Part; a submodule before its parent, whose trees name its commits */
} Survey;

/* One repository, or the plain folder at the top. */
typedef struct {
    Survey *survey;
    VsRepo *repo;
    char *place;      /* its path in the workspace */
    VsIndex *index;   /* NULL for a plain folder */
    GPtrArray *inner; /* of char*: the repositories that were found inside */
    char *target;     /* where the guest's git directory is made, if one is */
} Part;

static void free_part(Part *part)
{
    g_clear_pointer(&part->index, vs_index_free);
    vs_repo_free(part->repo);
    g_ptr_array_unref(part->inner);
    g_free(part->place);
    g_free(part->target);
    g_free(part);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Part, free_part)

/* `path` is relative to the part's folder, here and below. */
static void note(const Part *part, json_t *list, const char *path)
{
    g_autofree char *whole = g_build_filename(part->place, path, NULL);

    json_array_append_new(list, vs_path_encode(whole));
}

/* A file that is secret-shaped is never committed for the operator, even if it is let in. */
static void note_uncommitted(const Part *part, const char *path, bool is_tracked)
{
    const VsHoldBack *rules = &part->survey->rules;
    const VsHoldBack by_name = {.source = rules->source, .include = (char *[]){NULL}};

    if (part->index && !*part->place && !vs_file_is_held_back(is_tracked ? rules : &by_name, path))
        note(part, part->survey->uncommitted, path);
}

/* `suffix` is "" to ask about the path itself, and "/" about what is below it. */
static bool is_tracked(const Part *part, const char *path, const char *suffix)
{
    g_autofree char *longer = *suffix ? g_strconcat(path, suffix, NULL) : NULL;

    return part->index && g_hash_table_contains(part->index->tracked, longer ?: path);
}

static void list_folder(const Part *part, const char *path, int depth);

static void list_subfolder(const Part *part, const char *path, int depth)
{
    if (!is_tracked(part, path, "/")) {
        g_autofree char *folder = g_build_filename(part->repo->folder, path, NULL);
        if (!is_tracked(part, path, "") && vs_repo_ignores(part->repo, path, true)) {
            note(part, part->survey->ignored, path);
            return;
        }
        if (vs_is_work_tree(folder)) {
            g_ptr_array_add(part->inner, g_strdup(path));
            return;
        }
    }
    list_folder(part, path, depth + 1);
}

/* What cannot be read, or is too deep, is left for staging to refuse. */
static void list_folder(const Part *part, const char *path, int depth)
{
    g_autofree char *absolute = g_build_filename(part->repo->folder, path, NULL);
    g_autoptr(DIR) folder = depth <= VS_STAGE_MAX_DEPTH ? opendir(absolute) : NULL;

    for (struct dirent *entry; folder && (entry = readdir(folder));) {
        g_autofree char *child = g_strconcat(path, *path ? "/" : "", entry->d_name, NULL);
        struct stat status = {.st_mode = DTTOIF(entry->d_type)};
        if (g_strv_contains((const char *[]){".", "..", ".git", NULL}, entry->d_name))
            continue;
        if (entry->d_type == DT_UNKNOWN)
            fstatat(dirfd(folder), entry->d_name, &status, AT_SYMLINK_NOFOLLOW);
        if (S_ISDIR(status.st_mode))
            list_subfolder(part, child, depth);
        else if (is_tracked(part, child, ""))
            continue;
        else if (vs_repo_ignores(part->repo, child, false))
            note(part, part->survey->ignored, child);
        else
            note_uncommitted(part, child, false);
    }
}

/* A subfolder's history would show the rest of its repository. */
static bool takes_history(const Survey *survey, const VsRepo *repo)
{
    return survey->history && repo->git && !*repo->prefix;
}

static void note_git_directory(const Part *part, const VsFilter *filter)
{
    Survey *survey = part->survey;
    g_autoptr(GString) originals = vs_id_map_text(filter->ids, true);
    g_autoptr(GList) removed =
        g_list_sort(g_hash_table_get_keys(filter->removed), (GCompareFunc)strcmp);
    GHashTableIter pairs;
    void *ours, *theirs;

    json_array_append_new(
        survey->repositories,
        json_pack("{so ss}", "path", vs_path_encode(part->place), "originals", originals->str));
    for (const GList *path = removed; originals->len && survey->history && path; path = path->next)
        json_array_append_new(survey->filtered, vs_path_encode(path->data));
    g_hash_table_iter_init(&pairs, filter->ids);
    while (*part->place && g_hash_table_iter_next(&pairs, &ours, &theirs))
        if (ours != theirs)
            vs_id_map_put(survey->submodules, ours, theirs);
}

static bool make_git_directory(const Part *part, GError **error)
{
    Survey *survey = part->survey;
    g_autoptr(VsObjects) objects = vs_objects_open(part->index->shadow);
    g_auto(VsFilter) filter = {.objects = objects,
                               .rules = &survey->rules,
                               .place = part->place,
                               .submodules = survey->submodules};
    VsGitCopy copy = {.index = part->index,
                      .filter = &filter,
                      .history = takes_history(survey, part->repo),
                      .target = part->target};
    g_auto(GStrv) modified = vs_index_list_modified(part->index, &copy.has_staged_changes, error);

    vs_filter_begin(&filter);
    if (!modified || !vs_make_git_directory(&copy, error))
        return false;
    for (char **path = modified; *path; path++)
        note_uncommitted(part, *path, true);
    note_git_directory(part, &filter);
    return true;
}

static bool list_repository(Survey *survey, VsRepo *repo, const char *place, const Part **listed,
                            GError **error);

static bool survey_inner(const Part *part, const char *path, GError **error)
{
    Survey *survey = part->survey;
    g_autofree char *place = g_build_filename(part->place, path, NULL);
    g_autofree char *folder = g_build_filename(part->repo->folder, path, NULL);
    g_autofree char *resolved = realpath(folder, NULL);
    const Part *listed;

    if (g_strcmp0(resolved, folder) != 0 || !vs_is_work_tree(folder) ||
        vs_is_secret_shaped(place) || !g_hash_table_add(survey->visited, g_strdup(place)))
        return true;

    VsRepo *repo = vs_repo_open(folder, false, error);
    json_array_append_new(survey->nested, vs_path_encode(place));
    return repo && list_repository(survey, repo, place, &listed, error);
}

/* Takes `repo`. */
static bool list_repository(Survey *survey, VsRepo *repo, const char *place, const Part **listed,
                            GError **error)
{
    g_autofree char *shadow = vs_scratch_path(survey->scratch);
    g_autoptr(Part) made = g_new(Part, 1);
    Part *part = made;

    *part = (Part){.survey = survey,
                   .repo = repo,
                   .place = g_strdup(place),
                   .inner = g_ptr_array_new_with_free_func(g_free)};
    if (repo->git && !(part->index = vs_index_open(repo, shadow, error)))
        return false;
    for (char **entry = part->index ? part->index->entries : NULL; entry && *entry; entry++)
        if (g_str_has_prefix(*entry, "16") &&
            !survey_inner(part, vs_index_path(part->index, *entry), error))
            return false;
    if (part->index && survey->build) {
        part->target = g_strdup_printf("%s/%u", survey->build, survey->parts->len);
        json_array_append_new(survey->git_directories,
                              json_pack("{so so}", "path", vs_path_encode(place), "source",
                                        vs_path_encode(part->target)));
    }
    g_ptr_array_add(survey->parts, g_steal_pointer(&made));
    *listed = part;
    list_folder(part, "", 0);
    for (guint i = 0; i < part->inner->len; i++)
        if (!survey_inner(part, part->inner->pdata[i], error))
            return false;
    return true;
}

static bool print_listing(const Survey *survey, GError **error)
{
    g_autoptr(json_t) listing = json_pack("{sO sO}", "ignored", survey->ignored, "git_directories",
                                          survey->git_directories);

    return (json_dumpf(listing, stdout, JSON_COMPACT) == 0 && fflush(stdout) == 0) ||
           vs_fail_errno(error, "cannot list the workspace");
}

static bool make_git_directories(const Survey *survey, GError **error)
{
    for (guint i = 0; i < survey->parts->len; i++) {
        const Part *part = survey->parts->pdata[i];
        if (part->target && !make_git_directory(part, error))
            return false;
    }
    return true;
}

json_t *vs_survey(const json_t *request, GError **error)
{
    g_autofree char *source = vs_path_decode(json_object_get(request, "source"));
    g_autofree char *build = vs_path_decode(json_object_get(request, "build"));
    g_auto(GStrv) include = vs_paths_decode(json_object_get(request, "include"));
    g_autoptr(json_t) ignored = json_array(), git_directories = json_array(),
                      filtered = json_array();
    g_autoptr(json_t) uncommitted = json_array(), nested = json_array(),
                      repositories = json_array();
    g_autoptr(GHashTable) visited = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) submodules = vs_id_map_new();
    g_autoptr(VsRepo) repo = vs_repo_open(source, true, error);
    g_autoptr(VsScratch) scratch = repo ? vs_scratch_new(build, error) : NULL;
    g_autoptr(GPtrArray) parts = g_ptr_array_new_with_free_func((GDestroyNotify)free_part);
    Survey survey = {.build = build,
                     .scratch = scratch,
                     .rules = {.source = source, .include = include},
                     .history = json_is_true(json_object_get(request, "history")),
                     .ignored = ignored,
                     .git_directories = git_directories,
                     .uncommitted = uncommitted,
                     .nested = nested,
                     .repositories = repositories,
                     .filtered = filtered,
                     .visited = visited,
                     .submodules = submodules,
                     .parts = parts};
    const Part *top;

    if (!scratch || !list_repository(&survey, g_steal_pointer(&repo), "", &top, error) ||
        !print_listing(&survey, error) || !make_git_directories(&survey, error))
        return NULL;

    json_t *record =
        json_pack("{si so sb ss? so sO sO sO so}", "format", VS_WORKSPACE_FORMAT, "source",
                  vs_path_encode(source), "git", top->index != NULL, "head",
                  top->index ? top->index->head : NULL, "prefix", vs_path_encode(top->repo->prefix),
                  "nested", nested, "uncommitted", uncommitted, "repositories", repositories,
                  "include", vs_paths_encode(include));
    json_object_set_new(record, "history", json_boolean(survey.history));
    return json_pack("{sO sb so}", "filtered", filtered, "has_history",
                     takes_history(&survey, top->repo), "record", record);
}
