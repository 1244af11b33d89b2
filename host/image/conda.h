/* Programs from conda-forge, each fetched once with what it depends on. No script of theirs is run,
 * and nothing is unpacked here. */
#pragma once

#include "host/base/json.h"
#include "host/store/cache.h"

/* In a guest, a package and its dependencies are an environment at VS_CONDA_HOME/NAME. */
#define VS_CONDA_HOME "/opt/conda"

typedef struct {
    VsCacheEntry *entry;
    char *home;       /* the environment's folder in a guest */
    GStrv archives;   /* paths, in the order of installation */
    json_t *manifest; /* "package": {name, asked, version} */
} VsCondaSet;

/* The name in NAME or NAME=VERSION, or NULL if `spec` is neither. */
char *vs_conda_name(const char *spec);

VsCondaSet *vs_conda_set_get(const char *spec, bool rebuild, GError **error);
void vs_conda_set_free(VsCondaSet *set);
