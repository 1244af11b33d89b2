/* Keeps a copy of what a screened workload is given on stdin, to compare its results with. */
#pragma once

/* Takes `from`, and returns the descriptor to read in its place; or -1. `path` exists. It is
 * removed if it misses anything, so that no result is judged against a part of the input. */
int vs_stdin_copy_start(int from, const char *path);
