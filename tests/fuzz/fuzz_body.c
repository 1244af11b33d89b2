/* A JSON body under one rule of each kind; and the same bytes as a GraphQL document and a query. */
#include "host/egress/body_rules.h"
#include "host/egress/graphql.h"
#include "tests/fuzz/fuzz.h"

static const char rules[] =
    "{\"keys\": {\"/\": [\"model\", \"tools\", \"parts\", \"schema\", \"query\"]},"
    " \"values\": {\"/tools/type\": [\"custom\"], \"/**/*url\": [\"data:*\"]},"
    " \"refuse\": {\"/model\": [\"*search*\"]}, \"graphql\": [\"/query\"],"
    " \"ignore\": [\"/schema\"], \"query\": [\"beta=true\"]}";

/* As a lax server would: any case, at any depth of lists. */
/* NOLINTNEXTLINE(misc-no-recursion): Jansson bounds the depth */
static void check_value(json_t *value, const char *parent, const char *key, int depth)
{
    g_autofree char *lower = g_ascii_strdown(key, -1);
    const char *text = json_string_value(value), *name;
    json_t *part;
    size_t index;

    if (depth == 1 && g_str_equal(key, "schema"))
        return;
    json_array_foreach (value, index, part)
        check_value(part, parent, key, depth);
    json_object_foreach (value, name, part)
        check_value(part, key, name, depth + 1);
    if (text && g_str_has_suffix(lower, "url"))
        require(g_str_has_prefix(text, "data:"));
    if (text && depth == 2 && g_str_equal(parent, "tools") && g_str_equal(lower, "type"))
        require(json_string_length(value) == strlen("custom") && g_str_equal(text, "custom"));
    if (text && depth == 1 && g_str_equal(key, "model"))
        require(!strcasestr(text, "search"));
}

/* With strings, comments and all that is bracketed taken out, each definition begins harmlessly. */
static void check_document(const char *document)
{
    static GRegex *inert, *bracketed, *reading;
    GRegexCompileFlags flags = G_REGEX_RAW | G_REGEX_DOTALL;

    inert = inert
                ?: g_regex_new("\"\"\"(\\\\\"\"\"|.)*?\"\"\"|\"(\\\\.|[^\"\\\\])*\"|#[^\r\n]*",
                               flags, 0, NULL);
    bracketed = bracketed ?: g_regex_new("\\(([^()]++|(?R))*\\)", flags, 0, NULL);
    reading = reading
                  ?: g_regex_new("^([\\s,]*+((query|fragment)\\b[^{}]*+)?"
                                 "(\\{([^{}]++|(?4))*\\}))++[\\s,]*$",
                                 flags, 0, NULL);

    g_autofree char *bare = g_regex_replace_literal(inert, document, -1, 0, " ", 0, NULL);
    g_autofree char *outline =
        bare ? g_regex_replace_literal(bracketed, bare, -1, 0, " ", 0, NULL) : NULL;
    /* No server takes a list outside brackets or braces, and a long text passes PCRE's limits. */
    if (outline && !strchr(outline, '[') && strlen(outline) < 200)
        require(g_regex_match(reading, outline, 0, NULL));
}

bool fuzz(const char *data, size_t size)
{
    json_auto_t *set = json_loads(rules, 0, NULL);
    g_autofree char *text = g_strndup(data, size);
    char detail[VS_BODY_DETAIL_SIZE] = "";
    bool reads = vs_graphql_only_reads(text);
    bool passes = vs_body_passes(set, data, size, detail);

    require(passes == !*detail);
    if (!vs_body_query_passes(set, text, strlen(text), detail))
        require(*detail);
    for (const char *at = detail; *at; at++)
        require(g_ascii_isprint(*at));
    if (reads)
        check_document(text);
    if (passes) {
        json_auto_t *body = json_loadb(
            data, size, JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, NULL);
        require(json_is_object(body));
        check_value(body, "", "", 0);
    }

    /* An object is also a GraphQL query, by its outline. */
    json_auto_t *as_json = json_loadb(data, size, 0, NULL);
    return as_json ? passes : reads;
}
