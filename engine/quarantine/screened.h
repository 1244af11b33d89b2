/* What only a screened run keeps in quarantine: copies of its inputs, and its stderr. */
#pragma once

#include "host/base/error.h"

/* Each takes a quarantine's folder. */
bool vs_screened_begin(const char *folder, GError **error);
/* Puts the copies on disk, since a comparison with half of one would pass too much. */
bool vs_screened_keep_inputs(const char *folder, GError **error);
/* Once the guest is off. */
void vs_screened_shrink_inputs(const char *folder);
void vs_screened_drop_inputs(const char *folder);

bool vs_screened_has_errors(const char *folder);
/* The workload's last errors, safe to print. They are logged as a release. */
char *vs_screened_release_errors(const char *folder, const char *run_id, GError **error);
