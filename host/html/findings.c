/* What the trace amounts to, each with the events that show it. */
#include "host/behaviour/findings.h"

#include "host/html/markup.h"
#include "host/html/sections.h"

static void write_finding(GString *page, size_t row, const void *findings)
{
    const json_t *finding = json_array_get(findings, row);
    const json_t *evidence = json_object_get(finding, "evidence");

    g_string_append(page, "<td><b>");
    vs_html_value(page, json_object_get(finding, "text"));
    g_string_append(page, "</b>");
    for (size_t i = 0; i < json_array_size(evidence); i++) {
        g_string_append(page, "<br>");
        vs_html_event(page, json_array_get(evidence, i));
    }
    g_string_append(page, "<td><b>");
    vs_html_value(page, json_object_get(finding, "technique"));
    g_string_append(page, "</b><br>");
    vs_html_value(page, json_object_get(finding, "technique_name"));
    vs_html_source_cell(page, json_array_get(evidence, 0));
}

void vs_html_findings(GString *page, const json_t *behaviour)
{
    g_autoptr(json_t) findings = vs_behaviour_findings(behaviour);

    g_string_append(page, "<h2 id=findings>Findings</h2>\n");
    if (!json_array_size(findings))
        g_string_append(page, "<p>None. " VS_NO_FINDINGS "\n");
    vs_html_table(page,
                  &(VsHtmlTable){"findings",
                                 "<th>What, and its evidence<th>ATT&amp;CK technique<th>Source",
                                 json_array_size(findings), write_finding, findings});
}
