/* Stored runs. Each has a folder that lasts (record, states, logs, report, results) and, until it
 * is torn down, a folder of volumes. Its process holds a lock on the first. */
#pragma once

#include "host/base/error.h"
#include "host/base/json.h"

#define VS_RUN_FORMAT 1
/* In a run's folder, from when it is packed until it has been extracted. */
#define VS_RUN_OUTBOX "outbox"
/* In a run's folder: the scratch volume, kept on request. */
#define VS_RUN_DISK "disk"
/* A folder in a run's folder, for as long as its scratch volume is there; see host/saved/saved.h.
 * The run is suspended while that has this file. */
#define VS_RUN_SAVED "saved"
#define VS_RUN_MEMORY_RECORD "memory.json"
#define VS_RUN_MEMORY "memory"
/* A folder in a run's folder. A screened run has copies of its input volume and its stdin there. */
#define VS_RUN_QUARANTINE "quarantine"
#define VS_QUARANTINE_INPUT "input"
#define VS_QUARANTINE_STDIN "stdin"

typedef struct {
    char *id, *folder, *volumes;
    int lock;
    int handle; /* the folder, open in the run's own process, which voidseal stop knows by it */
} VsRunStore;

char *vs_run_new_id(void);
/* `record` is what is known at the start; the format, id, time, host and process id are added. */
VsRunStore *vs_run_create(const char *id, json_t *record, GError **error);
/* Makes this the process of a run that has unsaved work and no process, and updates its record. */
VsRunStore *vs_run_take_over(const char *id, json_t *record, GError **error);
void vs_run_store_free(VsRunStore *store);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VsRunStore, vs_run_store_free)

/* Puts the record, the states, the report and a kept disk on disk. */
bool vs_run_sync(const VsRunStore *store, GError **error);
/* CAPTURED also puts the outbox on disk, unless it is empty. */
bool vs_run_add_state(const VsRunStore *store, const char *state, GError **error);
/* While it is set, the scratch volume is the only copy of the workload's results. */
bool vs_run_set_unsaved(const VsRunStore *store, bool unsaved, GError **error);
bool vs_run_is_unsaved(const VsRunStore *store);
/* Puts that mark and the scratch volume on disk. */
bool vs_run_sync_unsaved(const VsRunStore *store, GError **error);
/* Removes the volumes, but for an unsaved scratch volume and what was saved with it. */
bool vs_run_clear_volumes(const VsRunStore *store, GError **error);
/* Removes all of it, whatever it holds. */
bool vs_run_erase(const VsRunStore *store, GError **error);

char *vs_run_volumes(const char *folder);

/* The innermost workspace of any run that holds the current folder; or NULL. There, "last" is the
 * latest run of that project. */
char *vs_current_project(void);
/* Whether the current folder is in no such project, and holds neither the run's workspace nor the
 * folder where it was started. False for a run with no workspace. */
bool vs_run_is_elsewhere(const json_t *run);
/* The folder of the run that an id, a name, a unique prefix or "last" names. */
char *vs_run_find(const char *reference, GError **error);
bool vs_run_is_live(const char *folder);
bool vs_run_is_suspended(const char *folder);
/* Refuses a run that another host started in a shared home: its process and volumes are there. */
bool vs_run_check_here(const char *folder, GError **error);
/* Locks a run that has ended; refuses one that is live. */
VsRunStore *vs_run_open(const char *folder, GError **error);

/* The record, with "states", "live", "suspended", and "scratch" (the path of unsaved work, or
 * null). */
json_t *vs_run_describe(const char *folder);
/* Descriptions, oldest first: of all runs, or only of those that have volumes. */
json_t *vs_run_list(bool all);

/* Clears up after killed runs, and returns how many. Other hosts' runs are left to them. Unless
 * `thorough`, it looks only at runs that have volumes, so its cost does not grow with history. */
unsigned vs_run_sweep(bool thorough);
