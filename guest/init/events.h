/* Sends a traced run's events to the host. In any other run, these do nothing. */
#pragma once

#include "guest/wire/event.h"
#include "guest/wire/link.h"

void vs_events_begin(VsLink *link, const char *home);
void vs_events_send(VsEventHead head, const char *text, size_t size);
void vs_events_send_text(VsEventHead head, const char *text);
/* For events that the kernel could not deliver. */
void vs_events_count_lost(void);
void vs_events_end(void);
