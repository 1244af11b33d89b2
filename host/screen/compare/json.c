/* JSON and JSON lines. Each object is a row, with all that is inside it, and keys name columns. */
#include <string.h>
#include <yajl/yajl_parse.h>

#include "host/screen/compare/readers.h"

#define DEEPEST 200

typedef struct {
    VsRow row;
    VsColumn column;
    bool is_array, is_row, is_public;
} Level;

typedef struct {
    VsIndex *index;
    const char *path;
    Level levels[DEEPEST + 1], *level;
} Reader;

static int on_text(void *data, const char *text, size_t size)
{
    Reader *reader = data;
    Level *level = reader->level;

    /* A list may be a whole column, with a row's value in each place. */
    if (!level->is_row) {
        level->row.id = vs_index_begin_row(reader->index, level->row.column).id;
        level->row.neighbour = 0;
    }
    vs_index_add_value(reader->index, &level->row, level->column, text, size);
    return true;
}

static int on_string(void *data, const unsigned char *text, size_t size)
{
    return on_text(data, (const char *)text, size);
}

static int on_boolean(void *data, int value)
{
    return value ? on_text(data, "true", 4) : on_text(data, "false", 5);
}

static int on_null(void *data)
{
    return on_text(data, "null", 4);
}

/* A key that few objects have may be somebody's name. */
static int on_key(void *data, const unsigned char *text, size_t size)
{
    Reader *reader = data;
    Level *level = reader->level;
    g_autofree char *name = g_utf8_make_valid((const char *)text, (gssize)size);

    level->column = vs_index_column(reader->index, reader->path, name);
    level->column.is_public |= level->is_public;
    vs_index_add_aside(reader->index, &level->row, level->column, name, strlen(name),
                       VS_MARK_LABEL);
    return true;
}

static int enter(Reader *reader, bool is_array)
{
    const Level *outer = reader->level++;

    *reader->level = (Level){vs_index_begin_row(reader->index, outer->row.column), outer->column,
                             is_array, !is_array || outer->is_array, outer->column.is_public};
    return true;
}

static int on_object(void *data)
{
    return enter(data, false);
}

static int on_array(void *data)
{
    return enter(data, true);
}

static int on_end(void *data)
{
    Reader *reader = data;
    const Level *inner = reader->level--;
    VsRow *outer = &reader->level->row;

    if (inner->is_row || reader->level == reader->levels)
        vs_index_end_row(reader->index, &inner->row);
    outer->all.sum += inner->row.all.sum;
    outer->all.words += inner->row.all.words;
    outer->has_private |= inner->row.has_private;
    outer->has_letters |= inner->row.has_letters;
    return true;
}

static int descend(void *depth)
{
    return ++*(int *)depth <= DEEPEST;
}

static int ascend(void *depth)
{
    return --*(int *)depth >= 0;
}

static bool parse(const GString *text, const yajl_callbacks *callbacks, void *data)
{
    yajl_handle parser = yajl_alloc(callbacks, NULL, data);

    yajl_config(parser, yajl_allow_multiple_values, 1);

    bool ok = yajl_parse(parser, (const unsigned char *)text->str, text->len) == yajl_status_ok &&
              yajl_complete_parse(parser) == yajl_status_ok;
    yajl_free(parser);
    return ok;
}

static int on_any_number(G_GNUC_UNUSED void *data, G_GNUC_UNUSED const char *text,
                         G_GNUC_UNUSED size_t size)
{
    return true;
}

bool vs_read_json(VsIndex *index, const char *path, const GString *text)
{
    static const yajl_callbacks checking = {.yajl_number = on_any_number,
                                            .yajl_start_map = descend,
                                            .yajl_end_map = ascend,
                                            .yajl_start_array = descend,
                                            .yajl_end_array = ascend};
    static const yajl_callbacks reading = {on_null, on_boolean, NULL,      NULL,
                                           on_text, on_string,  on_object, on_key,
                                           on_end,  on_array,   on_end};
    VsColumn whole = vs_index_column(index, path, NULL);
    Reader reader = {index, path, {{.row.column = whole, .column = whole}}, reader.levels};

    return parse(text, &checking, &(int){0}) && parse(text, &reading, &reader);
}
