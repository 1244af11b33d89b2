/* Brings a run's commits into one of the operator's repositories. Each is judged as apply judges
 * files, so that checking one out is as safe. Only refs below refs/voidseal/RUN/ are touched. */
#pragma once

#include "host/workspace/helper/pending.h"

#define VS_REF_NAMESPACE "refs/voidseal/"

typedef struct {
    const VsChanges *changes;
    const VsRepoWork *work;
    VsRepo *repo;
    VsGit *shadow; /* has the objects until they are imported */
    VsObjects *objects;
    GHashTable *ids;    /* what became of each of the work's commits and tags */
    GPtrArray *refs;    /* of VsRef, with those ids */
    GPtrArray *commits; /* of VsId: the same, for the new commits */
    GPtrArray *skipped; /* of VsChange: what was taken out of them */
    const VsScratch *scratch;
} VsImport;

/* Changes nothing yet. `submodules` gains the ids that changed, and gives those of earlier imports.
 */
VsImport *vs_import_new(const VsChanges *changes, const VsRepoWork *work, const VsScratch *scratch,
                        GHashTable *submodules, GError **error);
void vs_import_free(VsImport *import);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VsImport, vs_import_free)

/* Adds the objects, and those that `tip` reaches unless it is NULL; then sets the refs, and says
 * so.
 */
bool vs_import_finish(const VsImport *import, const char *run, VsId tip, GError **error);
/* Whether a commit lost something that --include would bring. */
bool vs_import_left_work(const VsImport *import);

/* Imports every repository's refs, or with `only_nested` all but the top one's. What cannot be
 * imported is said, and sets `failure`. Returns whether nothing is left. */
bool vs_import_all(const VsPending *pending, const VsScratch *scratch, GHashTable *submodules,
                   bool only_nested, GError **failure);
/* Deletes the refs that imports made, and returns how many there were; or -1. */
int vs_import_undo(const VsChanges *changes, const char *run, GError **error);
