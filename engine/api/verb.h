/* Runs one of our own verbs as a child, so that a sandbox belongs to a process of its own. */
#pragma once

#include "engine/api/clip.h"

/* Words for a command line. An option with no value is a flag. */
GPtrArray *vs_words_new(const char *first, ...) G_GNUC_NULL_TERMINATED;
void vs_words_append(GPtrArray *words, char *const *more);
void vs_words_option(GPtrArray *words, const char *name, const char *value);

/* Returns its exit status, or -1. The exchange's descriptors are filled in here; with no clip for
 * it, the child shares our stderr. `cancel` (or -1) stops it as Ctrl-C would, and so does our end.
 */
int vs_verb_exchange(const GPtrArray *words, VsExchange exchange, int cancel, GError **error);

/* Drops its output; what it said is the error if it fails. With a `token`, and not -1, it runs to
 * its end even if we are killed, and keeps that open until then. */
bool vs_verb_ask(const GPtrArray *words, int token, GError **error);
/* Makes an error of what a verb said. */
bool vs_verb_failed(const VsClip *said, GError **error);
