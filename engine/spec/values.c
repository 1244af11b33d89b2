#include "engine/spec/values.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "engine/spec/lookup.h"
#include "host/base/typed_path.h"
#include "host/egress/typed_grant.h"

#define LONGEST_PACKAGE_NAME 128

static bool made_of(const char *text, const char *characters)
{
    return !text[strspn(text, characters)];
}

bool vs_is_plain_name(const char *text)
{
    for (const char *c = text; *c; c++)
        if (*c == '/' || g_ascii_iscntrl(*c))
            return false;
    return *text && strlen(text) <= NAME_MAX && !g_str_equal(text, ".") && !g_str_equal(text, "..");
}

/* Debian's rule, and no final "-" or ".", which apt would read as a removal or a pattern. */
bool vs_accept_package(const VsNode *package, VsProblems *problems)
{
    const char *name = package->text;
    size_t length = strlen(name);

    if (length >= 2 && length <= LONGEST_PACKAGE_NAME && g_ascii_isalnum(name[0]) &&
        made_of(name, G_CSET_a_2_z G_CSET_DIGITS "+-.") && !strchr("-.", name[length - 1]))
        return true;
    vs_problem(problems, package->place,
               "%s is not a Debian package name\n"
               "  give one lowercase name to an entry, with no version, such as python3-lz4",
               vs_quoted(problems, name));
    return false;
}

bool vs_accept_host(const VsNode *host, VsProblems *problems)
{
    g_autoptr(GError) error = NULL;
    VsGrant grant;

    if (!vs_grant_from_operator(host->text, false, &grant, &error))
        vs_problem(problems, host->place, "%s", error->message);
    return !error;
}

bool vs_is_variable_name(const char *text)
{
    return *text && !g_ascii_isdigit(*text) &&
           made_of(text, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_");
}

static bool is_whole_path(const char *folder)
{
    return g_str_equal(folder, "$PATH") || g_str_equal(folder, "${PATH}");
}

bool vs_extends_path(const char *name, const char *value)
{
    g_auto(GStrv) folders = g_strsplit(g_str_equal(name, "PATH") ? value : "", ":", -1);

    for (char **folder = folders; *folder; folder++)
        if (is_whole_path(*folder))
            return true;
    return false;
}

static GStrv set_variable(GStrv env, const char *name, const char *value)
{
    if (!vs_extends_path(name, value))
        return g_environ_setenv(env, name, value, true);

    g_auto(GStrv) folders = g_strsplit(value, ":", -1);
    for (char **folder = folders; *folder; folder++) {
        if (is_whole_path(*folder)) {
            g_free(*folder);
            *folder = g_strdup(g_environ_getenv(env, name) ?: "$PATH");
        }
    }

    g_autofree char *path = g_strjoinv(":", folders);
    return g_environ_setenv(env, name, path, true);
}

GStrv vs_env_merge(GStrv env, char *const *overrides)
{
    for (; overrides && *overrides; overrides++) {
        g_auto(GStrv) entry = g_strsplit(*overrides, "=", 2);
        env = set_variable(env, entry[0], entry[1]);
    }
    return env;
}

void vs_decode_env(const VsField *field, const VsNode *value, void *member, VsProblems *problems)
{
    GStrv *env = member;

    if (value->kind != VS_NODE_MAP) {
        vs_field_mismatch(field, value, "a map of names to values", problems);
        return;
    }
    for (guint i = 0; i < value->keys->len; i++) {
        const VsNode *name = value->keys->pdata[i], *content = value->values->pdata[i];
        if (!vs_is_variable_name(name->text))
            vs_problem(problems, name->place,
                       "%s is not a variable name\n"
                       "  use letters, digits and _, and do not begin with a digit",
                       vs_quoted(problems, name->text));
        else if (!content->text)
            vs_problem(problems, content->place, "the value of %s must be text\n  put it in quotes",
                       vs_quoted(problems, name->text));
        else
            *env = g_environ_setenv(*env, name->text, content->text, true);
    }
}

/* A pack chooses where secrets go, so a file that may have come from anywhere cannot bring one. */
bool vs_accept_pack_name(const VsNode *name, VsProblems *problems)
{
    if (!name->place.line || !vs_is_path(name->text))
        return true;
    vs_problem(problems, name->place,
               "%s is a path, and only --pack takes one\n"
               "  copy the file to packs/ in the config folder, and give its name",
               vs_quoted(problems, name->text));
    return false;
}

char *vs_node_folder(const VsNode *node)
{
    g_autofree char *file = node->place.line ? realpath(node->place.origin, NULL) : NULL;

    return node->place.line ? g_path_get_dirname(file ?: node->place.origin) : NULL;
}

char *vs_node_path(const VsNode *node)
{
    g_autofree char *folder = vs_node_folder(node);

    return vs_typed_path(node->text, folder);
}

GStrv vs_node_texts(const GPtrArray *nodes)
{
    GStrv texts = g_new0(char *, nodes->len + 1);

    for (guint i = 0; i < nodes->len; i++)
        texts[i] = g_strdup(((const VsNode *)nodes->pdata[i])->text);
    return texts;
}

char *vs_one_line(const VsNode *text)
{
    return text ? g_strstrip(g_strdelimit(g_strdup(text->text), "\n\t", ' ')) : NULL;
}
