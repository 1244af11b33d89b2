/* Writes HTML. Everything from a report is hostile, and reaches a page only through these. */
#pragma once

#include "host/base/json.h"

/* As text, with controls made visible, URLs defanged, and cut if it is very long. */
void vs_html_text(GString *page, const char *text);
/* Any JSON value as text; nothing for null. */
void vs_html_value(GString *page, const json_t *value);
/* The same, in a box that marks it as quoted. An array is shown as a command line. */
void vs_html_quote(GString *page, const json_t *value);

/* A table cell that names the fact's source. Only "host" counts as seen by the host. */
void vs_html_source_cell(GString *page, const json_t *fact);

typedef struct {
    const char *style;    /* its class */
    const char *headings; /* <th> elements */
    size_t rows;
    void (*write_cells)(GString *page, size_t row, const void *data);
    const void *data;
} VsHtmlTable;

/* A long table comes in parts, of which only the first is open: a browser lays out no others. */
void vs_html_table(GString *page, const VsHtmlTable *table);
