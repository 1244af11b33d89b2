#include "host/dockerfile/patterns.h"

#include <fnmatch.h>
#include <string.h>

typedef struct {
    GStrv pattern;
    bool excepts;
} Rule;

GStrv vs_pattern_parse(const char *text)
{
    g_autofree char *clean = g_canonicalize_filename(text + strspn(text, "/"), "/");

    return g_strsplit(clean + 1, "/", -1);
}

/* Follows every way through the pattern at once, so that no number of ** makes it slow. */
VsMatch vs_pattern_match(char *const *pattern, const char *path)
{
    guint length = g_strv_length((GStrv)pattern);
    g_autofree bool *reached = g_new0(bool, length + 1);
    g_auto(GStrv) names = g_strsplit(path, "/", -1);

    reached[0] = true;
    for (char **name = names;; name++) {
        bool is_alive = false;

        for (guint i = 0; i + 1 < length; i++)
            reached[i + 1] |= reached[i] && g_str_equal(pattern[i], "**");
        if (reached[length])
            return *name ? VS_MATCH_INSIDE : VS_MATCH_EXACT;
        if (!*name)
            return VS_MATCH_ABOVE;
        for (guint i = length; i--;) {
            if (!reached[i])
                continue;
            reached[i] = g_str_equal(pattern[i], "**");
            reached[i + 1] |= fnmatch(pattern[i], *name, 0) == 0;
            is_alive |= reached[i] || reached[i + 1];
        }
        if (!is_alive)
            return VS_MATCH_NONE;
    }
}

static void free_rule(void *data)
{
    g_strfreev(((Rule *)data)->pattern);
    g_free(data);
}

GPtrArray *vs_dockerignore_parse(const char *text)
{
    GPtrArray *rules = g_ptr_array_new_with_free_func(free_rule);
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);

    for (char **line = lines; *line; line++) {
        if (**line == '#' || !*g_strstrip(*line))
            continue;

        bool excepts = **line == '!';
        g_autoptr(GString) pattern = g_string_new(g_strchug(*line + excepts));
        /* As in **.pyc, which Docker lets cross folders. */
        g_string_replace(pattern, "**.", "**/*.", 0);

        Rule *rule = g_memdup2(&(Rule){vs_pattern_parse(pattern->str), excepts}, sizeof *rule);
        if (*rule->pattern)
            g_ptr_array_add(rules, rule);
        else
            free_rule(rule);
    }
    return rules;
}

bool vs_dockerignore_has(const GPtrArray *rules, const char *path, bool *may_except)
{
    bool ignored = false;

    *may_except = false;
    for (guint i = 0; i < rules->len; i++) {
        const Rule *rule = rules->pdata[i];
        VsMatch match = vs_pattern_match(rule->pattern, path);

        if (match >= VS_MATCH_EXACT)
            ignored = !rule->excepts;
        *may_except |= rule->excepts && match == VS_MATCH_ABOVE;
    }
    return ignored;
}
