#include "host/workspace/last.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "host/base/escape.h"
#include "host/store/files.h"
#include "host/store/paths.h"
#include "host/store/runs.h"

#define SHOWN "shown"
#define REFUSED "refused"
#define UNDONE "undone"

static char *note_path(const char *kind, const char *project)
{
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, project ?: "", -1);
    g_autofree char *relative = g_strdup_printf("last/%.32s.%s", hash, kind);

    return vs_state_path(relative);
}

static char *read_note(const char *kind, const char *project)
{
    g_autofree char *path = note_path(kind, project);
    char *text = NULL;

    g_file_get_contents(path, &text, NULL, NULL);
    return text;
}

static void write_note(const char *kind, const char *project, const char *text)
{
    g_autofree char *path = note_path(kind, project), *folder = g_path_get_dirname(path);

    if (vs_make_folder(folder, NULL))
        vs_store_bytes(path, text, strlen(text), NULL);
}

void vs_last_note_shown(const char *folder)
{
    g_autoptr(json_t) run = vs_run_describe(folder);
    g_autofree char *current = vs_current_project();

    write_note(SHOWN, current, vs_json_string(run, "id"));
    write_note(SHOWN, vs_json_string(run, "workspace"), vs_json_string(run, "id"));
}

void vs_last_note_applied(const char *folder)
{
    g_autoptr(json_t) run = vs_run_describe(folder);
    g_autofree char *current = vs_current_project();
    const char *projects[] = {NULL, current, vs_json_string(run, "workspace")};

    for (size_t i = 0; i < G_N_ELEMENTS(projects); i++) {
        g_autofree char *shown = read_note(SHOWN, projects[i]),
                        *path = note_path(SHOWN, projects[i]);
        if (g_strcmp0(shown, vs_json_string(run, "id")) == 0)
            unlink(path);
    }
}

bool vs_last_note_undone(const char *workspace, GError **error)
{
    g_autofree char *path = note_path(UNDONE, workspace), *folder = g_path_get_dirname(path);

    return vs_make_folder(folder, error) && vs_store_bytes(path, "", 0, error);
}

bool vs_last_undone_since(const char *workspace, const char *file)
{
    g_autofree char *path = note_path(UNDONE, workspace);
    struct stat note, then;

    if (stat(path, &note) != 0 || stat(file, &then) != 0)
        return false;
    return note.st_mtim.tv_sec != then.st_mtim.tv_sec
               ? note.st_mtim.tv_sec > then.st_mtim.tv_sec
               : note.st_mtim.tv_nsec >= then.st_mtim.tv_nsec;
}

static gint64 last_refusal(const char *project)
{
    g_autofree char *text = read_note(REFUSED, project);

    return g_ascii_strtoll(text ?: "0", NULL, 10);
}

void vs_last_note_refused(const char *workspace, gint64 started)
{
    g_autofree char *runs = vs_state_path("runs");
    g_autofree char *named = workspace ? realpath(workspace, NULL) : NULL;
    g_autofree char *time = g_strdup_printf("%" G_GINT64_FORMAT, started);

    /* With no runs there is none to mistake for this one. */
    if (access(runs, F_OK) != 0)
        return;

    g_autofree char *current = vs_current_project();
    const char *projects[] = {NULL, named, current};
    for (size_t i = 0; i < G_N_ELEMENTS(projects); i++)
        if (last_refusal(projects[i]) < started)
            write_note(REFUSED, projects[i], time);
}

static bool has_started(const json_t *run)
{
    const json_t *states = json_object_get(run, "states");

    for (size_t i = 0; i < json_array_size(states); i++)
        if (g_strcmp0(json_string_value(json_array_get(states, i)), "RUNNING") == 0)
            return true;
    return json_is_true(json_object_get(run, "live"));
}

char *vs_last_stray(const char *folder, const char *verb)
{
    g_autoptr(json_t) run = vs_run_describe(folder);
    g_autofree char *workspace = vs_escape_name(vs_json_string(run, "workspace"));

    if (!vs_run_is_elsewhere(run))
        return NULL;
    return g_strdup_printf("this folder has no runs, and the last one worked on %s\n"
                           "  if you mean that one, type voidseal %s %s",
                           workspace, verb, vs_json_string(run, "id"));
}

char *vs_last_doubt(const char *folder)
{
    g_autoptr(json_t) run = vs_run_describe(folder);
    g_autofree char *project = vs_current_project(), *shown = read_note(SHOWN, project);
    const char *id = vs_json_string(run, "id");

    if (!has_started(run))
        return g_strdup("the latest run was refused before its command started\n"
                        "  for an earlier one, see voidseal ps --all, and type voidseal apply ID");
    if (last_refusal(project) > vs_json_integer(run, "created_us"))
        return g_strdup_printf("the latest attempt at a run was refused\n"
                               "  for the run before it, type voidseal apply %s",
                               id);

    g_autofree char *other = shown && !g_str_equal(shown, id) ? vs_run_find(shown, NULL) : NULL;
    return other ? g_strdup_printf("last is now run %s, but diff last showed run %s\n"
                                   "  type voidseal apply %s, or review with voidseal diff last",
                                   id, shown, shown)
                 : NULL;
}
