#include "host/workspace/helper/guest_refs.h"

#include <limits.h>
#include <string.h>

#include "host/base/escape.h"

#define LARGEST_FILE (64 << 20)
#define LONGEST_NAME 1000
#define MOST_SYMBOLIC_STEPS 5
#define POINTER "ref: refs/"

typedef struct {
    GHashTable *files;
    const VsGit *git;
    VsGuestRefs *refs;
} Parser;

bool vs_is_ref_name(const char *name)
{
    static const char forbidden[] = "[ ~^:?*[\\\\]|\\.\\.|@\\{|(^|/)([./]|$)|\\.lock(/|$)|\\.$|"
                                    "[^/]{241}";
    g_autofree char *shown = vs_escape_name(name);

    return strlen(name) <= LONGEST_NAME && g_str_equal(shown, name) &&
           !g_regex_match_simple(forbidden, name, G_REGEX_RAW, 0);
}

/* Empty if there is no such file. */
static char *read_text(const Parser *parser, const char *path)
{
    GBytes *bytes = g_hash_table_lookup(parser->files, path);
    size_t size = 0;
    const char *data = bytes ? g_bytes_get_data(bytes, &size) : NULL;

    return g_strndup(size ? data : "", MIN(size, LARGEST_FILE));
}

static GStrv read_lines(const Parser *parser, const char *path)
{
    g_autofree char *text = read_text(parser, path);

    /* GLib makes room for as many as it is allowed. */
    return g_strsplit(text, "\n", (int)MIN(strlen(text) + 1, 100 * VS_MOST_REFS));
}

static void add(const Parser *parser, const char *name, VsId id)
{
    g_hash_table_insert(parser->refs->named, g_strdup(name), (char *)id);
}

static void read_packed(const Parser *parser)
{
    g_auto(GStrv) lines = read_lines(parser, "packed-refs");

    for (char **line = lines; *line; line++) {
        VsId id = vs_git_parse_id(parser->git, *line);
        if (id && g_str_has_prefix(*line + strlen(id), " refs/"))
            add(parser, *line + strlen(id) + strlen(" refs/"), id);
    }
}

static void read_loose(const Parser *parser, const char *path)
{
    g_autofree char *text = read_text(parser, path);

    if (g_str_has_prefix(text, POINTER))
        g_hash_table_remove(parser->refs->named, path + strlen("refs/"));
    else if (!g_str_has_suffix(path, ".lock"))
        add(parser, path + strlen("refs/"), vs_git_parse_id(parser->git, text));
}

static VsId resolve(const Parser *parser, const char *path, int steps)
{
    g_autofree char *text = g_strchomp(read_text(parser, path));

    if (!g_str_has_prefix(text, POINTER))
        return vs_git_parse_id(parser->git, text);
    return g_hash_table_lookup(parser->refs->named, text + strlen(POINTER))
               ?: steps ? resolve(parser, text + strlen("ref: "), steps - 1)
                        : NULL;
}

/* A reflog's line begins with the old id and the new one. */
static VsId new_id(const Parser *parser, const char *line)
{
    VsId old = vs_git_parse_id(parser->git, line);

    return old && line[strlen(old)] ? vs_git_parse_id(parser->git, line + strlen(old) + 1) : NULL;
}

/* Git numbers them from the end of the reflog. */
static void read_stashes(const Parser *parser)
{
    g_auto(GStrv) lines = read_lines(parser, "logs/refs/stash");
    VsId newest = g_hash_table_lookup(parser->refs->named, "stash");
    guint number = 0;

    if (!newest)
        return;
    g_hash_table_remove(parser->refs->named, "stash");
    add(parser, "stash/0", newest);
    for (guint i = g_strv_length(lines); i--;) {
        VsId id = new_id(parser, lines[i]);
        if (!id || (id == newest && !number))
            continue;
        g_autofree char *name = g_strdup_printf("stash/%u", ++number);
        add(parser, name, id);
    }
}

static void read_detached(const Parser *parser, const char *log)
{
    static const char checkout[] = "\tcheckout: moving from ";
    g_auto(GStrv) lines = read_lines(parser, log);

    for (char **line = lines; *line && parser->refs->left->len <= VS_MOST_REFS; line++) {
        const char *message = strstr(*line, checkout);
        VsId id = vs_git_parse_id(parser->git, *line);
        if (id && message && vs_git_parse_id(parser->git, message + strlen(checkout)))
            g_ptr_array_add(parser->refs->left, (char *)id);
    }
}

static void read_worktree(const Parser *parser, const char *path)
{
    const char *slash = strchr(path + strlen("worktrees/"), '/');

    if (g_strcmp0(slash, "/logs/HEAD") == 0)
        read_detached(parser, path);

    VsId id = g_strcmp0(slash, "/HEAD") == 0 ? resolve(parser, path, MOST_SYMBOLIC_STEPS) : NULL;
    g_autofree char *name = id ? g_strndup(path, slash - path) : NULL;
    if (id)
        add(parser, name, id);
}

VsGuestRefs *vs_guest_refs_parse(GHashTable *files, const VsGit *git)
{
    VsGuestRefs *refs = g_new0(VsGuestRefs, 1);
    Parser parser = {.files = files, .git = git, .refs = refs};
    g_autoptr(GList) paths = g_hash_table_get_keys(files);
    g_autofree char *head = read_text(&parser, "HEAD");

    refs->named = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    refs->left = g_ptr_array_new();
    read_packed(&parser);
    for (const GList *path = paths; path; path = path->next)
        if (g_str_has_prefix(path->data, "refs/"))
            read_loose(&parser, path->data);
    refs->head = resolve(&parser, "HEAD", MOST_SYMBOLIC_STEPS);
    read_detached(&parser, "logs/HEAD");
    for (const GList *path = paths; path; path = path->next)
        if (g_str_has_prefix(path->data, "worktrees/"))
            read_worktree(&parser, path->data);
    read_stashes(&parser);
    if (g_hash_table_contains(files, "HEAD") && !g_str_has_prefix(head, POINTER))
        add(&parser, "HEAD", refs->head);
    if (g_hash_table_contains(files, "reftable/tables.list"))
        add(&parser, "reftable", NULL);
    return refs;
}

void vs_guest_refs_free(VsGuestRefs *refs)
{
    g_hash_table_unref(refs->named);
    g_ptr_array_unref(refs->left);
    g_free(refs);
}
