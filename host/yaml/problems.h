/* Gathers everything that is wrong with a request, so that it can be fixed in one go. */
#pragma once

#include "host/base/error.h"

/* A line of a file; or, with line 0, a whole file or an option such as "--memory". */
typedef struct {
    const char *origin;
    size_t line;
} VsPlace;

typedef struct {
    GPtrArray *messages;
    GPtrArray *quotations;
    GHashTable *paths; /* if not NULL, gathers what vs_note_path() is told */
} VsProblems;

VsProblems *vs_problems_new(void);
void vs_problems_free(VsProblems *problems);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VsProblems, vs_problems_free)

/* The fix goes on an indented second line. */
void vs_problem(VsProblems *problems, VsPlace place, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* `text` in quotes, on one line and of a readable length. It lives as long as `problems`. */
const char *vs_quoted(VsProblems *problems, const char *text);

/* The request rests on this path, as written, and on its content if that is settings. */
void vs_note_path(VsProblems *problems, const char *path, bool is_settings);

/* True when there are none; otherwise refuses with them all. */
bool vs_problems_check(const VsProblems *problems, GError **error);
