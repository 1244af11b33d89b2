/* When things happened: a chart with a lane for each sort of event, and then every event. */
#include "host/html/markup.h"
#include "host/html/sections.h"

#define SLOTS 200
#define SLOT_WIDTH 4
#define LABEL_WIDTH 90
#define LANE_HEIGHT 22

typedef enum {
    PROCESSES,
    FILES,
    DECOYS,
    NETWORK,
    LANES,
} Lane;

static const char *const lane_names[LANES] = {"processes", "files", "decoys", "network"};

typedef struct {
    const char *name, *words;
    Lane lane;
} Kind;

static const Kind *kind_of(const json_t *event)
{
    static const Kind kinds[] = {{"start", "started", PROCESSES},
                                 {"exec", "ran", PROCESSES},
                                 {"exit", "exited", PROCESSES},
                                 {"end", "trace ended", PROCESSES},
                                 {"missing", "looked in vain for", PROCESSES},
                                 {"killed", "was still at work", PROCESSES},
                                 {"no_folder", "found no folder for", FILES},
                                 {"leak", "sent a decoy", DECOYS},
                                 {"create", "created", FILES},
                                 {"change", "changed", FILES},
                                 {"delete", "deleted", FILES},
                                 {"decoy", "touched a decoy", DECOYS},
                                 {"lookup", "looked up", NETWORK},
                                 {"connect", "tried to reach", NETWORK},
                                 {"sent", "sent to the sinkhole", NETWORK}};

    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
        if (g_str_equal(kinds[i].name, vs_json_string(event, "kind")))
            return &kinds[i];
    return NULL;
}

static double seconds_of(const json_t *event)
{
    return CLAMP(json_number_value(json_object_get(event, "ms")) / 1e3, 0, 1e9);
}

static void write_chart(GString *page, const json_t *events)
{
    bool busy[LANES][SLOTS] = {{false}};
    double span = 0.001;
    json_t *event;
    size_t index;

    json_array_foreach (events, index, event)
        span = MAX(span, seconds_of(event));
    json_array_foreach (events, index, event) {
        const Kind *kind = kind_of(event);
        if (kind)
            busy[kind->lane][(int)(seconds_of(event) / span * (SLOTS - 1))] = true;
    }

    int width = LABEL_WIDTH + SLOTS * SLOT_WIDTH, axis = LANES * LANE_HEIGHT + 12;
    g_string_append_printf(page, "<svg viewBox='0 0 %d %d' role=img aria-label='Events over time'>",
                           width, axis + 4);
    for (int lane = 0; lane < LANES; lane++) {
        int top = lane * LANE_HEIGHT;

        g_string_append_printf(page,
                               "<text y='%d'>%s</text><g class=%s>"
                               "<rect class='lane' x='%d' y='%d' width='%d' height='16'/>",
                               top + 12, lane_names[lane], lane_names[lane], LABEL_WIDTH, top,
                               SLOTS * SLOT_WIDTH);
        for (int slot = 0; slot < SLOTS; slot++)
            if (busy[lane][slot])
                g_string_append_printf(page, "<rect x='%d' y='%d' width='3' height='16'/>",
                                       LABEL_WIDTH + slot * SLOT_WIDTH, top);
        g_string_append(page, "</g>\n");
    }
    g_string_append_printf(page,
                           "<text x='%d' y='%d'>0 s</text>"
                           "<text x='%d' y='%d' text-anchor='end'>%.3f s</text></svg>\n",
                           LABEL_WIDTH, axis, width, axis, span);
}

static void write_deed(GString *page, const json_t *event)
{
    const Kind *kind = kind_of(event);

    if (kind && kind->lane == FILES && json_is_true(json_object_get(event, "denied")))
        g_string_append_printf(page, "was denied: %s", kind->name);
    else if (json_is_true(json_object_get(event, "own")))
        g_string_append(page, "the profile began");
    else if (kind)
        g_string_append(page, kind->words);
    else
        vs_html_quote(page, json_object_get(event, "kind"));
}

static void write_details(GString *page, const json_t *event)
{
    static const char *const details[][2] = {
        {"path", ""},           {"program", ""},      {"argv", " "},
        {"name", " "},          {"text", ""},         {"port", " port "},
        {"protocol", " over "}, {"encoding", " as "}, {"output", " writing to "},
        {"size", " size "},     {"data", "<br>"},     {"status", " status "},
        {"parent", " parent "}};
    static const char *const remarks[][2] = {{"shortened", "shortened"},
                                             {"setuid", "setuid or setgid"},
                                             {"routine", "as npm always does"}};

    for (size_t i = 0; i < G_N_ELEMENTS(details); i++) {
        const json_t *value = json_object_get(event, details[i][0]);
        if (!value || json_is_null(value))
            continue;
        g_string_append(page, details[i][1]);
        (json_is_integer(value) ? vs_html_value : vs_html_quote)(page, value);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(remarks); i++)
        if (json_is_true(json_object_get(event, remarks[i][0])))
            g_string_append_printf(page, " <i>%s</i>", remarks[i][1]);
}

void vs_html_event(GString *page, const json_t *event)
{
    g_string_append_printf(page, "<i>%.3f s</i> ", seconds_of(event));
    if (vs_json_integer(event, "pid"))
        g_string_append_printf(page, "<i>process %lld</i> ", vs_json_integer(event, "pid"));
    write_deed(page, event);
    g_string_append_c(page, ' ');
    write_details(page, event);
}

static void write_event(GString *page, size_t row, const void *events)
{
    const json_t *event = json_array_get(events, row);
    const Kind *kind = kind_of(event);

    g_string_append_printf(page, "<td>%.3f<td class=%s>", seconds_of(event),
                           kind ? lane_names[kind->lane] : "other");
    write_deed(page, event);
    g_string_append(page, "<td>");
    vs_html_value(page, json_object_get(event, "pid"));
    g_string_append(page, "<td>");
    write_details(page, event);
    vs_html_source_cell(page, event);
}

void vs_html_timeline(GString *page, const json_t *events)
{
    g_string_append(page, "<h2 id=timeline>Timeline</h2>\n");
    if (!json_array_size(events)) {
        g_string_append(page, "<p class=absent>No event was recorded.\n");
        return;
    }
    write_chart(page, events);
    vs_html_table(page,
                  &(VsHtmlTable){"events", "<th>Seconds<th>Event<th>Process<th>Detail<th>Source",
                                 json_array_size(events), write_event, events});
}
