/* Delimited tables. A wrong guess at the form errs towards holding: all words still count. */
#include <csv.h>
#include <string.h>

#include "host/screen/compare/readers.h"

#define SAMPLE_BYTES 65536
#define SAMPLE_ROWS 200

typedef void RowFunc(GPtrArray *cells, void *data);

typedef struct {
    GPtrArray *cells;
    RowFunc *take;
    void *data;
} Parse;

typedef struct {
    char delimiter;
    guint width, alike; /* the commonest number of cells, and the rows that have it */
    GPtrArray *rows;    /* the first few */
} Sample;

typedef struct {
    VsIndex *index;
    const char *path;
    VsColumn whole;
    GArray *columns; /* of VsColumn; empty before the header */
    int64_t to_header;
} Reader;

static void on_cell(void *text, size_t size, void *data)
{
    g_ptr_array_add(((Parse *)data)->cells, g_strndup(text ?: "", size));
}

static void on_row(G_GNUC_UNUSED int ending, void *data)
{
    Parse *parse = data;

    parse->take(parse->cells, parse->data);
    g_ptr_array_unref(parse->cells);
    parse->cells = g_ptr_array_new_with_free_func(g_free);
}

static int is_space(unsigned char c)
{
    return c == ' ';
}

static void parse_rows(const char *text, size_t size, char delimiter, RowFunc *take, void *data)
{
    Parse parse = {g_ptr_array_new_with_free_func(g_free), take, data};
    struct csv_parser parser;

    csv_init(&parser, 0);
    csv_set_delim(&parser, delimiter);
    csv_set_space_func(&parser, is_space);
    /* It grows a cell's buffer by this much at a time, and touches only what it uses. */
    csv_set_blk_size(&parser, size + 1);
    if (csv_parse(&parser, text, size, on_cell, on_row, &parse) != size)
        g_error("cannot read a table: %s", csv_strerror(csv_error(&parser)));
    csv_fini(&parser, on_cell, on_row, &parse);
    csv_free(&parser);
    g_ptr_array_unref(parse.cells);
}

static void keep_row(GPtrArray *cells, void *rows)
{
    if (((GPtrArray *)rows)->len < SAMPLE_ROWS)
        g_ptr_array_add(rows, g_ptr_array_ref(cells));
}

static const GPtrArray *row_at(const Sample *sample, guint number)
{
    return sample->rows->pdata[number];
}

static Sample take_sample(const GString *text, char delimiter)
{
    Sample sample = {delimiter,
                     .rows = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref)};

    parse_rows(text->str, MIN(text->len, SAMPLE_BYTES), delimiter, keep_row, sample.rows);
    /* It may end in the middle of a character. */
    if (text->len > SAMPLE_BYTES && sample.rows->len)
        g_ptr_array_remove_index(sample.rows, sample.rows->len - 1);
    for (guint i = 0; i < sample.rows->len; i++) {
        guint width = row_at(&sample, i)->len, alike = 0;

        for (guint other = 0; other < sample.rows->len; other++)
            alike += row_at(&sample, other)->len == width;
        if (width > 1 && alike > sample.alike) {
            sample.width = width;
            sample.alike = alike;
        }
    }
    return sample;
}

/* The first of those that give the most rows the same number of cells. */
static Sample choose_delimiter(const GString *text, const char *candidates)
{
    Sample best = take_sample(text, *candidates);

    while (*++candidates) {
        Sample sample = take_sample(text, *candidates);
        bool wins = sample.alike > best.alike;

        g_ptr_array_unref(wins ? best.rows : sample.rows);
        best = wins ? sample : best;
    }
    return best;
}

static bool has_digit(const char *cell)
{
    return strpbrk(cell, G_CSET_DIGITS);
}

static bool is_placeholder(const char *cell)
{
    static const char *const words[] = {"",     "-",    "--",      "?",       ".",
                                        "na",   "n/a",  "#n/a",    "\\n",     "nan",
                                        "none", "null", "unknown", "missing", NULL};
    g_autofree char *lower = g_ascii_strdown(cell, -1);

    return g_strv_contains(words, lower);
}

/* A header's words pass in any result, so a first row is one only on evidence: it names a public
 * column, or it has no figure and names a column of figures. */
static bool is_header(const VsIndex *index, const Sample *sample, guint number)
{
    const GPtrArray *first = row_at(sample, number);
    bool heads_figures = false, has_figure = false;

    for (guint i = 0; i < first->len; i++) {
        const char *name = first->pdata[i];
        guint figures = 0, filled = 0;

        if (vs_index_is_public(index, name))
            return true;
        for (guint below = number + 1; below < sample->rows->len; below++) {
            const GPtrArray *row = row_at(sample, below);
            const char *cell = i < row->len ? row->pdata[i] : "";
            filled += !is_placeholder(cell);
            figures += has_digit(cell);
        }
        has_figure |= has_digit(name) && (name[strspn(name, G_CSET_DIGITS "+-.,:/() ")] == '\0');
        heads_figures |= !is_placeholder(name) && !has_digit(name) && filled && figures == filled;
    }
    return heads_figures && !has_figure;
}

/* -1 if there is none. A title or a comment may stand above it. */
static int64_t find_header(const VsIndex *index, const Sample *sample)
{
    for (guint number = 0; number < sample->rows->len; number++) {
        const GPtrArray *row = row_at(sample, number);
        guint filled = 0;

        for (guint i = 0; i < row->len; i++)
            filled += *(const char *)row->pdata[i] != '\0';
        if (filled > 1 && row->len + 1 >= sample->width)
            return is_header(index, sample, number) ? (int64_t)number : -1;
    }
    return -1;
}

static VsColumn find_column(Reader *reader, guint number)
{
    if (reader->to_header >= 0)
        return reader->whole;
    if (number == reader->columns->len) {
        g_autofree char *name = g_strdup_printf("#%u", number + 1);
        VsColumn column = vs_index_column(reader->index, reader->path, name);
        g_array_append_val(reader->columns, column);
    }
    return g_array_index(reader->columns, VsColumn, number);
}

static void read_row(GPtrArray *cells, void *data)
{
    Reader *reader = data;
    VsRow row = vs_index_begin_row(reader->index, reader->whole);

    for (guint i = 0; i < cells->len; i++) {
        const char *cell = cells->pdata[i];

        if (reader->to_header == 0) {
            VsColumn column = vs_index_column(reader->index, reader->path, cell);
            g_array_append_val(reader->columns, column);
            vs_index_mark_words(reader->index, cell, strlen(cell), VS_MARK_KNOWN | VS_MARK_LABEL);
        } else {
            vs_index_add_value(reader->index, &row, find_column(reader, i), cell, strlen(cell));
        }
    }
    vs_index_end_row(reader->index, &row);
    reader->to_header--;
}

bool vs_read_table(VsIndex *index, const char *path, const GString *text)
{
    bool is_named = vs_has_extension(path, (const char *[]){".csv", ".tsv", ".psv", ".tab", NULL});
    Sample sample = choose_delimiter(text, is_named ? "\t;|,\x1f\x01~^" : "\t;|,");

    /* These are common in text too, so they come last, and only for what is called a table. */
    if (is_named && sample.alike * 2 <= sample.rows->len) {
        g_ptr_array_unref(sample.rows);
        sample = choose_delimiter(text, "\t;|,:#! ");
    }

    g_autoptr(GPtrArray) rows = sample.rows;
    if (sample.alike < 2 || sample.alike < rows->len * (is_named ? 0.5 : 0.8))
        return false;

    g_autoptr(GArray) columns = g_array_new(false, false, sizeof(VsColumn));
    Reader reader = {index, path, vs_index_column(index, path, NULL), columns,
                     find_header(index, &sample)};
    parse_rows(text->str, text->len, sample.delimiter, read_row, &reader);
    return true;
}
