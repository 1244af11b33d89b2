/* What the run was, how far its trace can be trusted, and what the trace adds up to. */
#include "host/behaviour/hosts.h"
#include "host/html/markup.h"
#include "host/html/sections.h"

static void write_banner(GString *page, const json_t *behaviour)
{
    const char *trace = vs_json_string(behaviour, "trace");
    json_int_t dropped = vs_json_integer(behaviour, "dropped");
    bool has_events = json_array_size(json_object_get(behaviour, "events")) > 0;
    const char *warning = NULL;

    if (!json_is_object(behaviour))
        warning = "This run has no trace.</b> Nothing is known about what the workload did.";
    else if (g_str_equal(trace, "empty") || (!has_events && !g_str_equal(trace, "cut_short")))
        warning = "The trace is empty.</b> Nothing is known about what the workload did.";
    else if (!g_str_equal(trace, "complete") || dropped)
        warning = "The trace was cut short.</b> The workload may have done more than is shown.";
    g_string_append_printf(page, "<div class='banner%s'><b>%s", warning ? " warning" : "",
                           warning
                               ?: "The trace ran to its end.</b> It is a record, not a verdict: "
                                  "a workload can wait, hide or lie.");
    if (dropped)
        g_string_append_printf(page, " Events dropped: %lld.", dropped);
    if (*vs_json_string(behaviour, "note")) {
        g_string_append(page, "<p>");
        vs_html_text(page, vs_json_string(behaviour, "note"));
    }
    g_string_append(page, "</div>\n");
}

static void write_fact(GString *page, const char *label, const json_t *value)
{
    if (!value || json_is_null(value))
        return;
    g_string_append_printf(page, "<div><dt>%s<dd>", label);
    vs_html_value(page, value);
    g_string_append(page, "</div>\n");
}

static void write_run(GString *page, const json_t *report)
{
    static const char *const fields[][2] = {{"Tier", "tier"},       {"Profile", "profile"},
                                            {"Backend", "backend"}, {"Accelerator", "accel"},
                                            {"Outcome", "outcome"}, {"Exit status", "exit_code"}};

    g_string_append(page, "<dl>");
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
        write_fact(page, fields[i][0], json_object_get(report, fields[i][1]));
    write_fact(page, "Sealed", json_object_get(json_object_get(report, "seal"), "sealed"));
    write_fact(page, "Error", json_object_get(report, "error"));
    g_string_append(page, "</dl>\n");
}

static void write_path(GString *page, size_t row, const void *entries)
{
    const json_t *entry = json_array_get(entries, row);

    g_string_append(page, "<td>");
    vs_html_quote(page, json_object_get(entry, "path") ?: json_object_get(entry, "program") ?: json_object_get(entry, "text"));
    vs_html_source_cell(page, entry);
}

static void write_command(GString *page, size_t row, const void *entries)
{
    const json_t *entry = json_array_get(entries, row);

    g_string_append(page, "<td>");
    vs_html_quote(page, json_object_get(entry, "argv"));
    g_string_append(page, "<td>");
    vs_html_value(page, json_object_get(entry, "count"));
    vs_html_source_cell(page, entry);
}

static void write_host(GString *page, size_t row, const void *hosts)
{
    const json_t *host = json_array_get(hosts, row), *ports = json_object_get(host, "ports");

    g_string_append(page, "<td>");
    vs_html_quote(page, json_object_get(host, "name"));
    g_string_append(page, json_array_size(ports) ? "<td>" : "<td><i>looked up</i>");
    for (size_t i = 0; i < json_array_size(ports); i++)
        g_string_append_printf(page, "%s%lld", i ? ", " : "",
                               json_integer_value(json_array_get(ports, i)));
    vs_html_source_cell(page, host);
}

static void write_sent(GString *page, size_t row, const void *events)
{
    const json_t *event = json_array_get(events, row);

    g_string_append(page, "<td>");
    vs_html_quote(page, json_object_get(event, "name"));
    g_string_append(page, " port ");
    vs_html_value(page, json_object_get(event, "port"));
    g_string_append(page, "<br>");
    vs_html_quote(page, json_object_get(event, "data"));
    g_string_append(page, "<td>");
    vs_html_value(page, json_object_get(event, "size"));
    vs_html_source_cell(page, event);
}

static json_t *select_sent(const json_t *events)
{
    json_t *sent = json_array(), *event;
    size_t index;

    json_array_foreach (events, index, event)
        if (g_str_equal(vs_json_string(event, "kind"), "sent"))
            json_array_append(sent, event);
    return sent;
}

static json_t *select_files(const json_t *files, const char *key, const char *prefix, bool has_it)
{
    json_t *selected = json_array(), *file;
    size_t index;

    json_array_foreach (files, index, file)
        if (!g_str_has_prefix(vs_json_string(file, key), prefix) != has_it)
            json_array_append(selected, file);
    return selected;
}

static void write_file(GString *page, size_t row, const void *entries)
{
    const json_t *entry = json_array_get(entries, row);

    g_string_append(page, "<td>");
    vs_html_quote(page, json_object_get(entry, "path") ?: json_object_get(entry, "name"));
    g_string_append_c(page, ' ');
    vs_html_value(page, json_object_get(entry, "type"));
    g_string_append(page, " <i>");
    vs_html_value(page, json_object_get(entry, "reason"));
    g_string_append(page, "</i>");
    g_string_append(page, "<td>");
    vs_html_value(page, json_object_get(entry, "size"));
    g_string_append(page, "<td>");
    vs_html_quote(page, json_object_get(entry, "sha256"));
}

typedef struct {
    const char *title;
    const json_t *entries;
    const VsHtmlTable *layout;
    bool alarming;
} List;

static void write_list(GString *page, const List *list, size_t number)
{
    VsHtmlTable table = *list->layout;

    table.rows = json_array_size(list->entries);
    table.data = list->entries;
    if (table.rows)
        g_string_append_printf(page, "<h3 id=list%zu>%s</h3>\n", number, list->title);
    vs_html_table(page, &table);
}

static void write_tile(GString *page, const List *list, size_t number)
{
    size_t count = json_array_size(list->entries);

    if (count)
        g_string_append_printf(page, "<a href=#list%zu%s><b>%zu</b>%s</a>\n", number,
                               list->alarming ? " class=warning" : "", count, list->title);
    else
        g_string_append_printf(page, "<a><i>none recorded</i>%s</a>\n", list->title);
}

void vs_html_summary(GString *page, const json_t *report)
{
    static const VsHtmlTable paths = {"paths", "<th>Path<th>Source", 0, write_path};
    static const VsHtmlTable gaps = {"paths", "<th>What<th>Source", 0, write_path};
    static const VsHtmlTable counted = {"counted", "<th>What<th>Times<th>Source", 0, write_command};
    static const VsHtmlTable reached = {"counted", "<th>Host<th>Ports<th>Source", 0, write_host};
    static const VsHtmlTable sends = {"counted", "<th>What<th>Bytes<th>Source", 0, write_sent};
    static const VsHtmlTable stored = {"stored", "<th>Name<th>Bytes<th>SHA-256", 0, write_file};
    const json_t *behaviour = json_object_get(report, "behaviour");
    const json_t *files = json_object_get(behaviour, "files");
    g_autoptr(json_t) sent = select_sent(json_object_get(behaviour, "events"));
    g_autoptr(json_t) hosts = vs_hosts_of(json_object_get(behaviour, "network"));
    g_autoptr(json_t) inputs =
        select_files(json_object_get(report, "inputs"), "name", "voidseal-", false);
    g_autoptr(json_t) dropped = select_files(json_object_get(report, "held"), "path", "/", true);
    g_autoptr(json_t) held = select_files(json_object_get(report, "held"), "path", "/", false);
    const json_t *unvetted = json_object_get(behaviour, "unvetted");
    const List traced[] = {
        {"Not run, so not vetted", json_array_size(unvetted) ? unvetted : NULL, &gaps, true},
        {"Writes outside its folders", json_object_get(behaviour, "outside"), &paths, true},
        {"Decoys touched", json_object_get(behaviour, "decoys"), &paths, true},
        {"Hosts tried", hosts, &reached, true},
        {"Sent to the sinkhole", sent, &sends, true},
        {"Dropped files", json_array_size(dropped) ? dropped : NULL, &stored},
        {"Commands run", json_object_get(behaviour, "commands"), &counted},
        {"Programs not found", json_object_get(behaviour, "missing"), &paths},
        {"Files created", json_object_get(files, "created"), &paths},
        {"Files changed", json_object_get(files, "changed"), &paths},
        {"Files deleted", json_object_get(files, "deleted"), &paths},
        {"Writes denied", json_object_get(files, "denied"), &paths}};
    const List crossed[] = {{"Inputs", inputs, &stored},
                            {"Results", json_object_get(report, "artifacts"), &stored},
                            {"Results held", held, &stored}};

    write_banner(page, behaviour);
    write_run(page, report);
    g_string_append(page, "<h2 id=summary>Summary</h2>\n<div class=tiles>\n");
    /* A list that an older report lacks must not read as empty. */
    for (size_t i = 0; i < G_N_ELEMENTS(traced); i++)
        if (traced[i].entries || !files)
            write_tile(page, &traced[i], i);
    g_string_append(page, "</div>\n<p class=absent>What the guest reports, a workload with root in "
                          "it can forge or hide. A connection that the host saw did happen, "
                          "but its name and port are the guest's words.\n");
    for (size_t i = 0; i < G_N_ELEMENTS(traced); i++)
        write_list(page, &traced[i], i);
    for (size_t i = 0; i < G_N_ELEMENTS(crossed); i++)
        write_list(page, &crossed[i], G_N_ELEMENTS(traced) + i);
}
