/* Builds the tree from libyaml's events, stopping at the first limit passed. Trusts no byte. */
#include "host/yaml/tree.h"

#include <string.h>
#include <yaml.h>

#include "host/yaml/text.h"

#define MOST_DEPTH 32
#define MOST_NODES 10000
#define MOST_TAG_DIRECTIVES 100
#define STANDARD_TAGS "tag:yaml.org,2002:"

typedef struct {
    yaml_parser_t parser;
    yaml_event_t event;
    const char *text;
    VsTree *tree;
    VsProblems *problems;
    GHashTable *anchors; /* only finished nodes, so nothing can contain itself */
    size_t nodes, bytes; /* so far, with aliases written out */
} Reader;

static void free_node(void *data)
{
    VsNode *node = data;

    g_free(node->text);
    g_clear_pointer(&node->keys, g_ptr_array_unref);
    g_clear_pointer(&node->values, g_ptr_array_unref);
    g_free(node);
}

VsTree *vs_tree_new(void)
{
    VsTree *tree = g_new0(VsTree, 1);

    tree->nodes = g_ptr_array_new_with_free_func(free_node);
    return tree;
}

void vs_tree_free(VsTree *tree)
{
    for (VsTree *base; tree; tree = base) {
        base = tree->base;
        g_ptr_array_unref(tree->nodes);
        g_free(tree->path);
        g_free(tree);
    }
}

VsNode *vs_tree_add(VsTree *tree, VsNodeKind kind, VsPlace place, const char *text)
{
    VsNode *node = g_new(VsNode, 1);

    *node = (VsNode){
        .kind = kind,
        .place = place,
        .text = g_strdup(text),
        .keys = kind == VS_NODE_MAP ? g_ptr_array_new() : NULL,
        .values = kind == VS_NODE_SCALAR ? NULL : g_ptr_array_new(),
    };
    g_ptr_array_add(tree->nodes, node);
    return node;
}

void vs_node_put(VsNode *map, VsNode *key, VsNode *value)
{
    g_ptr_array_add(map->keys, key);
    g_ptr_array_add(map->values, value);
}

const VsNode *vs_node_get(const VsNode *map, const char *key)
{
    for (guint i = 0; map->keys && i < map->keys->len; i++)
        if (g_str_equal(((VsNode *)map->keys->pdata[i])->text, key))
            return map->values->pdata[i];
    return NULL;
}

static VsPlace here(const Reader *reader)
{
    return (VsPlace){.origin = reader->tree->path, .line = reader->event.start_mark.line + 1};
}

/* Without its indenting spaces. `index` counts from 0, as libyaml does. */
static char *copy_line(const char *text, size_t index)
{
    for (; *text && index; text++)
        index -= *text == '\n';
    text += strspn(text, " ");
    return g_strndup(text, strcspn(text, "\n"));
}

static gunichar character_at(const char *text, size_t index)
{
    for (; *text && index; index--)
        text = g_utf8_next_char(text);
    return g_utf8_get_char(text);
}

static void report_syntax(Reader *reader)
{
    const yaml_parser_t *parser = &reader->parser;
    const char *problem = parser->problem ?: "out of memory";
    const char *fix = "check the indentation, and put a value that holds any of :#*&[]{} in quotes";
    VsPlace place = {.origin = reader->tree->path, .line = parser->problem_mark.line + 1};
    g_autofree char *line = copy_line(reader->text, parser->problem_mark.line);
    g_autofree char *context = NULL;
    gunichar begun = parser->context ? character_at(reader->text, parser->context_mark.index) : 0;

    if (parser->error == YAML_READER_ERROR) {
        place.line = vs_text_line(reader->text, parser->problem_offset);
        fix = "delete the invisible character";
    } else if (*line == '\t') {
        fix = "indent with spaces, not tabs";
    } else if (g_str_has_prefix(line, "```")) {
        fix = "remove the ``` lines, which are Markdown";
    } else if (strstr(reader->text, ":\u00a0") || strstr(reader->text, "\n\u00a0")) {
        fix = "the file has no-break spaces (U+00A0), as pasted text may; use plain spaces";
    } else if (begun == '*') {
        fix = "put a value that begins with * in quotes, as in \"*.example.org\"";
    } else if (begun == '"' && strchr(line, '\\')) {
        fix = "put a value that holds a backslash in single quotes";
    }
    if (parser->context && parser->context_mark.line + 1 != place.line)
        context = g_strdup_printf(" %s that begins on line %zu", parser->context,
                                  parser->context_mark.line + 1);
    vs_problem(reader->problems, place, "invalid YAML: %s%s\n  %s", problem, context ?: "", fix);
}

static bool advance(Reader *reader)
{
    yaml_event_delete(&reader->event);
    if (yaml_parser_parse(&reader->parser, &reader->event))
        return true;
    report_syntax(reader);
    return false;
}

static bool within_limits(Reader *reader, size_t nodes, size_t bytes, size_t depth)
{
    const char *excess;

    reader->nodes += nodes;
    reader->bytes += bytes;
    if (depth > MOST_DEPTH)
        excess = "is nested past depth 32";
    else if (reader->nodes > MOST_NODES)
        excess = "has more than 10,000 nodes";
    else if (reader->bytes > VS_TEXT_MOST_BYTES)
        excess = "is larger than 1 MiB";
    else
        return true;
    vs_problem(reader->problems, here(reader),
               "with aliases expanded, the file %s\n  move data into a file of its own", excess);
    return false;
}

static VsNode *read_node(Reader *reader, size_t depth);

static VsNode *read_alias(Reader *reader, size_t depth)
{
    const char *name = (const char *)reader->event.data.alias.anchor;
    VsNode *node = g_hash_table_lookup(reader->anchors, name);

    if (!node) {
        vs_problem(reader->problems, here(reader),
                   "the alias %s has no complete anchor above it\n"
                   "  define the anchor first, or put a value that begins with * in quotes",
                   vs_quoted(reader->problems, name));
        return NULL;
    }
    if (!within_limits(reader, node->expanded.nodes, node->expanded.bytes,
                       depth + node->expanded.depth))
        return NULL;
    return node;
}

static VsNode *read_scalar(Reader *reader, size_t depth)
{
    static const char *const nulls[] = {"", "~", "null", "Null", "NULL", NULL};
    const char *text = (const char *)reader->event.data.scalar.value;
    size_t length = reader->event.data.scalar.length;

    if (!within_limits(reader, 1, length, depth))
        return NULL;
    if (strlen(text) != length)
        vs_problem(reader->problems, here(reader),
                   "a value cannot hold a NUL character\n"
                   "  put a value that holds a backslash in single quotes");
    VsNode *node = vs_tree_add(reader->tree, VS_NODE_SCALAR, here(reader), text);
    node->null = reader->event.data.scalar.plain_implicit && g_strv_contains(nulls, text);
    return node;
}

static VsNode *read_child(Reader *reader, VsNode *parent, size_t depth)
{
    VsNode *child = read_node(reader, depth + 1);

    if (child)
        parent->expanded.depth = MAX(parent->expanded.depth, child->expanded.depth + 1);
    return child;
}

static VsNode *read_list(Reader *reader, size_t depth)
{
    VsNode *list = vs_tree_add(reader->tree, VS_NODE_LIST, here(reader), NULL);

    if (!within_limits(reader, 1, 0, depth + 1))
        return NULL;
    list->expanded.depth = 1;
    while (advance(reader)) {
        if (reader->event.type == YAML_SEQUENCE_END_EVENT)
            return list;
        VsNode *item = read_child(reader, list, depth);
        if (!item)
            break;
        g_ptr_array_add(list->values, item);
    }
    return NULL;
}

/* `seen` maps each text to its key. What is there already wins, as YAML's merge key demands. */
static void merge(Reader *reader, VsNode *map, GHashTable *seen, const VsNode *from)
{
    if (from->kind == VS_NODE_SCALAR) {
        vs_problem(reader->problems, from->place,
                   "\"<<\" merges only maps\n  give it an alias of a map, as in <<: *defaults");
        return;
    }
    for (guint i = 0; i < from->values->len; i++) {
        if (from->kind == VS_NODE_LIST) {
            merge(reader, map, seen, from->values->pdata[i]);
            continue;
        }
        VsNode *key = from->keys->pdata[i];
        if (g_hash_table_insert(seen, key->text, key))
            vs_node_put(map, key, from->values->pdata[i]);
    }
}

static bool claim_key(Reader *reader, GHashTable *seen, VsNode *key)
{
    if (key->kind != VS_NODE_SCALAR) {
        vs_problem(reader->problems, key->place,
                   "a key must be a plain word\n  put a value that begins with { or [ in quotes");
        return false;
    }
    const VsNode *earlier = g_hash_table_lookup(seen, key->text);
    if (earlier) {
        vs_problem(reader->problems, key->place,
                   "the key %s is repeated\n  keep either this one or the one on line %zu",
                   vs_quoted(reader->problems, key->text), earlier->place.line);
        return false;
    }
    return g_hash_table_insert(seen, key->text, key);
}

static VsNode *read_map(Reader *reader, size_t depth)
{
    VsNode *map = vs_tree_add(reader->tree, VS_NODE_MAP, here(reader), NULL);
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    const VsNode *merged = NULL;

    if (!within_limits(reader, 1, 0, depth + 1))
        return NULL;
    map->expanded.depth = 1;
    while (advance(reader)) {
        if (reader->event.type == YAML_MAPPING_END_EVENT) {
            if (merged)
                merge(reader, map, seen, merged);
            return map;
        }
        VsNode *key = read_child(reader, map, depth);
        VsNode *value = key && advance(reader) ? read_child(reader, map, depth) : NULL;
        if (!value)
            break;
        if (!claim_key(reader, seen, key))
            continue;
        if (g_str_equal(key->text, "<<"))
            merged = value;
        else
            vs_node_put(map, key, value);
    }
    return NULL;
}

/* Reads the node that begins at the current event, inside `depth` lists and maps. */
static VsNode *read_node(Reader *reader, size_t depth)
{
    const yaml_event_t *event = &reader->event;
    size_t nodes_before = reader->nodes, bytes_before = reader->bytes;
    VsNode *(*read_kind)(Reader *, size_t);
    const yaml_char_t *anchor, *tag;

    switch (event->type) {
    case YAML_ALIAS_EVENT:
        return read_alias(reader, depth);
    case YAML_SCALAR_EVENT:
        read_kind = read_scalar;
        anchor = event->data.scalar.anchor;
        tag = event->data.scalar.tag;
        break;
    case YAML_SEQUENCE_START_EVENT:
        read_kind = read_list;
        anchor = event->data.sequence_start.anchor;
        tag = event->data.sequence_start.tag;
        break;
    default:
        read_kind = read_map;
        anchor = event->data.mapping_start.anchor;
        tag = event->data.mapping_start.tag;
    }
    /* Dropping a tag would quietly turn `! grep x` into `grep x`. */
    if (tag && !g_str_has_prefix((const char *)tag, STANDARD_TAGS))
        vs_problem(reader->problems, here(reader),
                   "unknown tag %s\n  put a value that begins with ! in quotes",
                   vs_quoted(reader->problems, (const char *)tag));

    g_autofree char *name = g_strdup((const char *)anchor);
    VsNode *node = read_kind(reader, depth);
    if (!node)
        return NULL;
    node->expanded.nodes = reader->nodes - nodes_before;
    node->expanded.bytes = reader->bytes - bytes_before;
    if (name)
        g_hash_table_insert(reader->anchors, g_steal_pointer(&name), node);
    return node;
}

/* Empty documents, which a stray "---" makes, are passed over. */
static const VsNode *read_stream(Reader *reader)
{
    const VsNode *root = NULL;

    while (advance(reader)) {
        if (reader->event.type == YAML_STREAM_END_EVENT) {
            if (!root)
                vs_problem(reader->problems, (VsPlace){.origin = reader->tree->path, .line = 1},
                           "the file is empty\n  write one \"key: value\" to a line");
            return root;
        }
        if (reader->event.type != YAML_DOCUMENT_START_EVENT)
            continue;
        const VsNode *document = advance(reader) ? read_node(reader, 0) : NULL;
        if (!document)
            break;
        if (!document->null && root)
            vs_problem(reader->problems, document->place,
                       "a second document begins here\n  remove the \"---\" or split the file");
        else if (!document->null)
            root = document;
    }
    return NULL;
}

static VsTree *parse(const char *path, const char *text, VsProblems *problems)
{
    g_autoptr(VsTree) tree = vs_tree_new();
    g_autoptr(GHashTable) anchors = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Reader reader = {.text = text, .tree = tree, .problems = problems, .anchors = anchors};

    tree->path = g_strdup(path);
    if (!yaml_parser_initialize(&reader.parser))
        g_error("out of memory");
    yaml_parser_set_input_string(&reader.parser, (const guchar *)text, strlen(text));
    tree->root = read_stream(&reader);
    yaml_event_delete(&reader.event);
    yaml_parser_delete(&reader.parser);
    return tree->root ? g_steal_pointer(&tree) : NULL;
}

/* libyaml rejects some tabs that mean nothing: on a blank line, before a comment and after a
 * list's dash. Makes them spaces, and says whether there were any. */
static bool replace_idle_tabs(char *text)
{
    bool replaced = false;

    for (char *line = text; *line; line += *line == '\n') {
        char *end = line + strspn(line, " \t");
        if (*end == '-') {
            line = end + 1;
            end = line + strspn(line, " \t");
        } else if (*end && *end != '\n' && *end != '#') {
            line = end;
        }
        for (; line < end; line++) {
            replaced |= *line == '\t';
            *line = ' ';
        }
        line = strchrnul(line, '\n');
    }
    return replaced;
}

/* libyaml compares each directive with all before it, before it yields any event to count. */
static bool few_directives(const char *path, const char *text, VsProblems *problems)
{
    size_t count = 0;

    for (const char *found = text; (found = strstr(found, "%TAG")); found++)
        if (++count > MOST_TAG_DIRECTIVES) {
            vs_problem(problems,
                       (VsPlace){.origin = path, .line = vs_text_line(text, found - text)},
                       "too many %%TAG directives\n  remove them; no value needs a tag");
            return false;
        }
    return true;
}

VsTree *vs_tree_load(const char *path, VsProblems *problems)
{
    g_autofree char *text = vs_text_read(path, problems);
    guint earlier_problems = problems->messages->len;

    if (!text || !few_directives(path, text, problems))
        return NULL;
    /* The text as written goes first, so that the tabs of a script in a valid file stay. */
    VsTree *tree = parse(path, text, problems);
    if (tree || !replace_idle_tabs(text))
        return tree;
    g_ptr_array_set_size(problems->messages, earlier_problems);
    return parse(path, text, problems);
}
