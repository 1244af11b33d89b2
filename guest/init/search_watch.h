/* Tells of programs that were looked for in vain. A shell searches with stat(2), which must not be
 * stopped as other calls are, since a signal would then make it fail. So this asks the kernel's
 * audit for the searches that have failed. */
#pragma once

#include <stdbool.h>

/* Returns what to wait on, or -1. */
int vs_search_watch_open(void);
void vs_search_watch_drain(int watch, bool tells);
/* The same, once the kernel has passed on all that it has. */
void vs_search_watch_flush(int watch, bool tells);
