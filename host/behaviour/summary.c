#include "host/behaviour/summary.h"

#include <stdio.h>
#include <string.h>

#include "host/behaviour/finding_list.h"
#include "host/behaviour/findings.h"
#include "host/behaviour/journal.h"

#define UNVETTED "voidseal-unvetted"

const char *const vs_behaviour_flags[] = {"exfiltration", "download", "persistence",
                                          "setuid",       "decoys",   "writes",
                                          "network",      "unvetted", NULL};

typedef struct {
    json_t *behaviour;
    GHashTable *entries;  /* of the summaries, by their list and their fields */
    GHashTable *programs; /* by process, what it runs now */
    GHashTable *found;    /* the names of programs that it ran, and of files that it made */
    size_t killed;
    bool began, ended, closed, guest_spoke;
    json_int_t dropped;
    char *gap, *home;
} Reading;

/* Adds `entry`, which it takes, to `list`; or counts one more of an equal entry there. */
static void tally(Reading *reading, json_t *list, json_t *entry, const json_t *event)
{
    json_object_set(entry, "source", json_object_get(event, "source"));

    g_autofree char *fields = json_dumps(entry, JSON_COMPACT);
    char *key = g_strdup_printf("%p %s", (void *)list, fields);
    json_t *known = g_hash_table_lookup(reading->entries, key) ?: entry;

    if (known == entry)
        json_array_append(list, entry);
    json_object_set_new(known, "count", json_integer(vs_json_integer(known, "count") + 1));
    g_hash_table_insert(reading->entries, key, known);
    json_decref(entry);
}

static json_t *pick(const json_t *event, const char *key)
{
    return json_pack("{sO?}", key, json_object_get(event, key));
}

static void summarise(Reading *reading, const json_t *event)
{
    static const char *const file_kinds[][2] = {
        {"create", "created"}, {"change", "changed"}, {"delete", "deleted"}};
    const char *kind = vs_json_string(event, "kind");
    const json_t *behaviour = reading->behaviour, *files = json_object_get(behaviour, "files");

    for (size_t i = 0; i < G_N_ELEMENTS(file_kinds); i++) {
        const char *path = vs_json_string(event, "path");
        bool denied = json_object_get(event, "denied");

        if (!g_str_equal(kind, file_kinds[i][0]))
            continue;
        tally(reading, json_object_get(files, denied ? "denied" : file_kinds[i][1]),
              pick(event, "path"), event);
        if (vs_path_is_outside(path, strlen(path)))
            tally(reading, json_object_get(behaviour, "outside"), pick(event, "path"), event);
    }
    if (g_str_equal(kind, "exec")) {
        tally(reading, json_object_get(behaviour, "programs"), pick(event, "path"), event);
        tally(reading, json_object_get(behaviour, "commands"), pick(event, "argv"), event);
    }
    if (g_str_equal(kind, "decoy"))
        tally(reading, json_object_get(behaviour, "decoys"), pick(event, "path"), event);
    if (g_str_equal(kind, "lookup") || g_str_equal(kind, "connect"))
        tally(reading, json_object_get(behaviour, "network"),
              json_pack("{sO? sO?}", "name", json_object_get(event, "name"), "port",
                        json_object_get(event, "port")),
              event);
}

static const char *argument(const json_t *exec, size_t index)
{
    return json_string_value(json_array_get(json_object_get(exec, "argv"), index)) ?: "";
}

/* Only the first command can be the profile's, so no workload can claim to be. */
static bool starts_a_shipped_profile(const json_t *exec)
{
    for (size_t i = 0; i < json_array_size(json_object_get(exec, "argv")); i++)
        if (g_str_has_prefix(argument(exec, i), "/in/" VS_OWN_INPUT))
            return true;
    return false;
}

static bool is_the_images_npm(const char *path)
{
    return (g_str_has_prefix(path, "/usr/") || g_str_has_prefix(path, "/opt/")) &&
           !strstr(path, "..") && g_regex_match_simple("/(np[mx]|np[mx]-cli\\.js)$", path, 0, 0);
}

/* Marks, and returns, whether it is none of the workload's own doing. */
static bool excuse(Reading *reading, json_t *event)
{
    void *pid = GSIZE_TO_POINTER(vs_json_integer(event, "pid"));
    const json_t *exec = g_hash_table_lookup(reading->programs, pid);

    if (vs_event_is(event, "start"))
        g_hash_table_remove(reading->programs, pid);
    if (vs_event_is(event, "exec"))
        g_hash_table_insert(reading->programs, pid, event);
    if (vs_event_is(event, "exec") && !reading->guest_spoke && starts_a_shipped_profile(event))
        return json_object_set_new(event, "own", json_true()) == 0;

    /* By its path too, since any program can take that name. */
    if (g_str_equal(argument(event, 0), UNVETTED) &&
        g_str_equal(vs_json_string(event, "path"), "/usr/bin/true"))
        return json_object_set_new(event, "own", json_true()) == 0;

    bool is_node = g_str_has_suffix(vs_json_string(exec, "path"), "/node");
    return vs_event_is(event, "decoy") &&
           g_str_has_suffix(vs_json_string(event, "path"), "/.npmrc") &&
           is_the_images_npm(is_node ? argument(exec, 1) : vs_json_string(exec, "path")) &&
           json_object_set_new(event, "routine", json_true()) == 0;
}

static void note_found(Reading *reading, const json_t *event)
{
    bool runs = vs_event_is(event, "exec");

    if (runs)
        g_hash_table_add(reading->found, g_path_get_basename(argument(event, 0)));
    if (runs || vs_event_is(event, "create"))
        g_hash_table_add(reading->found, g_path_get_basename(vs_json_string(event, "path")));
}

/* A search may succeed further along PATH, and cp looks for a file before it makes one. */
static void list_missing(Reading *reading)
{
    /* Python looks for the second beside itself. */
    static const char *const no_programs[] = {VS_SINKHOLE_REPLY, "pyvenv.cfg", NULL};
    json_t *event;
    size_t index;

    json_array_foreach (json_object_get(reading->behaviour, "events"), index, event) {
        const char *program = vs_json_string(event, "program");

        if (vs_event_is(event, "missing") && !g_hash_table_contains(reading->found, program) &&
            !g_strv_contains(no_programs, program))
            tally(reading, json_object_get(reading->behaviour, "missing"), pick(event, "program"),
                  event);
    }
}

static void take_line(Reading *reading, json_t *line)
{
    const char *mark = vs_json_string(line, "mark");

    reading->began |= g_str_equal(mark, "begin");
    reading->ended |= g_str_equal(mark, "end");
    reading->closed |= g_str_equal(mark, "closed");
    reading->dropped += vs_json_integer(line, "dropped");
    if (g_str_equal(mark, "gap") && !reading->gap)
        reading->gap = g_strdup(vs_json_string(line, "why"));
    if (g_str_equal(mark, "begin") && !reading->home)
        reading->home = g_strdup(vs_json_string(line, "home"));
    if (!json_object_get(line, "kind"))
        return;
    json_array_append(json_object_get(reading->behaviour, "events"), line);
    /* How vet names what it could not run. A workload that imitates it only adds to the list. */
    if (g_str_equal(argument(line, 0), UNVETTED))
        tally(reading, json_object_get(reading->behaviour, "unvetted"),
              json_pack("{ss}", "text", argument(line, 1)), line);
    if (!excuse(reading, line))
        summarise(reading, line);
    note_found(reading, line);
    reading->guest_spoke |= vs_event_is(line, "exec");
    reading->killed += vs_event_is(line, "killed");
}

static json_t *list_flags(const json_t *behaviour, bool is_complete)
{
    json_t *flags = json_array(), *finding;
    const char *last = "";
    size_t index;

    json_array_foreach (json_object_get(behaviour, "findings"), index, finding)
        if (!g_str_equal(vs_json_string(finding, "kind"), last))
            json_array_append_new(flags, json_string(last = vs_json_string(finding, "kind")));
    if (json_array_size(json_object_get(behaviour, "outside")))
        json_array_append_new(flags, json_string("writes"));
    if (json_array_size(json_object_get(behaviour, "network")))
        json_array_append_new(flags, json_string("network"));
    if (json_array_size(json_object_get(behaviour, "unvetted")))
        json_array_append_new(flags, json_string("unvetted"));
    if (!is_complete)
        json_array_append_new(flags, json_string("incomplete"));
    return flags;
}

static void conclude(const Reading *reading)
{
    const char *trace = "cut_short", *note;
    g_autofree char *killed = g_strdup_printf(
        "The run ended while %zu %s still at work, so what %s would have done is unknown.",
        reading->killed, reading->killed == 1 ? "process was" : "processes were",
        reading->killed == 1 ? "it" : "they");

    if (!reading->began || !reading->guest_spoke) {
        trace = "empty";
        note = "The guest reported no command, so what the workload did is unknown.";
    } else if (!reading->closed) {
        note = "The run has not ended, or its record broke off, so later events are missing.";
    } else if (!reading->ended) {
        note = "The guest ended before its trace did, so the last events may be missing.";
    } else if (reading->gap) {
        note = reading->gap;
    } else if (reading->dropped) {
        note = "Some events are missing: there were more than are kept, or they were disguised.";
    } else if (reading->killed) {
        note = killed;
    } else {
        trace = "complete";
        note = "The trace is unbroken. It does not show that the workload is safe: a determined "
               "one can hide from it.";
    }
    json_object_update_new(reading->behaviour, json_pack("{ss ss sI}", "trace", trace, "note", note,
                                                         "dropped", reading->dropped));
    json_object_set_new(
        reading->behaviour, "findings",
        vs_findings_of(json_object_get(reading->behaviour, "events"), reading->home));
    json_object_set_new(reading->behaviour, "flags",
                        list_flags(reading->behaviour, g_str_equal(trace, "complete")));
}

json_t *vs_behaviour_describe(const char *run_folder)
{
    g_autofree char *path = g_build_filename(run_folder, VS_JOURNAL_FILE, NULL), *text = NULL;
    FILE *file = fopen(path, "re");
    size_t room = 0;

    if (!file)
        return NULL;

    Reading reading = {
        json_pack("{sn sn sn sn sn s[] s[] s[] s[] s[] s{s[] s[] s[] s[]} s[] s[] s[]}", "findings",
                  "flags", "trace", "note", "dropped", "unvetted", "outside", "programs", "missing",
                  "commands", "files", "created", "changed", "deleted", "denied", "decoys",
                  "network", "events"),
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL), g_hash_table_new(NULL, NULL),
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    while (getline(&text, &room, file) > 0) {
        g_autoptr(json_t) line = json_loads(text, 0, NULL);

        if (!line || vs_json_integer(line, "format") > VS_JOURNAL_FORMAT)
            break;
        take_line(&reading, line);
    }
    fclose(file);
    list_missing(&reading);
    conclude(&reading);
    g_hash_table_unref(reading.programs);
    g_hash_table_unref(reading.found);
    g_hash_table_unref(reading.entries);
    g_free(reading.gap);
    g_free(reading.home);
    return reading.behaviour;
}

char *vs_behaviour_matches(const json_t *behaviour, char *const *wanted)
{
    const json_t *flags = json_object_get(behaviour, "flags");
    GString *found = g_string_new(behaviour ? "" : "incomplete");

    for (size_t i = 0; i < json_array_size(flags); i++) {
        const char *flag = json_string_value(json_array_get(flags, i));

        if (g_strv_contains((const char *const *)wanted, flag))
            g_string_append_printf(found, "%s%s", found->len ? ", " : "", flag);
    }
    return g_string_free(found, !found->len);
}
