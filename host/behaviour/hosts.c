#include "host/behaviour/hosts.h"

#include <string.h>

#define SEPARATOR "://"
/* What ends a URL in a command line, besides a space or a control. */
#define DELIMITERS "\"'<>`|;\\(){}^"

char *vs_defang_name(const char *name)
{
    GString *safe = g_string_new(name);

    g_string_replace(safe, ".", "[.]", 0);
    g_string_replace(safe, SEPARATOR, "[" SEPARATOR "]", 0);
    return g_string_free(safe, false);
}

char *vs_refang_name(const char *name)
{
    GString *live = g_string_new(name);

    g_string_replace(live, "[.]", ".", 0);
    g_string_replace(live, "[" SEPARATOR "]", SEPARATOR, 0);
    return g_string_free(live, false);
}

static size_t url_span(const char *text, const char *also_ends)
{
    size_t size = 0;

    while ((unsigned char)text[size] > ' ' && !strchr(DELIMITERS, text[size]) &&
           !strchr(also_ends, text[size]))
        size++;
    return size;
}

/* Of the next URL at or after `from`, which lies in `text`. */
static const char *find_separator(const char *text, const char *from)
{
    while ((from = strstr(from, SEPARATOR)) && (from == text || !g_ascii_isalnum(from[-1])))
        from++;
    return from;
}

char *vs_defang_urls(const char *text)
{
    GString *safe = g_string_new(NULL);
    const char *rest = text;

    for (const char *at; (at = find_separator(text, rest));) {
        const char *host = at + strlen(SEPARATOR);
        size_t size = url_span(host, "/?#:");

        g_string_append_len(safe, rest, at - rest);
        g_string_append(safe, "[" SEPARATOR "]");
        for (size_t i = 0; i < size; i++)
            if (host[i] == '.' && host[i - 1] != '[')
                g_string_append(safe, "[.]");
            else
                g_string_append_c(safe, host[i]);
        rest = host + size;
    }
    return g_string_free(g_string_append(safe, rest), false);
}

GStrv vs_find_urls(const char *text)
{
    g_autoptr(GStrvBuilder) urls = g_strv_builder_new();
    const char *rest = text;

    for (const char *at; (at = find_separator(text, rest));) {
        const char *scheme = at;

        while (scheme > rest && g_ascii_isalnum(scheme[-1]))
            scheme--;
        /* An argument that is all URL has no shell's syntax in it. */
        bool is_whole = scheme == text && !strpbrk(at, " \t\n");
        rest = at + (is_whole ? strlen(at) : url_span(at, ""));

        g_autofree char *url = g_strndup(scheme, rest - scheme);
        g_strv_builder_add(urls, url);
    }
    return g_strv_builder_end(urls);
}

static void add_attempts(json_t *host, const json_t *entry, GHashTable *ports_seen)
{
    json_int_t port = vs_json_integer(entry, "port");
    bool host_saw = g_str_equal(vs_json_string(entry, "source"), "host");

    if (port && g_hash_table_add(ports_seen, g_strdup_printf("%p %lld", (void *)host, port)))
        json_array_append_new(json_object_get(host, "ports"), json_integer(port));
    if (host_saw)
        json_object_set_new(host, "source", json_string("host"));
}

json_t *vs_hosts_of(const json_t *network)
{
    g_autoptr(GHashTable) known = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) ports = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    json_t *hosts = json_array(), *entry;
    size_t index;

    json_array_foreach (network, index, entry) {
        g_autofree char *key = g_ascii_strdown(vs_json_string(entry, "name"), -1);
        json_t *host = g_hash_table_lookup(known, key);

        if (!host) {
            host = json_pack("{ss s[] ss}", "name", vs_json_string(entry, "name"), "ports",
                             "source", "guest");
            json_array_append_new(hosts, host);
            g_hash_table_insert(known, g_steal_pointer(&key), host);
        }
        add_attempts(host, entry, ports);
    }
    return hosts;
}
