/* A report's "behaviour" in a few lines for people. */
#include "host/behaviour/findings.h"
#include "host/behaviour/hosts.h"
#include "host/behaviour/summary.h"

/* The `key` of each entry, each once, with its ports if it has any. */
static void add_list(GStrvBuilder *lines, const char *label, const json_t *entries, const char *key,
                     size_t most)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GString) line = g_string_new(label);

    for (size_t i = 0; i < json_array_size(entries); i++) {
        const json_t *entry = json_array_get(entries, i), *ports = json_object_get(entry, "ports");
        const char *name = vs_json_string(entry, key);

        if (!g_hash_table_add(seen, (char *)name) || g_hash_table_size(seen) > most)
            continue;
        g_string_append_printf(line, "%s %.200s", g_hash_table_size(seen) > 1 ? "," : "", name);
        for (size_t n = 0; n < MIN(json_array_size(ports), most); n++)
            g_string_append_printf(line, "%c%lld", n ? '/' : ':',
                                   json_integer_value(json_array_get(ports, n)));
        if (json_array_size(ports) > most)
            g_string_append(line, "/...");
    }
    if (g_hash_table_size(seen) > most)
        g_string_append_printf(line, " and %zu more", g_hash_table_size(seen) - most);
    if (g_hash_table_size(seen))
        g_strv_builder_add(lines, line->str);
}

/* No technique can crowd out another. */
static void add_findings(GStrvBuilder *lines, const json_t *behaviour, size_t most)
{
    g_autoptr(json_t) findings = vs_behaviour_findings(behaviour), counts = json_object();
    const char *technique;
    json_t *each;
    size_t index;

    json_array_foreach (findings, index, each) {
        technique = vs_json_string(each, "technique");

        json_int_t count = vs_json_integer(counts, technique) + 1;
        g_autofree char *line =
            g_strdup_printf("finding: %.400s [%s %s]", vs_json_string(each, "text"), technique,
                            vs_json_string(each, "technique_name"));
        json_object_set_new(counts, technique, json_integer(count));
        if ((size_t)count <= most)
            g_strv_builder_add(lines, line);
    }
    json_object_foreach (counts, technique, each) {
        json_int_t rest = json_integer_value(each) - (json_int_t)most;
        g_autofree char *line = g_strdup_printf(
            "findings: %lld more of %s, in the JSON and on the page", rest, technique);

        if (rest > 0)
            g_strv_builder_add(lines, line);
    }
    if (!json_array_size(findings) && !g_str_equal(vs_json_string(behaviour, "trace"), "empty"))
        g_strv_builder_add(lines, "no findings. " VS_NO_FINDINGS);
}

GStrv vs_behaviour_lines(const json_t *behaviour, size_t most_names)
{
    const json_t *files = json_object_get(behaviour, "files");
    g_autoptr(GStrvBuilder) lines = g_strv_builder_new();
    g_autofree char *counts = g_strdup_printf(
        "by the guest's account: commands %zu; files created %zu, changed %zu, deleted %zu",
        json_array_size(json_object_get(behaviour, "commands")),
        json_array_size(json_object_get(files, "created")),
        json_array_size(json_object_get(files, "changed")),
        json_array_size(json_object_get(files, "deleted")));
    const char *trace = vs_json_string(behaviour, "trace");
    g_autofree char *warning =
        g_strdup_printf("the trace is %s. %s", g_str_equal(trace, "empty") ? trace : "cut short",
                        vs_json_string(behaviour, "note"));
    g_autoptr(json_t) hosts = vs_hosts_of(json_object_get(behaviour, "network"));

    add_list(lines, "not run, so not vetted:", json_object_get(behaviour, "unvetted"), "text",
             most_names);
    add_findings(lines, behaviour, most_names);
    if (!g_str_equal(trace, "complete"))
        g_strv_builder_add(lines, warning);
    add_list(lines, "it wrote, or tried to, outside /work and /out:",
             json_object_get(behaviour, "outside"), "path", most_names);
    add_list(lines, "it tried to reach:", hosts, "name", most_names);
    add_list(lines, "it was not allowed to write:", json_object_get(files, "denied"), "path",
             most_names);
    add_list(lines, "it looked in vain for:", json_object_get(behaviour, "missing"), "program",
             2 * most_names);
    add_list(lines, "it ran:", json_object_get(behaviour, "programs"), "path", 2 * most_names);
    if (!g_str_equal(trace, "empty"))
        g_strv_builder_add(lines, counts);
    return g_strv_builder_end(lines);
}
