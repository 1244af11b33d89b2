/* The frames that tell a guest what to run. */
#pragma once

#include "engine/session/wiring.h"
#include "engine/spec/spec.h"
#include "guest/wire/link.h"

/* Queues the prelude, the command and its network, and then START with the clock and a seed. */
bool vs_brief(VsLink *link, const VsSpec *spec, const VsWiring *wiring, GError **error);

/* A frame for each. `words` may be NULL. */
void vs_send_words(VsLink *link, VsFrameType type, char *const *words);

/* Queues the part of `file` at *offset, which becomes the next part's, or 0 after the last. Returns
 * how many bytes were queued. */
size_t vs_send_file_part(VsLink *link, const VsImageFile *file, size_t *offset);
