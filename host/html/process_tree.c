/* Who started whom. A process can only be the child of one that was heard of before it, so neither
 * a reused id nor a forged parent can make a cycle. */
#include "host/html/markup.h"
#include "host/html/sections.h"

typedef struct Process {
    const json_t *first, *exit; /* events */
    GPtrArray *execs;           /* of events */
    gint64 pid;
    size_t depth;
    struct Process *parent, *first_child, *last_child, *next;
} Process;

static void free_process(void *process)
{
    g_ptr_array_unref(((Process *)process)->execs);
    g_free(process);
}

static Process *add_process(Process *root, GHashTable *by_pid, const json_t *event)
{
    gint64 parent_id = vs_json_integer(event, "parent");
    Process *parent = g_hash_table_lookup(by_pid, &parent_id) ?: root;
    Process *process = g_new(Process, 1);

    *process = (Process){.first = event,
                         .execs = g_ptr_array_new(),
                         .pid = vs_json_integer(event, "pid"),
                         .depth = parent == root ? 0 : parent->depth + 1,
                         .parent = parent};
    *(parent->last_child ? &parent->last_child->next : &parent->first_child) = process;
    parent->last_child = process;
    g_hash_table_insert(by_pid, &process->pid, process);
    return process;
}

static void grow(Process *root, const json_t *events)
{
    g_autoptr(GHashTable) by_pid = g_hash_table_new(g_int64_hash, g_int64_equal);
    json_t *event;
    size_t index;

    json_array_foreach (events, index, event) {
        const char *kind = vs_json_string(event, "kind");
        gint64 pid = vs_json_integer(event, "pid");
        Process *process = g_hash_table_lookup(by_pid, &pid);
        bool is_exec = g_str_equal(kind, "exec");

        if (g_str_equal(kind, "start") || (is_exec && (!process || process->exit)))
            process = add_process(root, by_pid, event);
        if (is_exec)
            g_ptr_array_add(process->execs, event);
        else if (process && g_str_equal(kind, "exit"))
            process->exit = event;
    }
}

/* Parents first, and without recursion: a chain may be as long as the trace. */
static GPtrArray *flatten(const Process *root)
{
    GPtrArray *order = g_ptr_array_new_with_free_func(free_process);

    for (Process *at = root->first_child; at;) {
        g_ptr_array_add(order, at);
        if (at->first_child) {
            at = at->first_child;
            continue;
        }
        while (!at->next && at->parent != root)
            at = at->parent;
        at = at->next;
    }
    return order;
}

static void write_process(GString *page, size_t row, const void *order)
{
    const Process *process = ((const GPtrArray *)order)->pdata[row];

    g_string_append_printf(page, "<td class=d%zu>%s<b>%" G_GINT64_FORMAT "</b> ",
                           MIN(process->depth, VS_HTML_DEEPEST), process->depth ? "└ " : "",
                           process->pid);
    if (process->depth > VS_HTML_DEEPEST)
        g_string_append_printf(page, "<i>at depth %zu, child of %" G_GINT64_FORMAT "</i> ",
                               process->depth, process->parent->pid);
    for (guint i = 0; i < process->execs->len; i++) {
        g_string_append(page, i ? " <i>then</i> " : "");
        if (json_is_true(json_object_get(process->execs->pdata[i], "own")))
            g_string_append(page, "<i>the profile's launcher</i>");
        else
            vs_html_quote(page, json_object_get(process->execs->pdata[i], "argv"));
    }
    if (!process->execs->len)
        g_string_append(page, "<i>a copy of its parent</i>");
    g_string_append(page, process->exit ? "<td>" : "<td><i>not seen</i>");
    vs_html_value(page, json_object_get(process->exit, "status"));
    vs_html_source_cell(page, process->first);
}

void vs_html_process_tree(GString *page, const json_t *events)
{
    Process root = {0};

    grow(&root, events);
    g_autoptr(GPtrArray) order = flatten(&root);
    g_string_append(page, "<h2 id=processes>Process tree</h2>\n");
    if (!order->len)
        g_string_append(page, "<p class=absent>No process was recorded.\n");
    vs_html_table(page, &(VsHtmlTable){"tree", "<th>Process<th>Status<th>Source", order->len,
                                       write_process, order});
}
