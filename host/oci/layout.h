/* Reads a folder in OCI's image layout, whose every file may be hostile. Each document is bounded,
 * and matches its digest before it is parsed. */
#pragma once

#include "host/base/error.h"
#include "host/base/json.h"

#define VS_OCI_MOST_LAYERS 256

/* Finds the image that has the name `member`, or the only one. Returns its "digest", an excerpt of
 * its "config", and its "layers", each with a valid "digest" and a "size". */
json_t *vs_oci_layout_read(int folder, const char *member, GError **error);

/* A regular file inside the folder, or -1. */
int vs_oci_layout_open_blob(int folder, const char *hex, GError **error);
