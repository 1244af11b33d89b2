#include "host/workspace/helper/object_text.h"

#include <string.h>

/* Git takes any number for a mode, and goes by these bits alone. */
static mode_t canonical_mode(mode_t mode)
{
    if (S_ISREG(mode))
        return S_IFREG | (mode & S_IXUSR ? 0755 : 0644);
    return S_ISLNK(mode) || S_ISDIR(mode) ? mode & S_IFMT : VS_MODE_GITLINK;
}

bool vs_tree_next(const GString *tree, size_t id_size, VsTreeEntry *entry)
{
    const char *start = entry->end ?: tree->str, *end = tree->str + tree->len;
    size_t digits = strspn(start, "01234567");

    if (!digits || start[digits] != ' ')
        return false;

    const char *name = start + digits + 1, *raw_id = name + strlen(name) + 1;
    if (!*name || raw_id > end || (size_t)(end - raw_id) < id_size)
        return false;
    *entry = (VsTreeEntry){.start = start, .name = name, .raw_id = raw_id, .end = raw_id + id_size};
    for (size_t i = 0; i < digits; i++)
        entry->mode = entry->mode * 8 + (start[i] - '0');
    entry->mode = canonical_mode(entry->mode);
    return true;
}

bool vs_tree_has_ended(const GString *tree, const VsTreeEntry *entry)
{
    return (entry->end ?: tree->str) == tree->str + tree->len;
}

VsId vs_tree_entry_id(const VsTreeEntry *entry)
{
    static const char digits[] = "0123456789abcdef";
    char id[65], *at = id;

    for (const char *byte = entry->raw_id; byte < entry->end; byte++) {
        *at++ = digits[(unsigned char)*byte >> 4];
        *at++ = digits[*byte & 15];
    }
    *at = '\0';
    return vs_id(id);
}

void vs_tree_append(GString *tree, mode_t mode, const char *name, VsId id)
{
    g_string_append_printf(tree, "%o %s", mode, name);
    g_string_append_c(tree, '\0');
    for (; *id; id += 2)
        g_string_append_c(tree,
                          (char)(g_ascii_xdigit_value(id[0]) << 4 | g_ascii_xdigit_value(id[1])));
}

static const char *next_line(const char *line)
{
    const char *end = strchrnul(line, '\n');

    return end + (*end != '\0');
}

static bool has_key(const char *line, const char *key)
{
    size_t size = strlen(key);

    return strncmp(line, key, size) == 0 && line[size] == ' ';
}

static bool is_link(const char *line)
{
    return has_key(line, "tree") || has_key(line, "parent") || has_key(line, "object");
}

/* As for git, links count only at the top. */
GPtrArray *vs_header_ids(const VsGit *git, const GString *text, const char *key)
{
    GPtrArray *ids = g_ptr_array_new();

    for (const char *line = text->str; is_link(line); line = next_line(line)) {
        if (!has_key(line, key))
            continue;
        /* Git takes capitals too. */
        const char *value = line + strlen(key) + 1;
        g_autofree char *lower = g_ascii_strdown(value, (gssize)MIN(strcspn(value, "\n"), 65));
        VsId id = vs_git_parse_id(git, lower);
        if (id)
            g_ptr_array_add(ids, (char *)id);
    }
    return ids;
}

bool vs_links_are_sound(const VsGit *git, const GString *commit)
{
    g_autoptr(GPtrArray) parents = vs_header_ids(git, commit, "parent");
    guint lines = 0;

    for (const char *line = commit->str; is_link(line); line = next_line(line))
        lines++;
    return vs_header_id(git, commit, "tree") && lines == 1 + parents->len;
}

VsId vs_header_id(const VsGit *git, const GString *text, const char *key)
{
    g_autoptr(GPtrArray) ids = vs_header_ids(git, text, key);

    return ids->len ? ids->pdata[0] : NULL;
}

/* Returns where the headers end. */
static const char *copy_other_headers(GString *copy, const GString *text)
{
    const char *line = text->str;
    bool dropped = false;

    for (; *line && *line != '\n'; line = next_line(line)) {
        if (*line != ' ')
            dropped = is_link(line) || has_key(line, "gpgsig") || has_key(line, "gpgsig-sha256") ||
                      has_key(line, "mergetag");
        if (!dropped)
            g_string_append_len(copy, line, next_line(line) - line);
    }
    return line;
}

GString *vs_relink_commit(const GString *commit, VsId tree, const GPtrArray *parents)
{
    GString *copy = g_string_new(NULL);

    g_string_printf(copy, "tree %s\n", tree);
    for (guint i = 0; i < parents->len; i++)
        g_string_append_printf(copy, "parent %s\n", (VsId)parents->pdata[i]);

    const char *message = copy_other_headers(copy, commit);
    return g_string_append_len(copy, message, commit->str + commit->len - message);
}

GString *vs_relink_tag(const GString *tag, VsId object)
{
    GString *copy = g_string_new(NULL);

    g_string_printf(copy, "object %s\n", object);

    const char *message = copy_other_headers(copy, tag);
    const char *signature = g_strrstr(message, "\n-----BEGIN ");
    return g_string_append_len(copy, message,
                               (signature ? signature + 1 : tag->str + tag->len) - message);
}
