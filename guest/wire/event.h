/* The events of a behaviour trace, for both sides. Decoding trusts nothing. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define VS_EVENT_MAX_TEXT 4096

/* After each: what its text, `port` and `number` are. */
typedef enum {
    VS_EVENT_BEGIN = 1, /* every watch is in place; the workload's home folder */
    VS_EVENT_START,     /* number: the parent */
    VS_EVENT_EXEC,      /* the path, then each argument, each with its NUL; number: the parent */
    VS_EVENT_EXIT,      /* number: the status, as a shell gives it */
    VS_EVENT_CREATE,    /* a path, in this and the next three */
    VS_EVENT_CHANGE,
    VS_EVENT_DELETE,
    VS_EVENT_DECOY,
    VS_EVENT_LOOKUP,    /* a name */
    VS_EVENT_CONNECT,   /* a name or an address, then NUL and the file that is its stdout; port */
    VS_EVENT_SENT,      /* a name, NUL, a protocol, NUL, the first bytes; port; number: the size */
    VS_EVENT_END,       /* number: how many events were dropped */
    VS_EVENT_MISSING,   /* the name of a program that was looked for in vain */
    VS_EVENT_NO_FOLDER, /* a path that could not be created, for want of its folder */
    VS_EVENT_KILLED,    /* the program of a process that was still at work when the run ended */
    VS_EVENT_LEAK,      /* a name, NUL, a decoy's path, NUL, how it was encoded; port */
    VS_EVENT_KIND_COUNT,
} VsEventKind;

enum {
    VS_EVENT_DENIED = 1 << 0,    /* the workload lacked the permission */
    VS_EVENT_SHORTENED = 1 << 1, /* its text was longer */
    VS_EVENT_SETUID = 1 << 2,    /* the file gets the setuid or the setgid bit */
};

typedef struct {
    uint8_t kind, flags;
    uint16_t port;
    uint32_t pid, number;
} VsEventHead;

/* On the wire: the head, then the text. */
typedef struct {
    VsEventHead head;
    const char *text;
    size_t size;
} VsEvent;

/* `event` points into `bytes`. False when they are no event. */
bool vs_event_decode(const void *bytes, size_t size, VsEvent *event);

/* Whether a path is in neither /work nor /out, which are the workload's own. */
bool vs_path_is_outside(const char *path, size_t size);

/* Each kind has its own allowance, so that a flood of one cannot crowd out another; and a second
 * for files that are outside. Zero it to begin. */
typedef struct {
    uint32_t spent[VS_EVENT_KIND_COUNT][2];
    uint32_t dropped;
} VsEventBudget;

/* False, and counts it as dropped, when there is no room for the event. */
bool vs_event_afford(VsEventBudget *budget, const VsEvent *event);
