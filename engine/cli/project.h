/* voidseal project, and how a run takes what it saved. */
#pragma once

#include "engine/cli/cli.h"
#include "engine/spec/spec.h"

int vs_verb_project(int argc, char **argv);

/* The options to put before those of `typed`, which it announces; empty if none apply. */
GStrv vs_project_options(const VsRequest *typed, GError **error);
/* For `project save`, once `options` have been parsed into `request`. */
int vs_project_save_here(char *const *options, const VsRequest *request);
