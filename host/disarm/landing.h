/* Puts finished files in the destination. A file has no name there until it is whole, is never
 * executable, and is never written through a link. */
#pragma once

#include "host/base/error.h"

typedef struct VsLanding VsLanding;

typedef struct {
    int fd;
    char *name; /* only on a filesystem that cannot make nameless files */
} VsDraft;

/* With `replace`, a result replaces a file that was there before. */
VsLanding *vs_landing_new(const char *folder, bool replace, GError **error);
void vs_landing_free(VsLanding *landing);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VsLanding, vs_landing_free)

/* No result gets `path`, which is relative to the folder. */
void vs_landing_reserve(VsLanding *landing, const char *path);

const char *vs_landing_folder(const VsLanding *landing);
bool vs_landing_has_placed(const VsLanding *landing, const char *path);

bool vs_draft_open(VsLanding *landing, VsDraft *draft, GError **error);
/* `path` comes from safe_name.h. Returns the path it got, which is numbered if that was taken. */
char *vs_draft_place(VsLanding *landing, VsDraft *draft, const char *path, GError **error);
void vs_draft_close(VsLanding *landing, VsDraft *draft);
