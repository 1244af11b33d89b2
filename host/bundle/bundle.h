/* A bundle is a folder of plain files and their manifest. Its id is the manifest's SHA-256. */
#pragma once

#include "host/base/error.h"
#include "host/base/json.h"

#define VS_BUNDLE_FORMAT 1
#define VS_BUNDLE_MANIFEST "manifest.json"
/* How much of an id is shown. */
#define VS_BUNDLE_SHORT_ID 12

typedef struct {
    char *id, *folder;
    json_t
        *manifest; /* format, kind, release, request, and files: path, size, sha256, executable */
} VsBundle;

/* Hashes what a guest left in `folder`, writes the manifest there, and makes the files read-only.
 * `request` lists what was asked for, and `release` is that guest's. */
VsBundle *vs_bundle_make(const char *folder, const char *kind, const char *release,
                         char *const *request, GError **error);

/* Reads the manifest in `folder`, and refuses unless it hashes to `id`. Reads no other file. */
VsBundle *vs_bundle_load(const char *folder, const char *id, GError **error);
void vs_bundle_free(VsBundle *bundle);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VsBundle, vs_bundle_free)

/* The guest's release that it was fetched for, or NULL if its kind does not depend on one. */
const char *vs_bundle_release(const VsBundle *bundle);
/* Whether it installs on no other. */
bool vs_bundle_needs_release(const VsBundle *bundle);

/* Reads every file, and refuses with the first difference from the manifest. */
bool vs_bundle_verify(const VsBundle *bundle, GError **error);

/* Refuses unless `tree_sha256`, which staging took from the bytes that it copied, is the hash of
 * exactly this bundle. */
bool vs_bundle_judge(const VsBundle *bundle, const char *tree_sha256, GError **error);
