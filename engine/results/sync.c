/* The guest is changed first, and our account of what it was given second. Whatever stops a sync
 * between them, the host's edits then pass for the run's, which is harmless; the other order would
 * make the run seem to have undone them. */
#include "engine/results/sync.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>

#include "engine/results/changes.h"
#include "engine/sandbox/copy_line.h"
#include "engine/sandbox/exec.h"
#include "engine/sandbox/staging.h"
#include "guest/wire/io.h"
#include "host/base/say.h"
#include "host/image/blank.h"
#include "host/store/files.h"
#include "host/store/paths.h"
#include "host/store/sync.h"
#include "host/workspace/store.h"

#define VOLUME_CAPACITY (UINT64_C(1) << 40)
/* When a file changes in the guest between the snapshot and the writing. */
#define MOST_ATTEMPTS 3
/* In a run's store, while the guest may lack commits that it counts as given. */
#define REFS_OWED "refs-owed"

static bool await_git(void *survey, GError **error)
{
    return vs_survey_finish(survey, error);
}

/* As the run's was, so that the same is held back and filtered. */
static bool stage_anew(const char *store, const char *next, GError **error)
{
    g_autofree char *path = g_build_filename(store, VS_WORKSPACE_RECORD, NULL);
    g_autoptr(json_t) record = vs_load_json(path, VS_WORKSPACE_FORMAT, error);
    g_autofree char *source = vs_path_decode(json_object_get(record, "source"));
    g_autofree char *volume = g_build_filename(next, VS_WORKSPACE_BASE, NULL);
    g_autofree char *build = g_build_filename(next, "git", NULL);
    g_auto(GStrv) include = vs_paths_decode(json_object_get(record, "include"));
    g_auto(GStrv) exclude = vs_own_folders();
    g_autoptr(GPtrArray) no_inputs = g_ptr_array_new();
    VsSurveyRequest survey = {source, include, json_is_true(json_object_get(record, "history")),
                              build};

    if (!record || !vs_make_folder(next, error))
        return false;
    if (!source || !g_file_test(source, G_FILE_TEST_IS_DIR))
        return vs_refuse(error, "the workspace %s is gone\n  put the folder back there",
                         source ?: "");

    g_autoptr(VsSurvey) found = vs_workspace_survey(&survey, error);
    if (!found || !vs_blank_volume(volume, VOLUME_CAPACITY, error))
        return false;

    VsStageWorkspace workspace = {.source = source,
                                  .ignored = found->ignored,
                                  .repositories = found->repositories,
                                  .is_cached = true,
                                  .await_git = await_git,
                                  .context = found};
    VsStageRequest request = {VS_STAGE_VOLUME,
                              volume,
                              no_inputs,
                              include,
                              exclude,
                              &workspace,
                              MAX(vs_free_space(next), 1)};
    g_autoptr(VsStaged) staged = vs_stage(&request, error);
    return staged && vs_survey_finish(found, error) && vs_remove_tree(build, error) &&
           vs_workspace_write_record(found, next, json_is_true(json_object_get(record, "root")),
                                     error);
}

static bool send_files(const char *folder, const char *live, bool *is_stale, GError **error)
{
    g_autofree char *path = g_build_filename(live, VS_SYNC_RECORDS, NULL);
    g_autoptr(GMappedFile) records = g_mapped_file_new(path, false, error);
    vs_autofd int stream =
        records ? vs_copy_dial(folder, &(VsCopyRequest){VS_COPY_SYNC}, error) : -1;

    return stream >= 0 &&
           vs_copy_write(stream, g_mapped_file_get_contents(records),
                         g_mapped_file_get_length(records), error) &&
           vs_copy_finish(stream, is_stale, error);
}

/* What was applied is part of the host's files now. Undoing it there would leave the only copy in
 * the guest, where it no longer counts as a change. */
static bool adopt(const char *store, const char *next, GError **error)
{
    static const char *const outdated[] = {VS_WORKSPACE_UNDO, VS_WORKSPACE_APPLIED,
                                           VS_WORKSPACE_LIVE "/" VS_SYNC_NEXT
                                                             "/" VS_WORKSPACE_BASE};
    g_autofree char *synced = g_build_filename(store, VS_WORKSPACE_SYNCED, NULL);
    g_autofree char *old = g_build_filename(store, VS_WORKSPACE_LIVE, "old", NULL);
    g_autofree char *undo = g_build_filename(store, VS_WORKSPACE_UNDO, NULL);
    g_autofree char *ended = g_build_filename(store, VS_WORKSPACE_UNDO_ENDED, NULL);
    g_auto(GStrv) undoable = vs_list_folder(undo);

    if (vs_workspace_has(store, VS_WORKSPACE_CHANGES))
        return vs_fail(error,
                       "the run has ended meanwhile\n  its diff shows your edits as its own");
    for (size_t i = 0; i < G_N_ELEMENTS(outdated); i++) {
        g_autofree char *path = g_build_filename(store, outdated[i], NULL);
        if (!vs_remove_tree(path, error))
            return false;
    }
    if ((*undoable && !(vs_make_folder(undo, error) && vs_store_bytes(ended, "", 0, error))) ||
        !vs_sync_tree(next, error))
        return false;
    if (renameat2(AT_FDCWD, next, AT_FDCWD, synced, RENAME_EXCHANGE) != 0 &&
        ((rename(synced, old) != 0 && errno != ENOENT) || rename(next, synced) != 0))
        return vs_fail_errno(error, "cannot create %s", synced);
    return vs_sync_file(synced, error);
}

static bool move_refs(const char *folder, const json_t *step, VsStdio stdio, GError **error)
{
    g_autofree char *path = vs_shipped_path("guest/sync/refs.sh"), *script = NULL;
    g_autofree char *input_path = vs_path_decode(json_object_get(step, "input"));
    g_auto(GStrv) arguments = vs_paths_decode(json_object_get(step, "arguments"));
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    vs_autofd int input = open(input_path, O_RDONLY | O_CLOEXEC);
    VsExecEnding ending;

    if (!g_file_get_contents(path, &script, NULL, error))
        return false;
    g_strv_builder_add_many(words, "/bin/sh", "-c", script, "sync", NULL);
    g_strv_builder_addv(words, (const char **)arguments);

    g_auto(GStrv) command = g_strv_builder_end(words);
    stdio.has_input = true;
    stdio.in = input;
    return vs_exec(folder, &(VsExecRequest){.command = command, .stdio = stdio}, &ending, error) &&
           (!ending.status ||
            vs_fail(error, "the files are in, but the guest's git did not take the commits\n"
                           "  mend what it says, and sync again"));
}

static bool finish(const char *folder, const char *store, const char *next, const json_t *plan,
                   VsSyncRequest *request, GError **error)
{
    const json_t *lines = json_object_get(plan, "lines"), *steps = json_object_get(plan, "steps");
    g_autofree char *owed = g_build_filename(store, REFS_OWED, NULL);

    request->files = json_array_size(lines);
    request->repositories = json_array_size(steps);
    if ((request->repositories && !vs_store_bytes(owed, "", 0, error)) ||
        !adopt(store, next, error))
        return false;
    for (guint i = 0; request->tell && i < request->files; i++)
        request->tell(json_string_value(json_array_get(lines, i)), request->data);
    for (guint i = 0; i < request->repositories; i++)
        if (!move_refs(folder, json_array_get(steps, i), request->stdio, error))
            return false;
    return vs_remove_tree(owed, error);
}

static VsChangesOutcome attempt(const char *folder, const char *store, const char *live,
                                VsSyncRequest *request, bool *is_stale, GError **error)
{
    g_autofree char *next = g_build_filename(live, VS_SYNC_NEXT, NULL);
    g_autoptr(json_t) plan =
        vs_snapshot_changes(folder, store, live, error) && stage_anew(store, next, error)
            ? vs_workspace_plan_sync(store, vs_workspace_has(store, REFS_OWED), error)
            : NULL;
    int conflicts = (int)vs_json_integer(plan, "conflicts");

    if (conflicts) {
        vs_say("nothing was synced, because of %d conflict%s\n"
               "  change one side, or put your version over the guest's with voidseal cp",
               conflicts, conflicts == 1 ? "" : "s");
        return VS_CHANGES_CONFLICT;
    }
    if (!plan || (json_array_size(json_object_get(plan, "lines")) &&
                  !send_files(folder, live, is_stale, error)))
        return VS_CHANGES_FAILED;
    return finish(folder, store, next, plan, request, error) ? VS_CHANGES_DONE : VS_CHANGES_FAILED;
}

VsChangesOutcome vs_sync_workspace(const char *run_folder, VsSyncRequest *request, GError **error)
{
    g_autofree char *store = g_build_filename(run_folder, VS_WORKSPACE_STORE, NULL);
    g_autofree char *live = g_build_filename(store, VS_WORKSPACE_LIVE, NULL);
    g_autoptr(VsRunInfo) run = vs_run_info(run_folder);
    bool is_open =
        vs_check_open_to_files(run_folder, "sync", error) && vs_check_changes(run, store, error);
    vs_autofd int lock = is_open ? vs_lock(store, LOCK_EX, error) : -1;
    VsChangesOutcome outcome = VS_CHANGES_FAILED;
    bool is_stale = lock >= 0;

    for (int i = 0; i < MOST_ATTEMPTS && is_stale; i++) {
        is_stale = false;
        g_clear_error(error);
        outcome = attempt(run_folder, store, live, request, &is_stale, error);
        vs_remove_tree(live, NULL);
    }
    if (is_stale)
        g_prefix_error(error, "nothing was synced: ");
    return outcome;
}
