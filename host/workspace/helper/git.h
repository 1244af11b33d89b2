/* Runs the host's git. A repository's settings can name programs, so all that reads files or walks
 * history is given a git directory of our own, which borrows the repository's objects. */
#pragma once

#include <stdio.h>

#include "host/base/error.h"

#define VS_ARGS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* An object's name in hexadecimal, interned, so that == compares two. NULL stands for none. */
typedef const char *VsId;

/* `text` may be NULL. It is not checked. */
VsId vs_id(const char *text);

typedef struct {
    char *folder;          /* the git directory */
    const char *work_tree; /* may be NULL */
    bool sha256;
    bool is_operators; /* their settings are read, but no hook is run and nothing is fetched */
    /* If set, git runs in a cell, which sees only `folder` and this objects folder. */
    const char *cell_objects;
} VsGit;

/* Makes an empty git directory at `folder`. */
VsGit *vs_git_create(const char *folder, bool sha256, GError **error);
void vs_git_free(VsGit *git);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VsGit, vs_git_free)

/* Lets it read the objects of the git directory `other`. */
bool vs_git_borrow(const VsGit *git, const char *other, GError **error);
char *vs_git_path(const VsGit *git, const char *name);
/* Writes one of its files, and the folders above. */
bool vs_git_put(const VsGit *git, const char *name, const char *text, GError **error);

typedef struct {
    const char *const *args;
    const char *input;
    size_t input_size;
    int input_fd, output_fd; /* 0 for `input`, and for the returned text */
    bool may_say_no;         /* the status 1 is an answer */
} VsGitCall;

/* What git printed, or NULL. */
GString *vs_git_call(const VsGit *git, const VsGitCall *call, GError **error);
/* `input` may be NULL. */
bool vs_git_run(const VsGit *git, const GString *input, const char *const *args, GError **error);
/* What it printed, in pieces that each ended with `end`. */
GStrv vs_git_list(const VsGit *git, const GString *input, const char *const *args, char end,
                  GError **error);
/* The id that it printed. */
VsId vs_git_ask_id(const VsGit *git, const char *const *args, GError **error);

/* A pack of what `revisions` reach, as a file without a name in `folder`; or -1. */
int vs_git_pack(const VsGit *git, const GString *revisions, const char *folder, GError **error);
/* Adds it to the objects, if it passes fsck and, unless `is_partial`, lacks nothing. */
bool vs_git_take_pack(const VsGit *git, int pack, bool is_partial, GError **error);

/* For a git that answers one question after another. Returns its process id, or 0. */
GPid vs_git_converse(const VsGit *git, const char *const *args, FILE **questions, FILE **answers,
                     GError **error);

/* The id that `text` begins with, if it has the length of this directory's; or NULL. */
VsId vs_git_parse_id(const VsGit *git, const char *text);

/* A folder for git directories that are needed only for a while. */
typedef char VsScratch;
/* Inside `parent`, where it replaces what a killed helper left; or, for NULL, in $TMPDIR. */
VsScratch *vs_scratch_new(const char *parent, GError **error);
void vs_scratch_remove(VsScratch *scratch);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VsScratch, vs_scratch_remove)
/* A path in it that has not been given out yet. */
char *vs_scratch_path(const VsScratch *scratch);
