#include "guest/init/events.h"

#include <string.h>

static VsLink *host;
static VsEventBudget budget;

void vs_events_begin(VsLink *link, const char *home)
{
    host = link;
    vs_events_send_text((VsEventHead){VS_EVENT_BEGIN}, home);
}

void vs_events_send(VsEventHead head, const char *text, size_t size)
{
    static char payload[sizeof head + VS_EVENT_MAX_TEXT];

    if (size > VS_EVENT_MAX_TEXT) {
        size = VS_EVENT_MAX_TEXT;
        head.flags |= VS_EVENT_SHORTENED;
    }
    if (!host || !vs_event_afford(&budget, &(VsEvent){head, text, size}))
        return;
    memcpy(payload, &head, sizeof head);
    memcpy(payload + sizeof head, text, size);
    vs_link_send(host, VS_FRAME_EVENT, 0, payload, sizeof head + size);
}

void vs_events_send_text(VsEventHead head, const char *text)
{
    vs_events_send(head, text, strlen(text));
}

void vs_events_count_lost(void)
{
    budget.dropped++;
}

void vs_events_end(void)
{
    vs_events_send_text((VsEventHead){VS_EVENT_END, .number = budget.dropped}, "");
    host = NULL;
}
