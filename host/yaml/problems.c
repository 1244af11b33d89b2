/* Words and collects the problems found in files and options. */
#include "host/yaml/problems.h"

#include <string.h>

#include "host/base/escape.h"

#define MOST_SHOWN 100
#define LONGEST_QUOTATION 300

VsProblems *vs_problems_new(void)
{
    VsProblems *problems = g_new0(VsProblems, 1);

    problems->messages = g_ptr_array_new_with_free_func(g_free);
    problems->quotations = g_ptr_array_new_with_free_func(g_free);
    return problems;
}

void vs_problems_free(VsProblems *problems)
{
    g_ptr_array_unref(problems->messages);
    g_ptr_array_unref(problems->quotations);
    g_free(problems);
}

void vs_note_path(VsProblems *problems, const char *path, bool is_settings)
{
    if (problems->paths && !g_hash_table_lookup(problems->paths, path))
        g_hash_table_insert(problems->paths, g_strdup(path), GINT_TO_POINTER(is_settings));
}

void vs_problem(VsProblems *problems, VsPlace place, const char *format, ...)
{
    g_autofree char *origin = vs_escape_name(place.origin);
    GString *message = g_string_new(origin);
    va_list arguments;

    if (place.line)
        g_string_append_printf(message, ":%zu", place.line);
    g_string_append(message, ": ");
    va_start(arguments, format);
    g_string_append_vprintf(message, format, arguments);
    va_end(arguments);
    g_ptr_array_add(problems->messages, g_string_free(message, false));
}

const char *vs_quoted(VsProblems *problems, const char *text)
{
    size_t length = strnlen(text, LONGEST_QUOTATION);
    g_autofree char *start = g_strndup(text, length);
    g_autofree char *escaped = vs_escape_name(start);
    char *quoted = g_strdup_printf("\"%s%s\"", escaped, text[length] ? "..." : "");

    g_ptr_array_add(problems->quotations, quoted);
    return quoted;
}

bool vs_problems_check(const VsProblems *problems, GError **error)
{
    guint count = problems->messages->len;

    if (!count)
        return true;
    g_autoptr(GString) text = g_string_new(problems->messages->pdata[0]);
    for (guint i = 1; i < MIN(count, MOST_SHOWN); i++)
        g_string_append_printf(text, "\n%s", (char *)problems->messages->pdata[i]);
    if (count > MOST_SHOWN)
        g_string_append_printf(text, "\nand %u more", count - MOST_SHOWN);
    return vs_refuse(error, "%s", text->str);
}
