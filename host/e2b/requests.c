#include "host/e2b/requests.h"

#include <string.h>

#define ENVELOPE_HEAD 5
#define MOST_VALUES 20000

G_DEFINE_QUARK(voidseal_http_error, vs_http_error)

static bool open_envelope(const char **data, size_t *size, GError **error)
{
    uint32_t length = 0;

    if (*size >= ENVELOPE_HEAD)
        memcpy(&length, *data + 1, sizeof length);
    if (*size < ENVELOPE_HEAD || GUINT32_FROM_BE(length) != *size - ENVELOPE_HEAD)
        return vs_reject(error, 400, "the body must be one message in a Connect envelope");
    if (**data)
        return vs_reject(error, 501, "compressed messages are not supported");
    *data += ENVELOPE_HEAD;
    *size -= ENVELOPE_HEAD;
    return true;
}

/* Three bytes of text can make an object of some hundreds. */
static bool check_values(const char *data, size_t size, GError **error)
{
    bool in_string = false;
    size_t count = 0;

    for (size_t i = 0; i < size; i++) {
        if (data[i] == '"')
            in_string = !in_string;
        else if (in_string)
            i += data[i] == '\\';
        else
            count += data[i] == ',' || data[i] == '[' || data[i] == '{';
    }
    return count <= MOST_VALUES ||
           vs_reject(error, 413, "the body may have at most %d values", MOST_VALUES);
}

json_t *vs_e2b_body(const char *data, size_t size, bool in_envelope, GError **error)
{
    json_error_t fault;

    if ((in_envelope && !open_envelope(&data, &size, error)) || !check_values(data, size, error))
        return NULL;

    g_autoptr(json_t) body =
        size ? json_loadb(data, size, JSON_REJECT_DUPLICATES, &fault) : json_object();
    if (json_is_object(body))
        return g_steal_pointer(&body);
    vs_reject(error, 400, "the body must be a JSON object%s%s", body ? "" : ": ",
              body ? "" : fault.text);
    return NULL;
}

bool vs_e2b_route(const char *pattern, const char *path, char **name)
{
    size_t before = strcspn(pattern, "*");

    if (!pattern[before])
        return g_str_equal(pattern, path);
    if (strncmp(pattern, path, before) != 0)
        return false;

    /* A template's name may have slashes. */
    const char *after = pattern + before + 1;
    size_t size = g_str_has_prefix(pattern, "/templates/") ? strlen(path + before)
                                                           : strcspn(path + before, "/");
    if (!size || !g_str_equal(after, path + before + size))
        return false;
    *name = g_strndup(path + before, size);
    return true;
}

bool vs_e2b_is_own_host(const char *host, unsigned port)
{
    size_t size = strcspn(host, ":");
    g_autofree char *name = g_ascii_strdown(host, (gssize)size);
    g_autofree char *ending = g_strdup_printf(":%u", port);

    return (g_str_equal(name, "127.0.0.1") || g_str_equal(name, "localhost")) &&
           g_str_equal(host[size] ? host + size : ":80", ending);
}

/* Protobuf's JSON allows either alphabet, with or without padding. GLib skips what it does not
 * know. */
static GBytes *decode(const char *text)
{
    g_autoptr(GString) plain = g_string_new(text);
    size_t size = 0;

    g_strdelimit(plain->str, "-", '+');
    g_strdelimit(plain->str, "_", '/');
    while (g_ascii_isalnum(plain->str[size]) || plain->str[size] == '+' || plain->str[size] == '/')
        size++;

    size_t padding = strspn(plain->str + size, "=");
    if (size + padding != plain->len || size % 4 == 1 || (padding && padding != -size % 4))
        return NULL;
    while (plain->len % 4)
        g_string_append_c(plain, '=');

    void *bytes = size ? g_base64_decode(plain->str, &size) : NULL;
    return g_bytes_new_take(bytes, size);
}

char *vs_e2b_user(const char *authorization, GError **error)
{
    static const char scheme[] = "Basic ";

    if (!authorization)
        return NULL;

    g_autoptr(GBytes) pair = g_ascii_strncasecmp(authorization, scheme, sizeof scheme - 1) == 0
                                 ? decode(authorization + sizeof scheme - 1)
                                 : NULL;
    size_t size = 0;
    const char *data = pair ? g_bytes_get_data(pair, &size) : NULL;
    const char *colon = size ? memchr(data, ':', size) : NULL;

    if (colon && colon != data && !memchr(data, '\0', size))
        return g_strndup(data, colon - data);
    vs_reject(error, 400, "Authorization must be Basic, with a user's name");
    return NULL;
}

static json_t *member(const json_t *object, const char *key)
{
    json_t *value = json_object_get(object, key);

    return json_is_null(value) ? NULL : value;
}

bool vs_e2b_text(const json_t *object, const char *key, const char **text, GError **error)
{
    const json_t *value = member(object, key);

    *text = json_string_value(value) ?: *text;
    return !value || json_is_string(value) || vs_reject(error, 400, "%s must be a string", key);
}

bool vs_e2b_number(const json_t *object, const char *key, int64_t most, int64_t *number,
                   GError **error)
{
    const json_t *value = member(object, key);
    double given = json_number_value(value);

    if (!value)
        return true;
    if (!json_is_number(value) || given < 0 || given > (double)most ||
        given != (double)(int64_t)given)
        return vs_reject(error, 400, "%s must be a whole number from 0 to %jd", key,
                         (intmax_t)most);
    *number = (int64_t)given;
    return true;
}

json_t *vs_e2b_map(const json_t *object, const char *key, bool as_variables, GError **error)
{
    json_t *map = member(object, key), *value;
    bool ok = !map || json_is_object(map);
    const char *name;

    json_object_foreach (map, name, value)
        ok &= json_is_string(value) && (!as_variables || (*name && !strchr(name, '=')));
    if (ok)
        return map ? json_deep_copy(map) : json_object();
    vs_reject(error, 400, "%s must map %s to strings", key,
              as_variables ? "the names of variables" : "names");
    return NULL;
}

GBytes *vs_e2b_bytes(const json_t *object, const char *key, GError **error)
{
    const char *text = "";

    if (!vs_e2b_text(object, key, &text, error))
        return NULL;

    GBytes *bytes = decode(text);
    if (!bytes)
        vs_reject(error, 400, "%s must be base64", key);
    return bytes;
}

bool vs_e2b_terminal(const json_t *object, VsTerminalSize *size, GError **error)
{
    const json_t *terminal = member(object, "pty"), *given = member(terminal, "size");
    int64_t rows = 0, columns = 0;

    if (!vs_e2b_number(given, "rows", G_MAXUINT16, &rows, error) ||
        !vs_e2b_number(given, "cols", G_MAXUINT16, &columns, error))
        return false;
    *size = terminal ? (VsTerminalSize){rows ?: 24, columns ?: 80} : (VsTerminalSize){0};
    return true;
}

GStrv vs_e2b_argv(const json_t *config, GError **error)
{
    const json_t *arguments = member(config, "args");
    g_auto(GStrv) argv = g_new0(char *, json_array_size(arguments) + 2);
    bool ok = *vs_json_string(config, "cmd") && (!arguments || json_is_array(arguments));

    argv[0] = g_strdup(vs_json_string(config, "cmd"));
    for (size_t i = 0; ok && i < json_array_size(arguments); i++) {
        argv[i + 1] = g_strdup(json_string_value(json_array_get(arguments, i)));
        ok = argv[i + 1];
    }
    if (ok)
        return g_steal_pointer(&argv);
    vs_reject(error, 400, "a process needs a cmd, and its args must be strings");
    return NULL;
}

json_t *vs_e2b_filter(const char *query, GError **error)
{
    g_autoptr(GHashTable) pairs = g_uri_parse_params(query, -1, "&", G_URI_PARAMS_WWW_FORM, NULL);
    g_autoptr(json_t) filter = json_object();
    GHashTableIter each;
    void *name, *value;
    bool ok = pairs;

    if (ok)
        g_hash_table_iter_init(&each, pairs);
    while (ok && g_hash_table_iter_next(&each, &name, &value)) {
        g_autofree char *plain_name = g_uri_unescape_string(name, NULL);
        g_autofree char *plain_value = g_uri_unescape_string(value, NULL);

        ok =
            json_object_set_new(filter, plain_name ?: name, json_string(plain_value ?: value)) == 0;
    }
    if (ok)
        return g_steal_pointer(&filter);
    vs_reject(error, 400, "metadata must be NAME=VALUE pairs in UTF-8, joined by &");
    return NULL;
}
