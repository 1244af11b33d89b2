/* The package registries that the operator's own tools are set to use. */
#pragma once

#include "host/base/error.h"

typedef enum {
    VS_REGISTRY_NONE,
    VS_REGISTRY_APT,
    VS_REGISTRY_NPM,
    VS_REGISTRY_PYPI,
    /* For these, the setting is a whole configuration file. */
    VS_REGISTRY_GO,
    VS_REGISTRY_CARGO,
    VS_REGISTRY_MAVEN,
    VS_REGISTRY_UV,
} VsRegistryKind;

/* By kind; ends with NULL. */
extern const char *const vs_registry_names[];

/* No member has the user name, password or query of a configured address. */
typedef struct {
    char *setting; /* what the tool is given: an address, or for apt the lines of sources.list */
    char *extra;   /* npm's scopes as lines of .npmrc, or pip's extra indexes; or NULL */
    GStrv hosts;   /* HOST, HOST:PORT or HOST/PATH, each once */
} VsRegistry;

/* `release` is the guest's. */
VsRegistry *vs_registry_ask(VsRegistryKind kind, const char *release, GError **error);
/* For downloads only, or a workload could publish what it has read with a token of its own. */
GStrv vs_registry_grants(const VsRegistry *registry);
void vs_registry_free(VsRegistry *registry);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VsRegistry, vs_registry_free)

/* On the operator's PATH, where version managers put theirs; or NULL. */
char *vs_operator_program(const char *name);
/* The operator's own npm, or an error that says how to get it. */
char *vs_operator_npm(GError **error);
