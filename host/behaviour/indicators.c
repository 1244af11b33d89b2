#include "host/behaviour/indicators.h"

#include <arpa/inet.h>
#include <string.h>

#include "host/base/sha256.h"
#include "host/behaviour/finding_list.h"
#include "host/behaviour/hosts.h"
#include "host/disarm/inert_text.h"

typedef struct {
    json_t *list;
    GHashTable *seen;
} Indicators;

static void add(Indicators *indicators, const char *type, const char *value, const char *context)
{
    g_autofree char *folded = g_ascii_strdown(value, -1);

    if (*value &&
        g_hash_table_add(indicators->seen,
                         g_strconcat(type, g_str_equal(type, "url") ? value : folded, NULL)))
        json_array_append_new(indicators->list,
                              json_pack("{ss so so}", "type", type, "value", vs_json_text(value),
                                        "context", vs_json_text(context)));
}

/* NULL for the guest itself. */
static const char *type_of_host(const char *name)
{
    struct in6_addr v6;
    struct in_addr v4;

    if (inet_pton(AF_INET, name, &v4) == 1)
        return v4.s_addr && ntohl(v4.s_addr) >> 24 != IN_LOOPBACKNET ? "ipv4-addr" : NULL;
    if (inet_pton(AF_INET6, name, &v6) == 1) {
        bool is_mapped_loopback = IN6_IS_ADDR_V4MAPPED(&v6) && v6.s6_addr[12] == IN_LOOPBACKNET;
        return IN6_IS_ADDR_LOOPBACK(&v6) || IN6_IS_ADDR_UNSPECIFIED(&v6) || is_mapped_loopback
                   ? NULL
                   : "ipv6-addr";
    }
    return strchr(name, '.') ? "domain-name" : NULL;
}

static void add_hosts(Indicators *indicators, const json_t *network)
{
    g_autoptr(json_t) hosts = vs_hosts_of(network);
    json_t *host, *port;
    size_t index, number;

    json_array_foreach (hosts, index, host) {
        g_autofree char *name = vs_refang_name(vs_json_string(host, "name"));
        g_autoptr(GString) context = g_string_new("looked up");
        const char *type = type_of_host(name);

        json_array_foreach (json_object_get(host, "ports"), number, port) {
            if (!number)
                g_string_assign(context, "dialled on port");
            g_string_append_printf(context, " %lld", json_integer_value(port));
        }
        if (type)
            add(indicators, type, name, context->str);
    }
}

static void add_url(Indicators *indicators, const char *url, const char *context)
{
    g_autoptr(GUri) parsed =
        g_uri_parse(url, G_URI_FLAGS_ENCODED | G_URI_FLAGS_PARSE_RELAXED, NULL);

    if (!parsed || !type_of_host(g_uri_get_host(parsed) ?: "") ||
        strchr(g_uri_get_host(parsed), '$'))
        return;

    /* STIX takes only what RFC 3986 does. */
    g_autofree char *strict = g_uri_escape_string(url, ":/?#@!$&'()*+,;=%[]", false);
    add(indicators, "url", strict, context);
}

static void add_request(Indicators *indicators, const json_t *sent)
{
    const char *protocol = vs_json_string(sent, "protocol");
    g_auto(GStrv) words = g_strsplit(vs_json_string(sent, "data"), " ", 3);
    g_autofree char *name = vs_refang_name(vs_json_string(sent, "name"));
    json_int_t port = vs_json_integer(sent, "port");

    if (!g_str_has_prefix(protocol, "http") || g_strv_length(words) < 3)
        return;

    bool is_usual = port == (g_str_equal(protocol, "https") ? 443 : 80);
    g_autofree char *suffix = is_usual ? g_strdup("") : g_strdup_printf(":%lld", port);
    g_autofree char *url = *words[1] == '/'
                               ? g_strconcat(protocol, "://", name, suffix, words[1], NULL)
                               : g_strdup(words[1]);
    g_autofree char *context = g_strdup_printf("requested with %.16s", words[0]);
    add_url(indicators, url, context);
}

static void add_command(Indicators *indicators, const json_t *argv)
{
    for (size_t i = 0; i < json_array_size(argv); i++) {
        g_auto(GStrv) urls = vs_find_urls(json_string_value(json_array_get(argv, i)) ?: "");

        for (char **url = urls; *url; url++)
            add_url(indicators, *url, "named in a command");
    }
}

static void add_file(Indicators *indicators, const json_t *file, const char *role, const char *name)
{
    const char *hash = vs_json_string(file, "sha256");
    g_autofree char *context = g_strconcat(role, name, NULL);
    g_autofree char *reply =
        g_compute_checksum_for_string(G_CHECKSUM_SHA256, VS_SINKHOLE_REPLY "\n", -1);

    /* Neither an empty file nor the sinkhole's reply says anything of the sample. */
    if (vs_json_integer(file, "size") && !g_str_equal(hash, reply) &&
        strlen(hash) == VS_SHA256_HEX_SIZE - 1)
        add(indicators, "file", hash, context);
}

json_t *vs_indicators_of(const json_t *report, const json_t *files)
{
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    const json_t *behaviour = json_object_get(report, "behaviour");
    Indicators indicators = {json_array(), seen};
    json_t *each;
    size_t index;

    add_hosts(&indicators, json_object_get(behaviour, "network"));
    json_array_foreach (json_object_get(behaviour, "events"), index, each)
        if (vs_event_is(each, "sent"))
            add_request(&indicators, each);
    json_array_foreach (json_object_get(behaviour, "commands"), index, each)
        add_command(&indicators, json_object_get(each, "argv"));
    json_array_foreach (json_object_get(report, "inputs"), index, each)
        if (!g_str_has_prefix(vs_json_string(each, "name"), VS_OWN_INPUT))
            add_file(&indicators, each, "the input ", vs_json_string(each, "name"));
    json_array_foreach (files, index, each) {
        const char *path = vs_json_string(each, "path");
        add_file(&indicators, each, *path == '/' ? "written as " : "written as /out/", path);
    }
    return indicators.list;
}

static void append_cell(GString *table, const char *text, const char *end)
{
    g_autoptr(GString) cell = g_string_new(text);
    bool needs_quotes = strpbrk(text, "\",\r\n");

    g_string_replace(cell, "\"", "\"\"", 0);
    g_string_append_printf(table, needs_quotes ? "\"%s\"%s" : "%s%s", cell->str, end);
}

char *vs_indicators_to_csv(const json_t *indicators)
{
    g_autoptr(GString) table = g_string_new("type,value,context\r\n");
    GString *inert = g_string_new(NULL);
    VsInertText *filter = vs_inert_text_new(VS_TEXT_TABLE);
    json_t *each;
    size_t index;

    json_array_foreach (indicators, index, each) {
        const char *type = vs_json_string(each, "type");

        append_cell(table, g_str_equal(type, "file") ? "sha256" : type, ",");
        append_cell(table, vs_json_string(each, "value"), ",");
        append_cell(table, vs_json_string(each, "context"), "\r\n");
    }
    vs_inert_text_add(filter, table->str, table->len, inert);
    vs_inert_text_end(filter, inert);
    return g_string_free(inert, false);
}
