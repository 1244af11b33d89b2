/* What a build has changed, as a layer: a tar archive with OCI's whiteouts, in place of an outbox.
 */
#pragma once

#include <stdbool.h>

/* Before the root is entered, which hides these folders. */
void vs_layer_open(const char *upper, const char *work);

/* What init has written by now is the run's, and stays out unless the build changes it. */
bool vs_layer_begin(void);

/* The dotfiles in `home` stay out too. Sets errno when it fails. */
bool vs_layer_pack(int outbox, const char *home);
