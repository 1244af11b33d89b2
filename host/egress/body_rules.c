/* Decodes a guest's JSON and walks it once, following all the places of a rule set as it goes. */
#include "host/egress/body_rules.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "host/egress/abridge.h"
#include "host/egress/graphql.h"

#define MAX_STEPS 15
#define PLACE_SIZE 128
#define KEY_SIZE 128
#define SHOWN_SIZE 60
/* Decoded, three bytes of a body can take hundreds. */
#define DECODING_MEMORY (4L * VS_BODY_MAX_SIZE)

typedef enum {
    IGNORE,
    KEYS,
    VALUES,
    REFUSE,
    GRAPHQL,
    KIND_COUNT
} Kind;

static const char *const kind_names[KIND_COUNT] = {"ignore", "keys", "values", "refuse", "graphql"};

typedef struct {
    const char *pattern;
    bool is_literal, any_depth;
} Step;

typedef struct {
    Kind kind;
    const json_t *patterns;
    char text[PLACE_SIZE]; /* holds the steps' patterns */
    Step steps[MAX_STEPS];
    size_t step_count;
} Rule;

/* Where the walk is. Bit N of a rule's `matched` says that its first N steps lead here. */
typedef struct Position {
    const struct Position *parent;
    const char *key;
    uint16_t matched[VS_BODY_MAX_PLACES];
} Position;

typedef struct {
    Rule rules[VS_BODY_MAX_PLACES];
    size_t count;
    char *detail;
} Walk;

const char *vs_body_place_check(const char *place)
{
    size_t steps = 0;

    if (*place != '/')
        return "a place begins with /";
    if (strlen(place) >= PLACE_SIZE)
        return "a place has at most 127 bytes";
    for (const char *at = place; place[1] && *at; at++) {
        if (!isgraph((unsigned char)*at) || strchr("[]\\", *at))
            return "a place is plain ASCII, with no space or bracket: it passes through lists";
        if (*at == '/' && (at[1] == '/' || !at[1]))
            return "a place has a key after each /";
        steps += *at == '/';
    }
    return steps > MAX_STEPS ? "a place has at most 15 keys" : NULL;
}

size_t vs_body_place_count(const json_t *set)
{
    size_t count = 0;

    for (Kind kind = 0; kind < KIND_COUNT; kind++) {
        const json_t *places = json_object_get(set, kind_names[kind]);
        count += json_object_size(places) + json_array_size(places);
    }
    return count;
}

/* Go's decoder takes Type for type, and protobuf's takes imageUrl for image_url. False for a key
 * that cannot be compared in that way. `folded` may be `key`. */
static bool fold_key(const char *key, char *folded)
{
    for (size_t i = 0; key[i]; i++) {
        if (!isprint((unsigned char)key[i]) || i == KEY_SIZE - 1)
            return false;
        if (key[i] != '_' && key[i] != '-')
            *folded++ = tolower((unsigned char)key[i]);
    }
    *folded = '\0';
    return true;
}

static bool add_rule(Walk *walk, Kind kind, const char *place, const json_t *patterns)
{
    if (!place || vs_body_place_check(place) || walk->count == VS_BODY_MAX_PLACES)
        return false;

    Rule *rule = &walk->rules[walk->count++];
    *rule = (Rule){.kind = kind, .patterns = patterns};
    snprintf(rule->text, sizeof rule->text, "%s", place + 1);
    for (char *rest = *rule->text ? rule->text : NULL; rest;) {
        char *pattern = strsep(&rest, "/");
        /* What is left unjudged must be spelled exactly. */
        if (kind != IGNORE)
            fold_key(pattern, pattern);
        rule->steps[rule->step_count++] = (Step){.pattern = pattern,
                                                 .is_literal = !strpbrk(pattern, "*?"),
                                                 .any_depth = strcmp(pattern, "**") == 0};
    }
    return true;
}

static bool add_rules(Walk *walk, const json_t *set)
{
    bool sound = json_is_object(set);

    for (Kind kind = 0; kind < KIND_COUNT; kind++) {
        json_t *places = json_object_get(set, kind_names[kind]), *value;
        const char *place;
        size_t index;

        json_object_foreach (places, place, value)
            sound &= add_rule(walk, kind, place, value);
        json_array_foreach (places, index, value)
            sound &= add_rule(walk, kind, json_string_value(value), NULL);
    }
    return sound;
}

static __attribute__((format(printf, 2, 3))) bool explain(char *detail, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(detail, VS_BODY_DETAIL_SIZE, format, arguments);
    va_end(arguments);
    for (; *detail; detail++)
        if (!isprint((unsigned char)*detail))
            *detail = '?';
    return false;
}

/* A place that is too long to show loses its beginning. */
static bool fail(const Walk *walk, const Position *position, const char *complaint,
                 const char *subject)
{
    char place[SHOWN_SIZE + 1] = "";
    size_t start = SHOWN_SIZE;

    for (; position->parent && strlen(position->key) < start; position = position->parent) {
        start -= strlen(position->key) + 1;
        place[start] = '/';
        memcpy(place + start + 1, position->key, strlen(position->key));
    }

    const char *opening = position->parent ? "..." : start == SHOWN_SIZE ? "the body" : "";
    if (!subject)
        return explain(walk->detail, "%s%s %s", opening, place + start, complaint);
    return explain(walk->detail, "%s%s %s \"%.*s\"", opening, place + start, complaint, SHOWN_SIZE,
                   subject);
}

static bool is_listed(const json_t *patterns, const char *text, int flags)
{
    for (size_t i = 0; i < json_array_size(patterns); i++) {
        const char *pattern = json_string_value(json_array_get(patterns, i));
        if (pattern && fnmatch(pattern, text, flags) == 0)
            return true;
    }
    return false;
}

/* "**" may also stand for no key at all. */
static uint16_t skip_any_depth(const Rule *rule, uint16_t matched)
{
    for (size_t i = 0; i < rule->step_count; i++)
        if (matched >> i & 1 && rule->steps[i].any_depth)
            matched |= 2U << i;
    return matched;
}

static uint16_t follow(const Rule *rule, uint16_t matched, const char *key)
{
    uint16_t next = 0;

    for (size_t i = 0; i < rule->step_count; i++) {
        const Step *step = &rule->steps[i];

        if (!(matched >> i & 1))
            continue;
        if (step->any_depth)
            next |= 1U << i;
        else if ((step->is_literal ? strcmp(step->pattern, key) : fnmatch(step->pattern, key, 0)) ==
                 0)
            next |= 2U << i;
    }
    return skip_any_depth(rule, next);
}

static bool applies(const Walk *walk, const Position *position, size_t index)
{
    return position->matched[index] >> walk->rules[index].step_count & 1;
}

static bool has_rule(const Walk *walk, const Position *position, Kind kind)
{
    for (size_t i = 0; i < walk->count; i++)
        if (walk->rules[i].kind == kind && applies(walk, position, i))
            return true;
    return false;
}

static bool judge_object(const Walk *walk, const Position *position, const Rule *rule,
                         json_t *object)
{
    const char *key;
    json_t *value;

    if (rule->kind != KEYS)
        return has_rule(walk, position, KEYS) || fail(walk, position, "is an object", NULL);
    json_object_foreach (object, key, value)
        if (!json_is_null(value) && !is_listed(rule->patterns, key, 0))
            return fail(walk, position, "has the key", key);
    return true;
}

static bool judge_scalar(const Walk *walk, const Position *position, const Rule *rule,
                         const json_t *value)
{
    const char *text =
        json_is_boolean(value) ? json_is_true(value) ? "true" : "false" : json_string_value(value);

    if (rule->kind == KEYS)
        return true;
    if (!text || (json_is_string(value) && strlen(text) != json_string_length(value)))
        return fail(walk, position, "is not plain text", NULL);
    if (rule->kind == GRAPHQL)
        return vs_graphql_only_reads(text) ||
               fail(walk, position, "is not a GraphQL document of queries alone", NULL);

    bool passes = rule->kind == VALUES ? is_listed(rule->patterns, text, 0)
                                       : !is_listed(rule->patterns, text, FNM_CASEFOLD);
    return passes || fail(walk, position, "is", text);
}

static bool judge(const Walk *walk, const Position *position, json_t *value);

/* NOLINTNEXTLINE(misc-no-recursion): Jansson bounds the depth */
static bool judge_member(const Walk *walk, const Position *parent, const char *key, json_t *value)
{
    Position position = {.parent = parent, .key = key};
    char folded[KEY_SIZE];
    bool is_plain = fold_key(key, folded), is_ruled = false;

    for (size_t i = 0; i < walk->count; i++) {
        const Rule *rule = &walk->rules[i];

        if (!parent->matched[i])
            continue;
        if (rule->kind != IGNORE && !is_plain)
            return fail(walk, parent, "has the key", key);
        position.matched[i] = follow(rule, parent->matched[i], rule->kind == IGNORE ? key : folded);
        is_ruled |= rule->kind != IGNORE && position.matched[i];
    }
    return !is_ruled || judge(walk, &position, value);
}

/* NOLINTNEXTLINE(misc-no-recursion): Jansson bounds the depth */
static bool judge(const Walk *walk, const Position *position, json_t *value)
{
    const char *key;
    json_t *part;
    size_t index;

    if (json_is_null(value) || has_rule(walk, position, IGNORE))
        return true;
    json_array_foreach (value, index, part)
        if (!judge(walk, position, part))
            return false;
    for (size_t i = 0; !json_is_array(value) && i < walk->count; i++) {
        const Rule *rule = &walk->rules[i];

        if (applies(walk, position, i) &&
            !(json_is_object(value) ? judge_object(walk, position, rule, value)
                                    : judge_scalar(walk, position, rule, value)))
            return false;
    }
    json_object_foreach (value, key, part)
        if (!judge_member(walk, position, key, part))
            return false;
    return true;
}

static size_t allocated;

static void *allocate(size_t size)
{
    allocated += size + 2 * sizeof(size_t);
    return malloc(size);
}

typedef struct {
    const char *data;
    size_t size;
} Unread;

/* Ending the input stops Jansson on a better-tested path than a failed allocation would. */
static size_t feed(void *buffer, size_t room, void *context)
{
    Unread *unread = context;
    size_t size = unread->size < room ? unread->size : room;

    if (allocated > DECODING_MEMORY)
        return 0;
    memcpy(buffer, unread->data, size);
    unread->data += size;
    unread->size -= size;
    return size;
}

static json_t *decode(const char *body, size_t size, char *detail)
{
    Unread unread = {body, size};
    json_error_t error;

    allocated = 0;
    json_set_alloc_funcs(allocate, free);
    json_t *root = json_load_callback(
        feed, &unread, JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, &error);
    json_set_alloc_funcs(malloc, free);

    if (allocated > DECODING_MEMORY)
        explain(detail, "the body has too many parts to judge");
    else if (!root)
        explain(detail, "the body is not strict JSON: %s", error.text);
    /* Jansson passes over a NUL byte that follows a number. */
    else if (!json_is_object(root) || memchr(body, '\0', size))
        explain(detail, "the body is not a JSON object");
    else
        return root;
    json_decref(root);
    return NULL;
}

static bool judge_body(const Walk *walk, const Position *top, const char *body, size_t size)
{
    json_auto_t *root = decode(body, size, walk->detail);

    return root && judge(walk, top, root);
}

/* What was abridged has a NUL, which no key may have and no rule passes. So this passes only if
 * nothing that matters was left out. */
static bool passes_abridged(const Walk *walk, const Position *top, const char *body, size_t size)
{
    char *abridged = malloc(size);
    size_t left = abridged ? vs_abridge_json(body, size, abridged) : size;
    bool passes = left < size && judge_body(walk, top, abridged, left);

    free(abridged);
    *walk->detail = '\0';
    return passes;
}

bool vs_body_passes(const json_t *set, const char *body, size_t size,
                    char detail[VS_BODY_DETAIL_SIZE])
{
    Walk walk = {.detail = detail};
    Position top = {0};

    if (!add_rules(&walk, set))
        return explain(detail, "this run does not have those rules");
    for (size_t i = 0; i < walk.count; i++)
        top.matched[i] = skip_any_depth(&walk.rules[i], 1);
    return passes_abridged(&walk, &top, body, size) || judge_body(&walk, &top, body, size);
}

bool vs_body_query_passes(const json_t *set, const char *query, size_t size,
                          char detail[VS_BODY_DETAIL_SIZE])
{
    char *text = strndup(query, size), *rest = size ? text : NULL;
    bool passes = text || explain(detail, "there is no memory to judge it");

    while (passes && rest) {
        const char *parameter = strsep(&rest, "&;");
        /* Only its name is shown: a query is where other people's tokens travel. */
        if (!is_listed(json_object_get(set, "query"), parameter, 0))
            passes = explain(detail, "the address has the parameter \"%.*s\"",
                             (int)strcspn(parameter, "="), parameter);
    }
    free(text);
    return passes;
}
