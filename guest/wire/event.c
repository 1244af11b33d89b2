#include "guest/wire/event.h"

#include <string.h>

/* All kinds together stay below what a link may queue. */
#define ALLOWANCE (640 * 1024)
/* For the kinds after VS_EVENT_END, which are few in any run. */
#define SMALL_ALLOWANCE (96 * 1024)
/* So an allowance holds at most 10,240 events. */
#define LEAST_COST 64

bool vs_event_decode(const void *bytes, size_t size, VsEvent *event)
{
    if (size < sizeof event->head || size > sizeof event->head + VS_EVENT_MAX_TEXT)
        return false;
    memcpy(&event->head, bytes, sizeof event->head);
    event->text = (const char *)bytes + sizeof event->head;
    event->size = size - sizeof event->head;
    return event->head.kind && event->head.kind < VS_EVENT_KIND_COUNT;
}

static bool begins_with(const char *text, size_t size, const char *prefix)
{
    return size >= strlen(prefix) && memcmp(text, prefix, strlen(prefix)) == 0;
}

bool vs_path_is_outside(const char *path, size_t size)
{
    return !begins_with(path, size, "/work/") && !begins_with(path, size, "/out/");
}

bool vs_event_afford(VsEventBudget *budget, const VsEvent *event)
{
    VsEventKind kind = event->head.kind;
    bool is_write = kind >= VS_EVENT_CREATE && kind <= VS_EVENT_DELETE;
    uint32_t *spent =
        &budget->spent[kind][is_write && vs_path_is_outside(event->text, event->size)];
    size_t cost = LEAST_COST + event->size;

    if (*spent + cost <= (kind > VS_EVENT_END ? SMALL_ALLOWANCE : ALLOWANCE)) {
        *spent += cost;
        return true;
    }
    budget->dropped += budget->dropped < UINT32_MAX;
    return false;
}
