#include "host/screen/compare/readers.h"

#include <string.h>

#include "host/screen/normalise.h"
#include "host/yaml/text.h"

bool vs_has_extension(const char *path, const char *const *extensions)
{
    g_autofree char *extension = g_ascii_strdown(strrchr(path, '.') ?: "", -1);

    return g_strv_contains(extensions, extension);
}

static void read_lines(VsIndex *index, VsColumn column, const GString *text)
{
    g_autoptr(GString) line = g_string_new(NULL);

    for (const char *at = text->str, *end; *at; at = end + (*end == '\n')) {
        VsRow row = vs_index_begin_row(index, column);

        end = strchrnul(at, '\n');
        g_string_append_len(g_string_truncate(line, 0), at, end - at);
        vs_index_add_value(index, &row, column, line->str, line->len);
        vs_index_end_row(index, &row);
        /* A result may have decoded what a log or a page has escaped. */
        if (strpbrk(line->str, "\\%&")) {
            g_autoptr(GString) unescaped = vs_screen_unescape(line);
            vs_index_add_aside(index, &row, column, unescaped->str, unescaped->len, 0);
        }
    }
}

const char *vs_read_input(VsIndex *index, const char *path, GString *bytes)
{
    if (vs_text_decode(bytes) || !g_utf8_validate_len(bytes->str, bytes->len, NULL))
        return "is not UTF-8 text, nor Unicode with a byte-order mark";
    if (g_str_has_prefix(bytes->str, "%PDF-") || g_str_has_prefix(bytes->str, "{\\rtf"))
        return "is a document, and not plain text";

    VsColumn whole = vs_index_column(index, path, NULL);
    const char *start = bytes->str + strspn(bytes->str, " \t\n");
    if (!*start)
        return NULL;
    vs_index_begin_file(index, whole, bytes);
    if (strchr("{[", *start) && vs_read_json(index, path, bytes))
        return NULL;
    /* As lines, its escapes and its records would be misread. */
    if (vs_has_extension(path, (const char *[]){".json", ".jsonl", ".ndjson", NULL}))
        return "is not valid JSON, of objects or arrays";
    if (!vs_read_table(index, path, bytes))
        read_lines(index, whole, bytes);
    return NULL;
}
