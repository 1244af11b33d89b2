/* Reads a small text file, in UTF-8 or with a byte-order mark, and with any line ends. */
#pragma once

#include "host/yaml/problems.h"

#define VS_TEXT_MOST_BYTES (1 << 20)

/* In place: to UTF-8 if a byte-order mark says otherwise, with LF line ends and no mark. It is not
 * validated. Returns NULL, or the encoding that it is marked as and is not. */
const char *vs_text_decode(GString *bytes);

/* UTF-8 with LF line ends and no byte-order mark, or NULL with a problem. */
char *vs_text_read(const char *path, VsProblems *problems);

/* The line, counted from 1, on which text[offset] stands. */
size_t vs_text_line(const char *text, size_t offset);
