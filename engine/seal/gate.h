/* The seal gate: a pure function of what was planned and what was found, the same for every
 * backend. It is an allow-list: unknown, unreadable or empty means refused. */
#pragma once

#include "backends/backend.h"

typedef struct {
    const char *name;
    VsFileId file;
    bool read_only;
    VsFileId parent; /* if it is a qcow2 child of this raw file */
    bool durable;    /* it must honour flushes */
} VsPlannedFile;

typedef struct {
    VsProof proof;
    int tier;
    VsInstance *instance; /* what the verdict is about; NULL in an audit */
    const VsPlannedFile *volumes;
    size_t volume_count;
    const VsPlannedFile *boot_files;
    size_t boot_file_count;
    bool firmware; /* it boots through UEFI, so Secure Boot must be on */
    /* The memory template, and the library that maps it. Zero if it has memory of its own. */
    VsFileId pages, mapper;
    bool may_share_pages; /* not if its words are held in, or it asked for a cold start */
} VsSealPlan;

typedef struct VsVerdict VsVerdict;

VsVerdict *vs_gate_judge(const VsSealPlan *plan, const VsInventory *inventory);
void vs_verdict_free(VsVerdict *verdict);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VsVerdict, vs_verdict_free)

/* One line for each violation, as "check: what was found". Empty exactly when it is sealed. */
const GPtrArray *vs_verdict_violations(const VsVerdict *verdict);
/* {"sealed": ..., "checks": [{"name", "ok", "detail"}]} */
json_t *vs_verdict_to_json(const VsVerdict *verdict);

/* What it takes to let a guest run. Only a passed gate makes one; it lives as long as the verdict.
 */
typedef struct VsSealed VsSealed;
/* NULL, with VS_ERROR_UNSEALED and every violation, unless the gate passed. */
const VsSealed *vs_verdict_seal(const VsVerdict *verdict, GError **error);
VsInstance *vs_sealed_instance(const VsSealed *sealed);
