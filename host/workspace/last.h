/* Keeps `apply last` from applying another run than the operator means. What is noted holds for the
 * project of the current folder or, outside any, for the host. */
#pragma once

#include "host/base/error.h"

/* `folder` is a run's, here and below. */
void vs_last_note_shown(const char *folder);
/* Forgets that this run was shown, so that the next may be applied unseen. */
void vs_last_note_applied(const char *folder);
/* `workspace` is as it was typed, or NULL; `started` is on the real-time clock. */
void vs_last_note_refused(const char *workspace, gint64 started);

/* Why `last`, which found the run in `folder`, may not be what is meant, and what to type instead;
 * or NULL. */
char *vs_last_doubt(const char *folder);
/* The same, if that run belongs to another project than the current folder. */
char *vs_last_stray(const char *folder, const char *verb);
