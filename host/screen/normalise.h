/* The readings of a text that undo its disguises. Both take valid UTF-8, and linear time. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* NFKD without marks and invisible characters, and with look-alike letters, digits, dashes and
 * spaces as ASCII. Sets *hidden if invisible characters are used as no ordinary text does. */
GString *vs_screen_fold(const GString *text, bool *hidden);

/* As in a URL inside a URL, or JSON inside JSON. */
#define VS_ESCAPE_LAYERS 3

/* Undoes one layer of \uNNNN, \xNN, \n, %NN and &#N; escapes. The result is valid UTF-8. */
GString *vs_screen_unescape(const GString *text);
