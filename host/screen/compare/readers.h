/* Reads one input, of any bytes, into the index: as JSON, as a table, or as lines of text. */
#pragma once

#include "host/screen/compare/index.h"

/* `bytes` is used up. Returns NULL, or why it cannot be read, to follow the input's name. */
const char *vs_read_input(VsIndex *index, const char *path, GString *bytes);

/* These take UTF-8 with LF line ends, and add nothing unless it has their form. */
bool vs_read_json(VsIndex *index, const char *path, const GString *text);
bool vs_read_table(VsIndex *index, const char *path, const GString *text);

bool vs_has_extension(const char *path, const char *const *extensions);
