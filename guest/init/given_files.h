/* The files that come over the channel and not in the image: the packs' dotfiles, and those that a
 * build names. */
#pragma once

#include <stdbool.h>

#include "guest/wire/link.h"

/* Takes a FILE frame. */
bool vs_given_files_add(const VsFrame *frame);
void vs_given_files_clear(void);
bool vs_given_files_any(void);

/* As the workload's user. A file in kept state that has been changed since it was written stays as
 * it is. Says why it fails. */
bool vs_given_files_write(const char *home);

/* Whether the absolute `path` is one of those that go into `home`. */
bool vs_given_files_in_home(const char *home, const char *path);
