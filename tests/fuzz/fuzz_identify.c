/* What a quarantine VM makes of a file's bytes, and its UTF-8 check, against GLib's. */
#include "guest/quarantine/identify.h"
#include "guest/quarantine/send.h"
#include "guest/quarantine/text.h"
#include "tests/fuzz/fuzz.h"

static GString *sent;

void vs_send(VsReplyType type, const void *payload, size_t size)
{
    require(type == VS_REPLY_TEXT && size <= VS_DISARM_MAX_PAYLOAD);
    require(g_utf8_validate_len(payload, size, NULL));
    g_string_append_len(sent, payload, (gssize)size);
}

static void check_sending(const char *data, size_t size, bool is_utf8)
{
    g_autoptr(GString) whole = g_string_new(NULL), pieces = g_string_new(NULL);
    size_t left = 0;

    sent = whole;
    require(vs_send_utf8(data, size, true) == 0);
    require(!is_utf8 || (whole->len == size && memcmp(whole->str, data, size) == 0));
    sent = pieces;
    for (size_t at = 0, dice = size, piece; at < size; at += piece) {
        piece = next_piece(&dice, size - at);
        left = vs_send_utf8(data + at - left, left + piece, false);
    }
    vs_send_utf8(data + size - left, left, true);
    require(g_string_equal(whole, pieces));
}

bool fuzz(const char *data, size_t size)
{
    VsIdentity identity = vs_identify((const uint8_t *)data, size);
    bool is_utf8 = g_utf8_validate_len(data, size, NULL);
    bool has_mark = size && (uint8_t)*data >= 0xef;

    /* The type becomes a decoder's name, or a file's extension. */
    require(*identity.type &&
            !identity.type[strspn(identity.type, G_CSET_a_2_z G_CSET_DIGITS "-")]);
    require(memchr(data, '\0', size) || vs_is_utf8(data, size) == is_utf8);
    require(!identity.is_ascii || (is_utf8 && (size_t)g_utf8_strlen(data, (gssize)size) == size));
    require(g_strcmp0(identity.encoding, "UTF-8") != 0 || is_utf8 || has_mark);
    require(size < 4 || memcmp(data, "\177ELF", 4) != 0 || identity.kind == VS_KIND_PROGRAM);
    check_sending(data, size, is_utf8);
    return identity.kind != VS_KIND_UNKNOWN;
}
