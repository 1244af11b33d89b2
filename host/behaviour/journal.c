/* One JSON object on each line: an event as the report shows it, or a "mark" about the trace. */
#include "host/behaviour/journal.h"

#include <fcntl.h>
#include <string.h>

#include "guest/wire/io.h"
#include "host/behaviour/hosts.h"

struct VsJournal {
    GMutex lock;
    int fd;
    int64_t began;
    VsEventBudget budgets[VS_SOURCE_COUNT];
    bool unwritable; /* a line was lost, so the last one must not vouch for the rest */
};

static const char *const kind_names[VS_EVENT_KIND_COUNT] = {
    [VS_EVENT_BEGIN] = "begin",     [VS_EVENT_START] = "start",
    [VS_EVENT_EXEC] = "exec",       [VS_EVENT_EXIT] = "exit",
    [VS_EVENT_CREATE] = "create",   [VS_EVENT_CHANGE] = "change",
    [VS_EVENT_DELETE] = "delete",   [VS_EVENT_DECOY] = "decoy",
    [VS_EVENT_LOOKUP] = "lookup",   [VS_EVENT_CONNECT] = "connect",
    [VS_EVENT_SENT] = "sent",       [VS_EVENT_END] = "end",
    [VS_EVENT_MISSING] = "missing", [VS_EVENT_NO_FOLDER] = "no_folder",
    [VS_EVENT_KILLED] = "killed",   [VS_EVENT_LEAK] = "leak",
};

/* Takes `line`. */
static void append(VsJournal *journal, json_t *line)
{
    g_autofree char *text = json_dumps(line, JSON_COMPACT);
    g_autofree char *whole = g_strconcat(text, "\n", NULL);

    json_decref(line);
    if (!journal->unwritable)
        journal->unwritable = !text || !vs_write_all(journal->fd, whole, strlen(whole));
}

VsJournal *vs_journal_new(const char *run_folder, GError **error)
{
    g_autofree char *path = g_build_filename(run_folder, VS_JOURNAL_FILE, NULL);
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

    if (fd < 0) {
        vs_fail_errno(error, "cannot create %s", path);
        return NULL;
    }
    VsJournal *journal = g_new0(VsJournal, 1);
    g_mutex_init(&journal->lock);
    journal->fd = fd;
    vs_journal_begin(journal);
    append(journal, json_pack("{si}", "format", VS_JOURNAL_FORMAT));
    return journal;
}

void vs_journal_begin(VsJournal *journal)
{
    journal->began = vs_now_ms();
}

/* Takes the text up to the next NUL from `rest`. */
static char *take_word(VsEvent *rest)
{
    size_t length = strnlen(rest->text, rest->size);
    char *word = g_strndup(rest->text, length);
    size_t used = MIN(length + 1, rest->size);

    rest->text += used;
    rest->size -= used;
    return word;
}

static json_t *take_text(VsEvent *rest)
{
    g_autofree char *word = take_word(rest);

    return vs_json_text(word);
}

static json_t *take_defanged(VsEvent *rest)
{
    g_autofree char *name = take_word(rest), *safe = vs_defang_name(name);

    return vs_json_text(safe);
}

static json_t *take_arguments(VsEvent *rest)
{
    json_t *argv = json_array();

    /* Thousands of empty words would cost far more here than they did in the budget. */
    while (rest->size && json_array_size(argv) < 256)
        json_array_append_new(argv, take_text(rest));
    return argv;
}

static json_t *take_bytes(VsEvent *rest)
{
    g_autoptr(GString) text = g_string_new(NULL);

    for (; rest->size; rest->size--, rest->text++)
        if (*rest->text)
            g_string_append_c(text, *rest->text);
        else
            g_string_append(text, "\\x00");
    return vs_json_text(text->str);
}

static void set_number(json_t *line, const char *key, json_int_t value)
{
    json_object_set_new(line, key, json_integer(value));
}

static void add_peer(json_t *line, VsEvent *rest)
{
    json_object_set_new(line, "name", take_defanged(rest));
    if (rest->head.kind != VS_EVENT_LOOKUP)
        set_number(line, "port", rest->head.port);
}

static void add_details(json_t *line, VsEvent *rest)
{
    switch (rest->head.kind) {
    case VS_EVENT_START:
        set_number(line, "parent", rest->head.number);
        break;
    case VS_EVENT_EXEC:
        set_number(line, "parent", rest->head.number);
        json_object_set_new(line, "path", take_text(rest));
        json_object_set_new(line, "argv", take_arguments(rest));
        break;
    case VS_EVENT_EXIT:
        set_number(line, "status", rest->head.number);
        break;
    case VS_EVENT_LOOKUP:
        add_peer(line, rest);
        break;
    case VS_EVENT_CONNECT:
        add_peer(line, rest);
        if (rest->size)
            json_object_set_new(line, "output", take_text(rest));
        break;
    case VS_EVENT_SENT:
        add_peer(line, rest);
        json_object_set_new(line, "protocol", take_text(rest));
        set_number(line, "size", rest->head.number);
        json_object_set_new(line, "data", take_bytes(rest));
        break;
    case VS_EVENT_LEAK:
        add_peer(line, rest);
        json_object_set_new(line, "path", take_text(rest));
        json_object_set_new(line, "encoding", take_text(rest));
        break;
    case VS_EVENT_MISSING:
        json_object_set_new(line, "program", take_text(rest));
        break;
    default:
        json_object_set_new(line, "path", take_text(rest));
    }
}

static json_t *new_event(const VsJournal *journal, VsEventSource source, const char *kind)
{
    return json_pack("{sI ss ss* ss}", "ms", (json_int_t)(vs_now_ms() - journal->began), "source",
                     source == VS_SOURCE_HOST ? "host" : "guest", "witness",
                     source == VS_SOURCE_SINKHOLE ? "sinkhole" : NULL, "kind", kind);
}

static json_t *describe(const VsJournal *journal, VsEventSource source, const VsEvent *event)
{
    const VsEventHead *head = &event->head;
    VsEvent rest = *event;

    if (head->kind == VS_EVENT_BEGIN || head->kind == VS_EVENT_END)
        return json_pack("{ss sI so*}", "mark", kind_names[head->kind], "dropped",
                         (json_int_t)head->number, "home", event->size ? take_text(&rest) : NULL);

    json_t *line = new_event(journal, source, kind_names[head->kind]);
    if (head->pid)
        set_number(line, "pid", head->pid);
    add_details(line, &rest);
    if (head->flags & VS_EVENT_DENIED)
        json_object_set_new(line, "denied", json_true());
    if (head->flags & VS_EVENT_SETUID)
        json_object_set_new(line, "setuid", json_true());
    if (head->flags & VS_EVENT_SHORTENED || (head->kind == VS_EVENT_EXEC && rest.size))
        json_object_set_new(line, "shortened", json_true());
    return line;
}

static bool may_tell(VsEventSource source, VsEventKind kind)
{
    bool is_content = kind == VS_EVENT_SENT || kind == VS_EVENT_LEAK;

    return source == VS_SOURCE_SINKHOLE ? kind == VS_EVENT_LOOKUP || is_content : !is_content;
}

void vs_journal_add(VsJournal *journal, VsEventSource source, const VsEvent *event)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&journal->lock);
    VsEventBudget *budget = &journal->budgets[source];

    (void)locked;
    if (!may_tell(source, event->head.kind))
        budget->dropped += budget->dropped < UINT32_MAX;
    else if (vs_event_afford(budget, event))
        append(journal, describe(journal, source, event));
}

void vs_journal_add_gap(VsJournal *journal, const char *why)
{
    g_mutex_lock(&journal->lock);
    append(journal, json_pack("{ss so}", "mark", "gap", "why", vs_json_text(why)));
    g_mutex_unlock(&journal->lock);
}

void vs_journal_close(VsJournal *journal, const char *ending)
{
    json_t *last = new_event(journal, VS_SOURCE_HOST, "end");
    json_int_t dropped = 0;

    for (VsEventSource source = 0; source < VS_SOURCE_COUNT; source++)
        dropped += journal->budgets[source].dropped;
    json_object_set_new(last, "text", vs_json_text(ending));
    append(journal, last);
    append(journal, json_pack("{ss sI}", "mark", "closed", "dropped", dropped));
    vs_close(&journal->fd);
    g_mutex_clear(&journal->lock);
    g_free(journal);
}
