/* Finds a download that was then run: from a file, through a pipe, or as a shell's command. */
#include <string.h>

#include "host/behaviour/finding_list.h"

/* Of the programs that a parent started last. No pipeline is longer. */
#define LONGEST_PIPELINE 16
/* One connection can be the evidence of thousands of findings, and each has a copy. */
#define LONGEST_EVIDENCE 1024

typedef struct Process {
    const json_t *exec;           /* its last */
    const json_t *connection;     /* its first */
    size_t born, connected, gone; /* places among the events */
    struct Process *older, *last_child;
    const json_t *source; /* the connection that its input came from */
} Process;

typedef struct {
    json_t *list;
    const json_t *events;
    Process **actors;     /* for each event; or NULL */
    GPtrArray *processes; /* owns them */
    GHashTable
        *downloaded;      /* a path, and also its last part, to the connection that it came from */
    GHashTable *reported; /* of processes */
    bool answered;        /* the host saw a connection reach the sinkhole */
} Search;

static const char *const fetchers[] = {"curl",       "wget",  "busybox", "nc",
                                       "nc.openbsd", "socat", NULL};
static const char *const interpreters[] = {"sh",      "bash", "dash", "ash",  "zsh", "python",
                                           "python3", "perl", "ruby", "node", "php", NULL};
static const char *const copiers[] = {"cp",     "mv", "install", "ln",      "tar", "unzip", "gzip",
                                      "gunzip", "xz", "unxz",    "bunzip2", "tee", "dd",    NULL};

static const char *last_part(const char *path)
{
    const char *slash = strrchr(path, '/');

    return slash ? slash + 1 : path;
}

static const char *argument(const json_t *exec, size_t index)
{
    return json_string_value(json_array_get(json_object_get(exec, "argv"), index));
}

static bool is_one_of(const json_t *exec, const char *const *programs)
{
    return g_strv_contains(programs, last_part(argument(exec, 0) ?: "")) ||
           g_strv_contains(programs, last_part(vs_json_string(exec, "path")));
}

static Process *add_process(Search *search, Process *parent, size_t place)
{
    Process *process = g_new(Process, 1);

    *process = (Process){.born = place, .gone = G_MAXSIZE};
    g_ptr_array_add(search->processes, process);
    if (parent) {
        process->older = parent->last_child;
        parent->last_child = process;
    }
    return process;
}

static void *key_of(const json_t *event, const char *field)
{
    return GSIZE_TO_POINTER(vs_json_integer(event, field));
}

/* A shell at a pipeline's end may start before the download does, so this comes first. */
static void follow_processes(Search *search)
{
    g_autoptr(GHashTable) by_pid = g_hash_table_new(NULL, NULL);
    json_t *event;
    size_t place;

    json_array_foreach (search->events, place, event) {
        Process *process = g_hash_table_lookup(by_pid, key_of(event, "pid"));
        bool connects = vs_event_is(event, "connect");

        search->answered |= connects && g_str_equal(vs_json_string(event, "source"), "host");
        if (!key_of(event, "pid"))
            continue;
        if (!process || vs_event_is(event, "start")) {
            process =
                add_process(search, g_hash_table_lookup(by_pid, key_of(event, "parent")), place);
            g_hash_table_insert(by_pid, key_of(event, "pid"), process);
        }
        search->actors[place] = process;
        if (vs_event_is(event, "exec"))
            process->exec = event;
        if (vs_event_is(event, "exit"))
            process->gone = place;
        if (connects && !process->connection) {
            process->connection = event;
            process->connected = place;
        }
    }
}

static bool fetches(const Process *process)
{
    return process->connection && is_one_of(process->exec, fetchers);
}

/* The connection of a fetcher that its parent started before it, and that was still at work. */
static const json_t *find_feeder(const Process *process)
{
    const Process *other = process->older;

    for (int i = 0; other && i < LONGEST_PIPELINE; i++, other = other->older)
        if (fetches(other) && other->gone > process->born)
            return other->connection;
    return NULL;
}

/* The script that an interpreter is given: "" for its stdin, and NULL if it is in the command. */
static const char *script_of(const json_t *exec)
{
    const char *word;

    for (size_t i = 1; (word = argument(exec, i)); i++) {
        if (g_str_equal(word, "-") || g_str_equal(word, "-s") || g_str_equal(word, "/dev/stdin") ||
            g_str_has_prefix(word, "/dev/fd/"))
            return "";
        if (*word != '-')
            return word;
        if (word[1] != '-' && strpbrk(word, "cm"))
            return NULL;
    }
    return "";
}

/* The trace does not have a process's folder, so a relative path counts by its last part. */
static const json_t *origin_of(const Search *search, const char *path)
{
    return g_hash_table_lookup(search->downloaded, *path == '/' ? path : last_part(path));
}

static void mark(Search *search, const char *path, const json_t *connection)
{
    if (!*last_part(path) || !connection)
        return;
    g_hash_table_insert(search->downloaded, (char *)path, (json_t *)connection);
    g_hash_table_insert(search->downloaded, (char *)last_part(path), (json_t *)connection);
}

static void report(Search *search, const json_t *connection, size_t place, const char *how,
                   const char *what)
{
    bool is_short =
        strlen(vs_json_string(connection, "name")) + strlen(vs_json_string(connection, "output")) <=
        LONGEST_EVIDENCE;
    const VsTraceFinding finding = {
        "download",
        {"T1105", "Ingress Tool Transfer"},
        {is_short ? connection : NULL, json_array_get(search->events, place)}};

    g_hash_table_add(search->reported, search->actors[place]);
    vs_finding_list_add(search->list, &finding, "it ran a download from %.800s:%lld%s%s",
                        vs_json_string(connection, "name"), vs_json_integer(connection, "port"),
                        how, what);
}

static void judge_command(Search *search, const json_t *exec, size_t place)
{
    Process *process = search->actors[place];
    const char *path = vs_json_string(exec, "path"), *word;
    const char *script = is_one_of(exec, interpreters) ? script_of(exec) : NULL;
    const json_t *connection;

    if ((connection = origin_of(search, path)))
        report(search, connection, place, ": ", path);
    else if (script && *script && (connection = origin_of(search, script)) &&
             !g_hash_table_contains(search->reported, process))
        report(search, connection, place, ": ", script);
    else if (script && !*script && (connection = find_feeder(process)))
        report(search, connection, place, ", piped into ", last_part(argument(exec, 0) ?: path));
    if (!is_one_of(exec, copiers))
        return;
    process->source = find_feeder(process);
    for (size_t i = 1; !process->source && (word = argument(exec, i)); i++)
        process->source = origin_of(search, word);
}

/* Any other program may have dialled for another reason, so it must have been answered first. */
static const json_t *source_of_writing(const Search *search, const Process *process, size_t place)
{
    bool was_answered = search->answered && process->connection && process->connected < place;

    return fetches(process) || was_answered ? process->connection : process->source;
}

static void judge_events(Search *search)
{
    const json_t *last_connection = NULL;
    json_t *event;
    size_t place;

    json_array_foreach (search->events, place, event) {
        const Process *process = search->actors[place];
        bool writes = vs_event_is(event, "create") || vs_event_is(event, "change");

        if (!process)
            continue;
        if (vs_event_is(event, "exec"))
            judge_command(search, event, place);
        if (writes && !json_object_get(event, "denied"))
            mark(search, vs_json_string(event, "path"), source_of_writing(search, process, place));
        if (vs_event_is(event, "connect"))
            last_connection = event;
        if (vs_event_is(event, "connect") && fetches(process))
            mark(search, vs_json_string(event, "output"), event);
        if (vs_event_is(event, "missing") && last_connection &&
            !g_hash_table_size(search->reported) &&
            g_str_equal(vs_json_string(event, "program"), VS_SINKHOLE_REPLY))
            report(search, last_connection, place, ", as a shell's command", "");
    }
}

void vs_find_downloads(json_t *list, const json_t *events)
{
    g_autofree Process **actors = g_new0(Process *, json_array_size(events) + 1);
    g_autoptr(GPtrArray) processes = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) downloaded = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) reported = g_hash_table_new(NULL, NULL);
    Search search = {list, events, actors, processes, downloaded, reported};

    follow_processes(&search);
    judge_events(&search);
}
