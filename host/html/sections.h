/* The sections of a run's page. Private to host/html. */
#pragma once

#include "host/base/json.h"

void vs_html_findings(GString *page, const json_t *behaviour);
void vs_html_summary(GString *page, const json_t *report);
void vs_html_timeline(GString *page, const json_t *events);
/* What an event says, without its time, process or source. */
void vs_html_event(GString *page, const json_t *event);
void vs_html_process_tree(GString *page, const json_t *events);

/* Deeper processes are indented no further. */
#define VS_HTML_DEEPEST 16
