/* Writes a pax archive. These set errno when they fail. */
#pragma once

#include <stdbool.h>
#include <stdio.h>
#include <sys/stat.h>

typedef struct {
    const char *path;
    const struct stat *status;
    const char *link; /* a symbolic link's text, or an earlier name of the same file; or NULL */
    bool is_hard_link;
    int content; /* of a regular file that has a size or capabilities; or -1 */
} VsTarMember;

bool vs_tar_add(FILE *archive, const VsTarMember *member);
bool vs_tar_end(FILE *archive);
