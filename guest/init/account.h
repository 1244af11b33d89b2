/* Whom the workload runs as, and where it begins: the sandbox user in /work, unless the host has
 * described a foreign image's account. */
#pragma once

#include "guest/wire/link.h"

/* Takes an ACCOUNT or IMAGE_VARIABLE frame. */
bool vs_account_take(const VsFrame *frame);

/* Valid until the next call. */
const VsAccountPayload *vs_account(bool as_root);

/* Before anything is mounted in them: makes a foreign account's home, and gives it /out. */
bool vs_account_prepare(uint32_t start_flags);
/* After that, and after the mounts: a dev container's view of /work, and the folder to begin in. */
bool vs_account_place_workspace(void);

/* Starts the environment afresh, with the image's variables over ours. */
void vs_account_set_environment(bool as_root);
bool vs_account_assume(bool as_root);
