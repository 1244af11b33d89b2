/* What a run has in quarantine: its outbox, which the host never parses, the terms on which files
 * may leave, and what has been learned about them. */
#pragma once

#include "engine/quarantine/pipeline.h"
#include "host/store/runs.h"

typedef struct {
    int tier; /* at 3, nothing leaves without a release */
    unsigned rule_files;
    VsHypervisor like;
    char *screened_as; /* the profile whose limits and ledger apply; NULL unless it is screened */
    VsReleaseLimits limits;
    json_t *screening; /* from vs_spec_screening_terms(); or NULL */
    bool failed;       /* a screened run has, until it is known to have succeeded */
} VsQuarantineTerms;

typedef struct {
    char *id, *folder, *outbox;
    VsQuarantineTerms terms;
    VsManifest *manifest;
    bool complete;       /* every file has been examined */
    VsDisarmHints hints; /* never stored, as they may hold a password */
} VsQuarantine;

/* Copies `terms`, and the YARA rules in the files `yara`, which may be NULL. */
VsQuarantine *vs_quarantine_create(const VsRunStore *store, const VsQuarantineTerms *terms,
                                   char *const *yara, GError **error);
VsQuarantine *vs_quarantine_load(const char *run_folder, GError **error);
void vs_quarantine_free(VsQuarantine *quarantine);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VsQuarantine, vs_quarantine_free)

/* Stores how a screened run's workload ended. */
bool vs_quarantine_note_ending(VsQuarantine *quarantine, bool succeeded, GError **error);

bool vs_quarantine_is_screened(const VsQuarantine *quarantine);
bool vs_quarantine_lets_out(const VsQuarantine *quarantine);
bool vs_quarantine_has_originals(const VsQuarantine *quarantine);

typedef struct {
    const char *folder;
    bool replace;
    char *const *reserved; /* paths in it that no result may take; or NULL */
    VsEmitKind progress;
} VsQuarantineOut;

/* Examines every file afresh, and puts in `out` what the terms let out. It stores what it learned
 * even if it fails, and drops the outbox only if every file came out unchanged. */
bool vs_quarantine_process(VsQuarantine *quarantine, const VsQuarantineOut *out, GError **error);
/* Sends chosen files, which are waiting in `chosen`, through fresh VMs, whatever the terms say.
 * Each that lands in `out` is logged as released; without `out`, text goes to `text_fd`. */
bool vs_quarantine_fetch(const VsQuarantine *quarantine, VsManifest *chosen, VsDisarmMode mode,
                         const char *out, int text_fd, GError **error);
