#include "host/behaviour/finding_list.h"

void vs_finding_list_add(json_t *list, const VsTraceFinding *finding, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);

    if (json_object_get(list, text))
        return;

    json_t *evidence = json_array();
    for (size_t i = 0; i < G_N_ELEMENTS(finding->evidence); i++)
        if (finding->evidence[i])
            json_array_append_new(evidence, json_deep_copy(finding->evidence[i]));
    json_object_set_new_nocheck(list, text,
                                json_pack("{ss so ss ss so}", "kind", finding->kind, "text",
                                          vs_json_text(text), "technique", finding->technique.id,
                                          "technique_name", finding->technique.name, "evidence",
                                          evidence));
}
