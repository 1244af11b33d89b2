#include "engine/quarantine/findings.h"

#include <glib.h>

static const char *const reasons[VS_FOUND_COUNT] = {
    [VS_FOUND_FINE] = "tier 3 lets nothing out without a release",
    [VS_FOUND_PARTLY_UNPACKED] = "the archive is damaged, and only some of it could be unpacked",
    [VS_FOUND_PROGRAM] = "it is a program",
    [VS_FOUND_UNKNOWN] =
        ("it is of no type that can be disarmed; text with NUL bytes, such as UTF-16, needs disarm "
         "--encoding"),
    [VS_FOUND_NOT_TEXT] = "it is not text",
    [VS_FOUND_BAD_ENCODING] =
        "its text could not be decoded, and needs the right disarm --encoding",
    [VS_FOUND_LINK] = "it is a link",
    [VS_FOUND_SPECIAL] = "it is a device, a FIFO or a socket",
    [VS_FOUND_LEFT_BEHIND] = "the guest could not read it, or had no room for it or its path",
    [VS_FOUND_LONG_NAME] = "its path is too long",
    [VS_FOUND_MATCH] = "it matches the YARA rules",
    [VS_FOUND_UNSCANNED] = "the YARA rules could not be applied to it",
    [VS_FOUND_DAMAGED] = "it is damaged, or could not be decoded",
    [VS_FOUND_ENCRYPTED] = "it needs a password, from disarm --password-file",
    [VS_FOUND_TOO_LARGE] = "it has too many bytes, pixels or pages",
    [VS_FOUND_TOO_SLOW] = "it took too long to decode",
    [VS_FOUND_BOMB] = "the archive unpacks to too many bytes or files",
    [VS_FOUND_TOO_DEEP] = "the archive is nested too deeply",
    [VS_FOUND_NO_MEMBERS] = "the archive has no files in it",
    [VS_FOUND_TOO_MANY] = "there are too many files; this stands for the rest",
    [VS_FOUND_BAD_OUTBOX] = "the outbox is damaged; this stands for the rest",
};

char *vs_finding_reason(const VsReplyFrame *end)
{
    return end->size ? g_strdup_printf("%s: %.*s", reasons[end->finding], (int)end->size, end->data)
                     : g_strdup(reasons[end->finding]);
}
