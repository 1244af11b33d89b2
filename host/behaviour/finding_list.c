#include "host/behaviour/finding_list.h"

#define MOST_OF_A_TECHNIQUE 50

void vs_finding_list_add(json_t *list, const VsTraceFinding *finding, const char *format, ...)
{
    va_list arguments;
    json_t *other;
    size_t index, alike = 0;

    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);

    json_array_foreach (list, index, other) {
        alike += g_str_equal(vs_json_string(other, "technique"), finding->technique.id);
        if (alike == MOST_OF_A_TECHNIQUE || g_str_equal(vs_json_string(other, "text"), text))
            return;
    }

    json_t *evidence = json_array();
    for (size_t i = 0; i < G_N_ELEMENTS(finding->evidence); i++)
        if (finding->evidence[i])
            json_array_append_new(evidence, json_deep_copy(finding->evidence[i]));
    json_array_append_new(list, json_pack("{ss so ss ss so}", "kind", finding->kind, "text",
                                          vs_json_text(text), "technique", finding->technique.id,
                                          "technique_name", finding->technique.name, "evidence",
                                          evidence));
}
