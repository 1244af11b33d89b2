/* Which paths of a build's context count. Paths are relative, with no dot segment. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef enum {
    VS_MATCH_NONE,
    VS_MATCH_ABOVE,  /* what it matches may lie below the path */
    VS_MATCH_EXACT,  /* the path itself */
    VS_MATCH_INSIDE, /* a folder that the path is in */
} VsMatch;

/* The segments of a source, or of a line of .dockerignore. */
GStrv vs_pattern_parse(const char *text);
/* A segment is a glob, or ** for any number of folders. */
VsMatch vs_pattern_match(char *const *pattern, const char *path);

/* The rules of a .dockerignore, in an array that frees them. */
GPtrArray *vs_dockerignore_parse(const char *text);
/* Sets *may_except if a later rule could let in something below an ignored path. */
bool vs_dockerignore_has(const GPtrArray *rules, const char *path, bool *may_except);
