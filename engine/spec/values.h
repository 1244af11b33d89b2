/* The kinds of value that profiles and packs share. */
#pragma once

#include "host/yaml/fields.h"

/* Whether `text` can be one segment of a path and be shown on one line. */
bool vs_is_plain_name(const char *text);
bool vs_is_variable_name(const char *text);

/* For VsField.accept. */
bool vs_accept_package(const VsNode *package, VsProblems *problems);
bool vs_accept_host(const VsNode *host, VsProblems *problems);
bool vs_accept_pack_name(const VsNode *name, VsProblems *problems);

VsDecoder vs_decode_env; /* sets NAME=VALUE entries in a GStrv, which may be NULL */

/* Takes `env`, and sets `overrides` (may be NULL) in it. $PATH in PATH stands for what `env` has;
 * where it has none, the guest fills that in. */
GStrv vs_env_merge(GStrv env, char *const *overrides);
/* Whether the variable adds to PATH, and does not replace it. */
bool vs_extends_path(const char *name, const char *value);

/* The real folder of the file that has this node; NULL for an option's. */
char *vs_node_folder(const VsNode *node);
/* Its text as an absolute path, counted from there. */
char *vs_node_path(const VsNode *node);

GStrv vs_node_texts(const GPtrArray *nodes);
/* NULL for NULL. */
char *vs_one_line(const VsNode *text);
