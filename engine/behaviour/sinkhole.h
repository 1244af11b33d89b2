/* Tier 3's sinkhole: a second sealed VM that answers whatever the workload dials, and says what it
 * was sent. The host only joins the two channels. Both VMs are untrusted. */
#pragma once

#include "engine/spec/spec.h"
#include "guest/wire/decoy_table.h"
#include "host/behaviour/journal.h"

typedef struct VsSinkhole VsSinkhole;

/* Returns at once. `journal` must outlive it. */
VsSinkhole *vs_sinkhole_start(const VsSpec *served, const VsDecoyMarks *marks, VsJournal *journal,
                              GError **error);
/* Waits until it answers. Returns its certificate authority, in PEM, or NULL. */
const char *vs_sinkhole_await(VsSinkhole *sinkhole, GError **error);

/* As a VsDialFunc. An empty target is a DNS query. */
int vs_sinkhole_dial(VsSinkhole *sinkhole, const char *target, size_t size);

/* Takes its last events, tears it down and frees it. Fails only if the teardown does. */
bool vs_sinkhole_end(VsSinkhole *sinkhole, GError **error);
