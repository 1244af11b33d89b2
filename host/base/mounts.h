#pragma once

#include <sched.h>
#include <stdbool.h>
#include <sys/mount.h>

/* From now on, no mount of this process reaches the host, nor one of the host's this process. Safe
 * between fork and exec. */
static inline bool vs_make_mounts_private(void)
{
    return unshare(CLONE_NEWNS) == 0 && mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0;
}
