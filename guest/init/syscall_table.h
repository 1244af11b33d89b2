/* The system calls that a traced workload stops at, for 64-bit and 32-bit programs, and the seccomp
 * filter that stops it. Not even root can take a filter off again. */
#pragma once

#include <linux/seccomp.h>
#include <stdint.h>

typedef enum {
    VS_CALL_EXECUTES, /* the argument after the path is the argv */
    VS_CALL_OPENS,    /* the argument after the path is the flags */
    VS_CALL_OPENS_HOW,
    VS_CALL_WRITES,
    VS_CALL_CREATES,
    VS_CALL_CHANGES,
    VS_CALL_CHANGES_MODE, /* the argument after the path is the mode */
    VS_CALL_SETS_ID,      /* fchmod(2), with the setuid or the setgid bit */
    VS_CALL_DELETES,
    VS_CALL_RENAMES, /* the new path follows, given as the old one is */
    VS_CALL_CONNECTS,
    VS_CALL_SENDS_MESSAGE,
    VS_CALL_MULTIPLEXES, /* socketcall(2) */
} VsCallKind;

typedef struct {
    int number_64, number_32; /* or -1 */
    VsCallKind kind;
    int subject;  /* which argument is the path or the address */
    _Bool has_at; /* the argument before that is a folder's descriptor */
} VsCall;

const VsCall *vs_call_find(const struct seccomp_data *call);

/* For the calling process and all that it starts. Returns the listener, or -1. */
int vs_call_filter_install(void);
