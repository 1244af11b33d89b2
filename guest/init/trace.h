/* The behaviour trace of Tier 2 and 3: joins the watches, and keeps their events in order. */
#pragma once

#include "guest/init/workload.h"
#include "guest/wire/link.h"

#define VS_TRACE_WATCHED 6

/* Before the workload starts. With no sinkhole, it also answers lookups, to learn their names. */
bool vs_trace_open(const VsCommand *command, const VsStartPayload *start);
/* A child of init puts itself, and all that it starts, under the trace; init calls the second. */
bool vs_trace_submit(void);
/* If it `prepares`, processes go unreported until its first traced call. */
bool vs_trace_adopt(pid_t child, bool prepares);

/* What to wait on, and what to do about it afterwards. Without a trace, nothing. */
void vs_trace_watch(struct pollfd watched[VS_TRACE_WATCHED]);
void vs_trace_serve(const struct pollfd watched[VS_TRACE_WATCHED]);
/* Whether a process waits for the next vs_trace_serve(). */
bool vs_trace_holds_call(void);

/* Before init ends the processes that are left. */
void vs_trace_interrupt(void);
/* Once no process is left. */
void vs_trace_end(void);
