#include "host/dockerfile/scan.h"

#include <string.h>

#include "host/base/json.h"

#define MOST_STAGES 256
#define MOST_ARGUMENTS 1024
#define MOST_IMAGES 32
#define MOST_SOURCES 1024
#define LONGEST_VALUE 4096
#define DEEPEST_VARIABLE 8

typedef struct {
    char *name;         /* or NULL */
    GPtrArray *uses;    /* of char*, as written: stages and images, with its base first */
    GPtrArray *sources; /* of char* */
    bool wanted;
} Stage;

typedef struct {
    char *const *given;
    GStrv variables; /* the ARGs above the first FROM */
    GPtrArray *stages;
} Scan;

static void free_stage(void *data)
{
    Stage *stage = data;

    g_free(stage->name);
    g_ptr_array_unref(stage->uses);
    g_ptr_array_unref(stage->sources);
    g_free(stage);
}

static const char *expand_into(GString *out, const char *at, GStrv variables, int depth);

/* $NAME, ${NAME}, or ${NAME} with :- - :+ or + and a word. Returns where it ends. */
static const char *expand_variable(GString *out, const char *at, GStrv variables, int depth)
{
    bool braced = *++at == '{';
    size_t length = strspn(at += braced, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_");
    g_autofree char *name = g_strndup(at, length);
    const char *value = g_environ_getenv(variables, name);
    g_autoptr(GString) word = g_string_new(NULL);
    char sign = '\0';

    at += length;
    if (braced && *at == ':') {
        value = value && *value ? value : NULL;
        at++;
    }
    if (braced && *at && *at != '}' && depth < DEEPEST_VARIABLE) {
        sign = *at;
        at = expand_into(word, at + 1, variables, depth + 1);
    }
    if (sign == '+')
        value = value ? word->str : NULL;
    else if (sign == '-')
        value = value ?: word->str;
    if (out->len < LONGEST_VALUE)
        g_string_append(out, value ?: "");
    return at + (braced && *at == '}');
}

static const char *expand_into(GString *out, const char *at, GStrv variables, int depth)
{
    while (*at && !(depth && *at == '}')) {
        if (*at == '$')
            at = expand_variable(out, at, variables, depth);
        else if (strchr("\"'", *at++) == NULL)
            g_string_append_c(out, at[-1]);
    }
    return at;
}

static char *expand(const char *text, GStrv variables)
{
    GString *out = g_string_new(NULL);

    expand_into(out, text, variables, 0);
    return g_string_free(g_string_truncate(out, LONGEST_VALUE), false);
}

/* At blanks outside quotes, which stay. */
static GPtrArray *split_words(const char *at)
{
    GPtrArray *words = g_ptr_array_new_with_free_func(g_free);

    while (*(at += strspn(at, " \t"))) {
        const char *start = at;

        for (char quote = '\0'; *at && (quote || !strchr(" \t", *at)); at++)
            if (quote ? *at == quote : *at == '"' || *at == '\'')
                quote = quote ? '\0' : *at;
        g_ptr_array_add(words, g_strndup(start, at - start));
    }
    return words;
}

static void take_arguments(Scan *scan, const GPtrArray *words)
{
    for (guint i = 1; i < words->len && g_strv_length(scan->variables) < MOST_ARGUMENTS; i++) {
        g_auto(GStrv) parts = g_strsplit(words->pdata[i], "=", 2);
        g_autofree char *preset = parts[1] ? expand(parts[1], scan->variables) : NULL;
        const char *value = g_environ_getenv((GStrv)scan->given, parts[0]) ?: preset;

        if (value && *parts[0])
            scan->variables = g_environ_setenv(scan->variables, parts[0], value, true);
    }
}

static void add_stage(Scan *scan, const GPtrArray *words, guint first)
{
    bool is_named = first + 2 < words->len && !g_ascii_strcasecmp(words->pdata[first + 1], "as");
    Stage stage = {.name = is_named ? g_strdup(words->pdata[first + 2]) : NULL,
                   .uses = g_ptr_array_new_with_free_func(g_free),
                   .sources = g_ptr_array_new_with_free_func(g_free)};

    g_ptr_array_add(stage.uses, g_strdup(words->pdata[first]));
    g_ptr_array_add(scan->stages, g_memdup2(&stage, sizeof stage));
}

static void add_source(Stage *stage, const char *source)
{
    bool is_plain = !strpbrk(source, "$\"'\\") && !strstr(source, "**");

    if (!strstr(source, "://") && !g_str_has_prefix(source, "git@") &&
        !g_str_has_prefix(source, "<<"))
        g_ptr_array_add(stage->sources, g_strdup(is_plain ? source : "."));
}

static void take_copy(Stage *stage, const GPtrArray *words, guint first, const char *line)
{
    for (guint i = 1; i < first; i++)
        if (g_str_has_prefix(words->pdata[i], "--from=")) {
            g_ptr_array_add(stage->uses, g_strdup(strchr(words->pdata[i], '=') + 1));
            return;
        }

    g_autoptr(json_t) list = *(char *)words->pdata[first] == '['
                                 ? json_loads(strstr(line, words->pdata[first]), 0, NULL)
                                 : NULL;
    for (size_t i = 0; i + 1 < json_array_size(list); i++)
        add_source(stage, json_string_value(json_array_get(list, i)) ?: ".");
    for (guint i = first; !list && i + 1 < words->len; i++)
        add_source(stage, words->pdata[i]);
}

static void take_mount(Stage *stage, const char *options)
{
    g_auto(GStrv) fields = g_strsplit(options, ",", -1);
    const char *from = g_environ_getenv(fields, "from");

    if (from)
        g_ptr_array_add(stage->uses, g_strdup(from));
    else if (g_str_equal(g_environ_getenv(fields, "type") ?: "bind", "bind"))
        add_source(stage,
                   g_environ_getenv(fields, "source") ?: g_environ_getenv(fields, "src") ?: ".");
}

/* Returns the line after the here-documents that `words` open. */
static char **skip_documents(char **next, const GPtrArray *words)
{
    for (guint i = 1; i < words->len; i++) {
        const char *word = words->pdata[i];

        word += strspn(word, G_CSET_DIGITS);
        if (!g_str_has_prefix(word, "<<") || word[2] == '<')
            continue;

        bool strips = word[2] == '-';
        g_autofree char *end = expand(word + 2 + strips, NULL);
        while (*end && *next) {
            const char *line = *next++;
            if (g_str_equal(line + (strips ? strspn(line, "\t") : 0), end))
                break;
        }
    }
    return next;
}

static char **take_instruction(Scan *scan, const char *line, char **next)
{
    g_autoptr(GPtrArray) words = split_words(line);
    g_autofree char *verb = g_ascii_strup(words->len ? words->pdata[0] : "", -1);
    Stage *stage = scan->stages->len ? scan->stages->pdata[scan->stages->len - 1] : NULL;
    bool copies = g_str_equal(verb, "COPY") || g_str_equal(verb, "ADD");
    guint first = 1;

    while (first < words->len && g_str_has_prefix(words->pdata[first], "--"))
        first++;
    if (first >= words->len)
        return next;
    if (g_str_equal(verb, "FROM"))
        add_stage(scan, words, first);
    else if (g_str_equal(verb, "ARG") && !stage)
        take_arguments(scan, words);
    if (!stage || (!copies && !g_str_equal(verb, "RUN")))
        return next;
    if (copies)
        take_copy(stage, words, first, line);
    for (guint i = 1; !copies && i < first; i++)
        if (g_str_has_prefix(words->pdata[i], "--mount="))
            take_mount(stage, strchr(words->pdata[i], '=') + 1);
    return skip_documents(next, words);
}

static void read_lines(Scan *scan, const char *text)
{
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    g_autoptr(GString) whole = g_string_new(NULL);
    char escape = '\\';

    for (char **line = lines; *line && **line == '#' && strchr(*line, '='); line++)
        if (g_regex_match_simple("^#\\s*escape\\s*=\\s*`", *line, G_REGEX_CASELESS | G_REGEX_RAW,
                                 0))
            escape = '`';
    for (char **next = lines; *next && scan->stages->len <= MOST_STAGES;) {
        const char *line = g_strchomp(*next++), *start = line + strspn(line, " \t");

        if (!*start || *start == '#')
            continue;

        bool goes_on = line[strlen(line) - 1] == escape;
        g_string_append_len(whole, line, (gssize)strlen(line) - goes_on);
        if (goes_on)
            continue;
        next = take_instruction(scan, whole->str, next);
        g_string_truncate(whole, 0);
    }
    take_instruction(scan, whole->str, (char *[]){NULL});
}

static Stage *find_stage(const Scan *scan, const char *name, guint before)
{
    guint64 number;

    if (before && g_ascii_string_to_unsigned(name, 10, 0, before - 1, &number, NULL))
        return scan->stages->pdata[number];
    while (before--) {
        Stage *stage = scan->stages->pdata[before];
        if (stage->name && !g_ascii_strcasecmp(stage->name, name))
            return stage;
    }
    return NULL;
}

static void add_image(GArray *images, const char *written, const char *name)
{
    for (guint i = 0; i < images->len; i++)
        if (g_str_equal(g_array_index(images, VsBaseImage, i).written, written))
            return;

    VsBaseImage image = {g_strdup(written), g_strdup(name)};
    g_array_append_val(images, image);
}

/* A stage can use only those above it. */
static void collect(const Scan *scan, VsDockerfileNeeds *needs)
{
    for (guint index = scan->stages->len; index--;) {
        const Stage *stage = scan->stages->pdata[index];

        for (guint i = 0; stage->wanted && i < stage->uses->len; i++) {
            g_autofree char *name = expand(stage->uses->pdata[i], scan->variables);
            Stage *used = find_stage(scan, name, index);

            if (used)
                used->wanted = true;
            else if (!g_str_equal(name, "scratch") && needs->images->len <= MOST_IMAGES)
                add_image(needs->images, stage->uses->pdata[i], name);
        }
        for (guint i = 0; stage->wanted && i < stage->sources->len; i++)
            g_ptr_array_add(needs->sources, g_strdup(stage->sources->pdata[i]));
    }
    if (needs->sources->len > MOST_SOURCES) {
        g_ptr_array_set_size(needs->sources, 0);
        g_ptr_array_add(needs->sources, g_strdup("."));
    }
}

static void clear_image(void *data)
{
    g_free(((VsBaseImage *)data)->written);
    g_free(((VsBaseImage *)data)->name);
}

static bool choose_last(const Scan *scan, const char *target, GError **error)
{
    guint count = scan->stages->len;

    if (!count || count > MOST_STAGES)
        return vs_refuse(error, "it has %s\n  name a Dockerfile",
                         count ? "too many stages" : "no FROM line");

    Stage *last = target ? find_stage(scan, target, count) : scan->stages->pdata[count - 1];
    if (!last)
        return vs_refuse(error, "it has no stage \"%s\"\n  name one that follows an AS", target);
    return last->wanted = true;
}

VsDockerfileNeeds *vs_dockerfile_scan(const char *text, char *const *arguments, const char *target,
                                      GError **error)
{
    char *platform[] = {"TARGETPLATFORM=linux/amd64",
                        "TARGETOS=linux",
                        "TARGETARCH=amd64",
                        "BUILDPLATFORM=linux/amd64",
                        "BUILDOS=linux",
                        "BUILDARCH=amd64",
                        NULL};
    g_autoptr(GPtrArray) stages = g_ptr_array_new_with_free_func(free_stage);
    g_autoptr(VsDockerfileNeeds) needs = g_new(VsDockerfileNeeds, 1);
    Scan scan = {arguments, g_strdupv(platform), stages};

    *needs = (VsDockerfileNeeds){g_array_new(false, false, sizeof(VsBaseImage)),
                                 g_ptr_array_new_with_free_func(g_free)};
    g_array_set_clear_func(needs->images, clear_image);
    read_lines(&scan, text);

    bool ok = choose_last(&scan, target, error);
    if (ok)
        collect(&scan, needs);
    g_strfreev(scan.variables);
    if (ok && needs->images->len > MOST_IMAGES)
        ok = vs_refuse(error, "it uses more than %d images", MOST_IMAGES);
    return ok ? g_steal_pointer(&needs) : NULL;
}

void vs_dockerfile_needs_free(VsDockerfileNeeds *needs)
{
    if (!needs)
        return;
    g_array_unref(needs->images);
    g_ptr_array_unref(needs->sources);
    g_free(needs);
}
