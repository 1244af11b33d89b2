/* The list that the rules in findings.c and downloads.c add to. Private to host/behaviour. */
#pragma once

#include "host/base/json.h"

/* How the names of a shipped profile's own inputs begin. */
#define VS_OWN_INPUT "voidseal-"
/* The body of each HTTP reply. A shell that is given it looks for a program of this name. */
#define VS_SINKHOLE_REPLY "{}"

typedef struct {
    const char *id, *name; /* MITRE ATT&CK's */
} VsTechnique;

typedef struct {
    const char *kind;
    VsTechnique technique;
    const json_t *evidence[3]; /* events; any may be NULL */
} VsTraceFinding;

/* `list` is an object that has each finding under its text, so none is said twice. The events'
 * allowances bound its size. */
G_GNUC_PRINTF(3, 4)
void vs_finding_list_add(json_t *list, const VsTraceFinding *finding, const char *format, ...);

static inline bool vs_event_is(const json_t *event, const char *kind)
{
    return g_str_equal(vs_json_string(event, "kind"), kind);
}

void vs_find_downloads(json_t *list, const json_t *events);
