/* The Debian releases that a guest can be. They share one kernel. */
#pragma once

#define VS_DEFAULT_RELEASE "trixie"
#define VS_OLDER_RELEASE "bookworm"
#define VS_RELEASE_NAMES "trixie (Debian 13) or bookworm (Debian 12)"

/* The same name as a constant, or NULL if `name` is NULL or no guest's release. */
const char *vs_release_find(const char *name);
