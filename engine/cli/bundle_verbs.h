/* The verbs that make and keep bundles. */
#pragma once

#include "engine/cli/vet.h"
#include "host/bundle/bundle.h"

int vs_verb_fetch(int argc, char **argv);
int vs_verb_bundle(int argc, char **argv);

/* Makes a bundle of it and its dependencies, in a VM with the resources of `like`. */
bool vs_fetch_package(const VsPackage *package, const VsRequest *like, char **id, GError **error);

/* What --json prints: id, names, path, kind, request, size, files (a count), fetched, damaged. */
json_t *vs_describe_bundle(const char *id);
