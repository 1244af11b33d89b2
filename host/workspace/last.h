/* What was last done in a project, chiefly so that `apply last` applies the run that is meant. What
 * is noted holds for the project of the current folder or, outside any, for the host. */
#pragma once

#include "host/base/error.h"

/* `folder` is a run's, here and below. */
void vs_last_note_shown(const char *folder);
/* Forgets that this run was shown, so that the next may be applied unseen. */
void vs_last_note_applied(const char *folder);
/* `workspace` is as it was typed, or NULL; `started` is on the real-time clock. */
void vs_last_note_refused(const char *workspace, gint64 started);

/* An undo concerns every run that counts on what was applied, and any of them may outlive the one
 * that is undone. So its time is noted for the workspace. */
bool vs_last_note_undone(const char *workspace, GError **error);
/* Whether there was one since `file` was written. */
bool vs_last_undone_since(const char *workspace, const char *file);

/* Why `last`, which found the run in `folder`, may not be what is meant, and what to type instead;
 * or NULL. */
char *vs_last_doubt(const char *folder);
/* The same, if that run belongs to another project than the current folder. */
char *vs_last_stray(const char *folder, const char *verb);
