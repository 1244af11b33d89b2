/* Works out what writing a list of changes to the operator's folder takes, and does it, all or
 * nothing. A file that is already as it should be is passed over, so doing it again is harmless,
 * and finishes what a power cut interrupted. */
#pragma once

#include "host/workspace/helper/changes.h"

typedef struct {
    VsChange change;    /* its `after` is what will be written; it borrows everything */
    struct stat found;  /* all zero if there is nothing */
    VsVersion replaced; /* what the host has there */
    bool is_merged;
} VsJob;

typedef struct {
    const VsChanges *changes;
    int top;
    GHashTable *done;     /* paths that are not written again unless they are named; may be NULL */
    GHashTable *reverted; /* as in VsPending; may be NULL */
    GArray *jobs;         /* of VsJob, deletions first */
    GHashTable *doomed;   /* the paths that they delete, and the inodes as "DEVICE:NUMBER" */
    guint conflicts;
    guint overruled; /* changes that were applied before, and that the operator has changed since */
    guint partial;   /* merges that lack what the operator has reverted of an earlier apply */
    bool leaves_only_copy; /* of something that was reverted */
} VsApplyPlan;

/* Fills in all from `jobs` on, and says what conflicts there are. */
void vs_apply_plan_make(VsApplyPlan *plan);
void vs_apply_plan_clear(VsApplyPlan *plan);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(VsApplyPlan, vs_apply_plan_clear)

bool vs_apply_plan_carry_out(const VsApplyPlan *plan, const char *run, GError **error);

/* Whether the workspace `top` has gone back on some of a change that was applied to it. Lines that
 * were edited further do not count. */
bool vs_is_reverted(const VsChanges *changes, int top, const VsChange *applied);

/* Merges the contents of three files without tails, in memory that lasts as long as `changes`. */
bool vs_merge_versions(const VsChanges *changes, VsVersion base, VsVersion ours, VsVersion theirs,
                       VsVersion *merged);
