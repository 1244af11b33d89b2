#include "host/egress/abridge.h"

#include <stdbool.h>
#include <string.h>

/* Longer than the keys and values that rules read, as a rule. */
#define LONG_RUN 64
#define MARK "\\u0000"

static const unsigned char *skip_prose(const unsigned char *at, const unsigned char *end)
{
    for (; at < end && *at >= ' ' && *at <= '~' && *at != '"'; at++) {
        if (*at != '\\')
            continue;
        if (at + 1 == end || !at[1] || !strchr("n\"t\\/rbf", at[1]))
            break;
        at++;
    }
    return at;
}

size_t vs_abridge_json(const char *json, size_t size, char *out)
{
    const unsigned char *at = (const unsigned char *)json, *end = at + size;
    bool in_string = false;
    char *next = out;

    while (at < end) {
        const unsigned char *stop = in_string ? skip_prose(at, end) : at;

        if (stop - at >= LONG_RUN)
            next = mempcpy(next, MARK, strlen(MARK));
        else
            next = mempcpy(next, at, stop - at);
        if (stop == end)
            break;

        /* The digits of a \u escape are no prose. Any other escape here is an error. */
        size_t kept = in_string && *stop == '\\' ? strlen(MARK) : 1;
        if (kept > (size_t)(end - stop))
            kept = end - stop;
        in_string ^= *stop == '"';
        next = mempcpy(next, stop, kept);
        at = stop + kept;
    }
    return next - out;
}
