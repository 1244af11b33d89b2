/* The parts of `voidseal net`, and what they share. */
#pragma once

#include "engine/cli/cli.h"
#include "host/egress/policy_store.h"

int vs_net_allow(int argc, char **argv);
int vs_net_deny(int argc, char **argv);
int vs_net_mode(int argc, char **argv); /* report, open or guard, as argv[0] says */
int vs_net_status(int argc, char **argv);
int vs_net_check(int argc, char **argv);
int vs_net_ask(int argc, char **argv);
int vs_net_log(int argc, char **argv);

/* The value of --for. */
bool vs_net_parse_seconds(const char *text, int64_t *seconds, GError **error);

/* The policy folder of a run that has one; with `must_be_live`, of one that is still going. */
char *vs_net_run_policy(const char *reference, bool must_be_live, GError **error);
/* What a run, or else a tier 1 run on `project` (which may be NULL), would be judged by. */
bool vs_net_load(VsPolicy *policy, const char *run, const char *project, GError **error);

/* `where` is the project's path or the run's id, or NULL for the global layer. */
typedef void VsPolicyVisitor(const VsPolicy *policy, const char *where, void *context);
/* Visits the global policy, each project's and each live or suspended run's. Says which are
 * damaged, and returns whether none is. */
bool vs_net_survey(VsPolicyVisitor *visit, void *context);
