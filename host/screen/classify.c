#include "host/screen/classify.h"

#include "host/screen/entropy.h"
#include "host/screen/normalise.h"
#include "host/screen/rules.h"

static bool is_confirmed(const VsScreenRule *rule, const GMatchInfo *match)
{
    g_autofree char *found = g_match_info_fetch(match, rule->is_real ? 1 : 0);

    if (!rule->has_checksum)
        return !rule->is_real || rule->is_real(found);
    char *kept = found;
    for (const char *at = found; *at; at++)
        if (g_ascii_isalnum(*at))
            *kept++ = g_ascii_toupper(*at);
    *kept = '\0';
    return rule->has_checksum(found);
}

/* False if the search could not be finished. */
static bool apply_rule(const VsScreenRule *rule, const GString *text, unsigned *flags)
{
    /* Over bytes: in UTF-8 mode every search would validate the whole text again. */
    g_autoptr(GRegex) regex = g_regex_new(rule->pattern, G_REGEX_RAW, 0, NULL);

    if (!regex)
        return false;
    /* A match that is turned down may overlap a real one. */
    for (int from = 0; !(*flags & rule->flag); from++) {
        g_autoptr(GMatchInfo) match = NULL;
        g_autoptr(GError) error = NULL;

        if (!g_regex_match_full(regex, text->str, text->len, from, 0, &match, &error))
            return !error;
        if (is_confirmed(rule, match))
            *flags |= rule->flag;
        g_match_info_fetch_pos(match, 0, &from, NULL);
    }
    return true;
}

static bool scan(const GString *text, unsigned *flags)
{
    if (vs_has_high_entropy(text->str))
        *flags |= VS_FLAG_HIGH_ENTROPY;
    for (const VsScreenRule *rule = vs_screen_rules; rule->pattern; rule++)
        if (!apply_rule(rule, text, flags))
            return false;
    return true;
}

/* Folding can join what the raw text keeps apart, so both count. */
static bool scan_raw_and_folded(const GString *raw, unsigned *flags)
{
    bool hidden = false;
    g_autoptr(GString) folded = vs_screen_fold(raw, &hidden);

    if (hidden)
        *flags |= VS_FLAG_HIDDEN_TEXT;
    return scan(raw, flags) && (g_string_equal(folded, raw) || scan(folded, flags));
}

VsScreenVerdict vs_classify(const char *text, size_t size, unsigned *flags)
{
    /* Positions are ints, and folding makes a text up to 11 times as long. */
    static const size_t longest = G_MAXINT / 16;

    *flags = 0;
    if (size > longest || (size && !g_utf8_validate_len(text, size, NULL)))
        return VS_SCREEN_ERROR;

    g_autoptr(GString) reading = g_string_new_len(text, size);
    for (int layer = 0; layer <= VS_ESCAPE_LAYERS; layer++) {
        g_autoptr(GString) unescaped = vs_screen_unescape(reading);

        if (!scan_raw_and_folded(reading, flags))
            return VS_SCREEN_ERROR;
        if (g_string_equal(unescaped, reading))
            break;
        g_string_assign(reading, unescaped->str);
    }
    return *flags ? VS_SCREEN_HELD : VS_SCREEN_SAFE;
}

const char *vs_screen_verdict_name(VsScreenVerdict verdict)
{
    return (const char *[]){"ERROR", "HELD", "SAFE"}[verdict];
}

json_t *vs_screen_flag_names(unsigned flags)
{
    static const char *const names[] = {
        "cloud_key", "credential",    "private_key",    "token",   "high_entropy",
        "email",     "national_id",   "account_number", "health",  "hidden_text",
        "input_row", "input_passage", "input_value",    "pattern", "not_compared"};
    json_t *array = json_array();

    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        if (flags & (1U << i))
            json_array_append_new(array, json_string(names[i]));
    return array;
}
