#include "host/oci/config.h"

#include <string.h>

/* Of one list's words together. */
#define MOST_BYTES (VS_FRAME_MAX_PAYLOAD - 1)

enum {
    NAME,
    ID = 2,
    GROUP,
    MEMBERS = GROUP,
    HOME = 5,
    FIELDS,
};

static bool read_words(const json_t *settings, const char *key, GStrv *words, GError **error)
{
    const json_t *list = json_object_get(settings, key);
    size_t bytes = 0;

    *words = g_new0(char *, json_array_size(list) + 1);
    if (list && !json_is_null(list) && !json_is_array(list))
        return vs_refuse(error, "its %s is not a list", key);
    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *word = json_string_value(json_array_get(list, i));

        if (!word || (bytes += strlen(word) + 1) > MOST_BYTES)
            return vs_refuse(error, "its %s is too long, or not all text", key);
        (*words)[i] = g_strdup(word);
    }
    return true;
}

static bool parse_id(const char *text, uint32_t *id)
{
    guint64 number;

    if (!g_ascii_string_to_unsigned(text, 10, 0, UINT32_MAX - 1, &number, NULL))
        return false;
    *id = number;
    return true;
}

/* The lines of /etc/passwd or /etc/group, each as at least FIELDS fields. */
static GPtrArray *read_table(const char *text)
{
    GPtrArray *rows = g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev);
    g_autofree char *copy = g_strdup(text);
    char *rest = copy;
    uint32_t id;

    for (char *line; (line = strsep(&rest, "\n"));) {
        g_autofree char *padded = g_strconcat(g_strstrip(line), "::::::", NULL);
        g_auto(GStrv) fields = g_strsplit(padded, ":", FIELDS + 1);

        if (*line != '#' && parse_id(fields[ID], &id))
            g_ptr_array_add(rows, g_steal_pointer(&fields));
    }
    return rows;
}

/* Sets *id if `wanted` is a number or a name that is there; the row may be NULL for a number. */
static bool look_up(const GPtrArray *rows, const char *wanted, uint32_t *id, char ***row)
{
    bool is_number = parse_id(wanted, id);

    for (guint i = 0; i < rows->len; i++) {
        char **fields = rows->pdata[i];
        uint32_t found = 0;

        parse_id(fields[ID], &found);
        if (is_number ? found == *id : g_str_equal(fields[NAME], wanted)) {
            *id = found;
            *row = fields;
            return true;
        }
    }
    return is_number;
}

static void join_groups(VsAccountPayload *account, const GPtrArray *groups, const char *name)
{
    for (guint i = 0; i < groups->len && account->group_count < VS_MOST_GROUPS; i++) {
        char **fields = groups->pdata[i];
        g_auto(GStrv) members = g_strsplit(fields[MEMBERS], ",", -1);

        if (g_strv_contains((const char *const *)members, name))
            parse_id(fields[ID], &account->groups[account->group_count++]);
    }
}

static bool set_path(char field[VS_ACCOUNT_PATH_SIZE], const char *path, const char *what,
                     GError **error)
{
    g_autofree char *whole = g_canonicalize_filename(path + strspn(path, "/"), "/");

    return g_strlcpy(field, whole, VS_ACCOUNT_PATH_SIZE) < VS_ACCOUNT_PATH_SIZE ||
           vs_refuse(error, "its %s is too long", what);
}

/* `user` is USER or USER:GROUP, each a name or a number. */
static bool read_account(VsOciConfig *config, const json_t *oci, const char *user, GError **error)
{
    g_autoptr(GPtrArray) users = read_table(vs_json_string(oci, "passwd"));
    g_autoptr(GPtrArray) groups = read_table(vs_json_string(oci, "group"));
    g_autofree char *name = g_strndup(user, strcspn(user, ":"));
    const char *group = user + strlen(name) + (user[strlen(name)] == ':');
    VsAccountPayload *account = &config->account;
    char **entry = NULL, **ignored;

    if (!look_up(users, *name ? name : "0", &account->uid, &entry) && !g_str_equal(name, "root"))
        return vs_refuse(error, "its /etc/passwd has no user \"%.80s\"\n  add --root", name);
    if (entry)
        parse_id(entry[GROUP], &account->gid);
    if (*group && !look_up(groups, group, &account->gid, &ignored))
        return vs_refuse(error, "its /etc/group has no group \"%.80s\"\n  add --root", group);
    if (entry && !*group)
        join_groups(account, groups, entry[NAME]);
    g_strlcpy(account->name,
              entry          ? entry[NAME]
              : account->uid ? ""
                             : "root",
              sizeof account->name);

    const char *home = entry && *entry[HOME] ? entry[HOME] : account->uid ? "/" : "/root";
    return set_path(account->home, g_environ_getenv(config->env, "HOME") ?: home, "home", error);
}

VsOciConfig *vs_oci_config_read(const json_t *oci, const char *user, GError **error)
{
    const json_t *settings = json_object_get(json_object_get(oci, "config"), "config");
    g_autoptr(VsOciConfig) config = g_new0(VsOciConfig, 1);

    if (!read_words(settings, "Env", &config->env, error) ||
        !read_words(settings, "Entrypoint", &config->entrypoint, error) ||
        !read_words(settings, "Cmd", &config->cmd, error))
        return NULL;
    /* ENTRYPOINT [""] is how a Dockerfile drops its base's. */
    if (*config->entrypoint && !**config->entrypoint && !config->entrypoint[1])
        g_clear_pointer(&config->entrypoint[0], g_free);
    if (!read_account(config, oci, user ?: vs_json_string(settings, "User"), error) ||
        !set_path(config->account.folder, vs_json_string(settings, "WorkingDir"), "WORKDIR", error))
        return NULL;
    return g_steal_pointer(&config);
}

void vs_oci_config_free(VsOciConfig *config)
{
    if (!config)
        return;
    g_strfreev(config->env);
    g_strfreev(config->entrypoint);
    g_strfreev(config->cmd);
    g_free(config);
}
