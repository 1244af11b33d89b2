#include "host/html/markup.h"

#include <string.h>

#include "host/base/escape.h"
#include "host/behaviour/hosts.h"

#define LONGEST_TEXT 4096
#define ROWS_IN_A_PART 500

void vs_html_text(GString *page, const char *text)
{
    size_t size = strlen(text), shown = MIN(size, LONGEST_TEXT);

    while (shown && shown < size && (text[shown] & 0xc0) == 0x80)
        shown--;
    g_autofree char *start = g_strndup(text, shown), *dead = vs_defang_urls(start);
    g_autofree char *visible = vs_escape_name(dead);
    g_autofree char *escaped = g_markup_escape_text(visible, -1);
    g_string_append(page, escaped);
    if (shown < size)
        g_string_append_printf(page, "<i>… and %zu more bytes</i>", size - shown);
}

static char *value_text(const json_t *value)
{
    if (!value || json_is_null(value))
        return g_strdup("");
    return json_is_string(value) ? g_strdup(json_string_value(value))
                                 : json_dumps(value, JSON_ENCODE_ANY);
}

void vs_html_value(GString *page, const json_t *value)
{
    g_autofree char *text = value_text(value);

    vs_html_text(page, text);
}

static char *command_line(const json_t *argv)
{
    GString *line = g_string_new(NULL);

    for (size_t i = 0; i < json_array_size(argv); i++) {
        g_autofree char *word = value_text(json_array_get(argv, i));
        g_autofree char *quoted = !*word || strpbrk(word, " \t\n'\"") ? g_shell_quote(word) : NULL;
        g_string_append_printf(line, "%s%s", i ? " " : "", quoted ?: word);
    }
    return g_string_free(line, false);
}

void vs_html_quote(GString *page, const json_t *value)
{
    g_autofree char *text = json_is_array(value) ? command_line(value) : value_text(value);

    if (!*text)
        return;
    g_string_append(page, "<code>");
    vs_html_text(page, text);
    g_string_append(page, "</code>");
}

void vs_html_source_cell(GString *page, const json_t *fact)
{
    if (g_str_equal(vs_json_string(fact, "source"), "host"))
        g_string_append(page, "<td class=host>seen by the host");
    else if (g_str_equal(vs_json_string(fact, "witness"), "sinkhole"))
        g_string_append(page, "<td class=guest>reported by the sinkhole's guest");
    else
        g_string_append(page, "<td class=guest>reported by the guest");
}

void vs_html_table(GString *page, const VsHtmlTable *table)
{
    bool in_parts = table->rows > ROWS_IN_A_PART;

    for (size_t first = 0; first < table->rows; first += ROWS_IN_A_PART) {
        size_t end = MIN(first + ROWS_IN_A_PART, table->rows);

        if (first == ROWS_IN_A_PART)
            g_string_append_printf(page, "<details><summary>%zu more</summary>\n",
                                   table->rows - first);
        if (first)
            g_string_append_printf(page, "<details><summary>%zu to %zu</summary>", first + 1, end);
        g_string_append_printf(page, "<div class=rows><table class=%s><thead><tr>%s<tbody>\n",
                               table->style, table->headings);
        for (size_t row = first; row < end; row++) {
            g_string_append(page, "<tr>");
            table->write_cells(page, row, table->data);
            g_string_append_c(page, '\n');
        }
        g_string_append(page, first ? "</table></div></details>\n" : "</table></div>\n");
    }
    if (in_parts)
        g_string_append(page, "</details>\n");
}
