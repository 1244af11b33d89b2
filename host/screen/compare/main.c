/* voidseal-compare: indexes a screened run's inputs, and looks for them in each result. It runs in
 * a cell, as both are anybody's bytes. comparison.h has the conversation. */
#include <fnmatch.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "guest/wire/io.h"
#include "guest/wire/workspace_layout.h"
#include "host/screen/compare/readers.h"
#include "host/screen/compare/search.h"
#include "host/stage/volume.h"
#include "host/yaml/text.h"

/* What comes before a program's path in a command line that runs it. */
#define INTERPRETED                                                                                \
    "(?<![\\w.-])(?:(?:python[0-9.]*|(?:ba|da)?sh|perl|ruby|node|Rscript|julia|php|lua) +"         \
    "(?:-[uBIOsSxw]+ +)*|(?:[gm]?awk|jq|sed)\\b[^;&|\\n]*\\s-f *)[\"']?"
#define EXECUTED "(?:(?<!\\\\\\n)^|[;&|]) *"

typedef struct {
    const json_t *terms;
    const VsVolumeReader *volume;
    VsIndex *index;
    VsComparisonReply unread; /* of the first input that could not be read */
} Inputs;

static GString *receive(void)
{
    uint64_t size;

    if (vs_read_full(STDIN_FILENO, &size, sizeof size) != sizeof size)
        return NULL;

    g_autoptr(GString) text = g_string_set_size(g_string_new(NULL), size);
    return vs_read_full(STDIN_FILENO, text->str, size) == (ssize_t)size ? g_steal_pointer(&text)
                                                                        : NULL;
}

static bool is_listed(const Inputs *inputs, const char *list, const char *path, int flags)
{
    const json_t *globs = json_object_get(inputs->terms, list);

    for (size_t i = 0; i < json_array_size(globs); i++) {
        const char *glob = json_string_value(json_array_get(globs, i)) ?: "";
        if (g_str_equal(glob, path) || fnmatch(glob, path, FNM_PATHNAME | flags) == 0)
            return true;
    }
    return false;
}

static bool looks_like_script(const char *path, const VsVolumeNode *node)
{
    static const char *const extensions[] = {".py", ".sh",  ".bash", ".r",   ".awk",
                                             ".jq", ".sed", ".pl",   ".rb",  ".jl",
                                             ".js", ".mjs", ".php",  ".lua", NULL};

    const char *start = node->parts[!node->parts[0].size].bytes;
    size_t size = node->parts[0].size + node->parts[1].size;

    return S_ISREG(node->mode) &&
           ((size > 2 && !memcmp(start, "#!", 2)) || vs_has_extension(path, extensions));
}

/* Source code can be the private data, so looking like a program is not enough. */
static bool is_the_workloads(const Inputs *inputs, const char *path, mode_t mode)
{
    g_autofree char *literal = g_regex_escape_string(path, -1);
    g_autofree char *pattern = g_strconcat(
        "(?:" INTERPRETED, mode & S_IXUSR ? "|" EXECUTED ")" : ")", literal, "(?![\\w./-])", NULL);

    return is_listed(inputs, "own", path, 0) || is_listed(inputs, "public_inputs", path, 0) ||
           g_regex_match_simple(pattern, vs_json_string(inputs->terms, "script"), G_REGEX_MULTILINE,
                                0);
}

/* The names inside a folder may be private too, so only the operator's note has them. */
static void read_input(Inputs *inputs, const char *top, const char *path, GString *bytes)
{
    VsComparisonReply *unread = &inputs->unread;
    const char *problem = vs_read_input(inputs->index, path, bytes);

    if (!problem)
        return;
    g_snprintf(unread->problem, sizeof unread->problem, "%s%s %s",
               g_str_equal(top, path) ? "" : "a file in ", top, problem);
    g_snprintf(unread->note, sizeof unread->note, "%s %s", path, problem);
}

static GString *load(const VsVolumeNode *node)
{
    GString *bytes = g_string_sized_new(node->parts[0].size + node->parts[1].size);

    for (size_t i = 0; i < G_N_ELEMENTS(node->parts); i++)
        g_string_append_len(bytes, node->parts[i].bytes, (gssize)node->parts[i].size);
    return bytes;
}

static void walk(Inputs *inputs, const VsVolumeNode *folder, const char *top, const char *path)
{
    g_auto(GStrv) names = vs_volume_list(folder);

    for (char **name = names; *name && !*inputs->unread.problem; name++) {
        VsVolumeNode node = vs_volume_find(inputs->volume, folder, *name);
        g_autofree char *valid = g_utf8_make_valid(*name, -1);
        g_autofree char *inner = g_strconcat(path, "/", valid, NULL);

        if (!node.mode)
            g_error("the copy of the inputs is damaged");
        if (looks_like_script(inner, &node) && is_the_workloads(inputs, inner, node.mode)) {
            g_autoptr(GString) script = load(&node);
            vs_text_decode(script);
            vs_index_add_script(inputs->index, script);
            continue;
        }
        if (is_listed(inputs, "public_inputs", inner, FNM_LEADING_DIR))
            continue;
        if (top) {
            VsColumn column = vs_index_column(inputs->index, "the names of the inputs", NULL);
            VsRow row = vs_index_begin_row(inputs->index, column);
            vs_index_add_aside(inputs->index, &row, column, valid, strlen(valid), 0);
        }
        if (S_ISDIR(node.mode)) {
            walk(inputs, &node, top ?: inner, inner);
        } else if (!S_ISLNK(node.mode)) {
            g_autoptr(GString) bytes = load(&node);
            read_input(inputs, top ?: inner, inner, bytes);
        }
    }
}

static void read_volume(Inputs *inputs)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(VsVolumeReader) volume =
        vs_volume_map(VS_COMPARISON_VOLUME_FD, "of the inputs", &error);

    if (!(inputs->volume = volume))
        g_error("%s", error->message);

    bool has_workspace = json_is_true(json_object_get(inputs->terms, "workspace"));
    VsVolumeNode in = vs_volume_find(volume, NULL, has_workspace ? VS_INPUTS_FOLDER : "");
    walk(inputs, &in, NULL, "/in");
    if (has_workspace) {
        VsVolumeNode work = vs_volume_find(volume, NULL, VS_WORKSPACE_FOLDER);
        walk(inputs, &work, VS_WORKSPACE_MOUNT, VS_WORKSPACE_MOUNT);
    }
}

static void read_stdin_copy(Inputs *inputs)
{
    off_t size = lseek(VS_COMPARISON_STDIN_FD, 0, SEEK_END);
    g_autoptr(GString) bytes = g_string_set_size(g_string_new(NULL), MAX(size, 0));

    if (lseek(VS_COMPARISON_STDIN_FD, 0, SEEK_SET) != 0 ||
        vs_read_full(VS_COMPARISON_STDIN_FD, bytes->str, bytes->len) != size)
        g_error("cannot read the copy of stdin");
    if (!is_listed(inputs, "public_inputs", "/dev/stdin", 0))
        read_input(inputs, "/dev/stdin", "/dev/stdin", bytes);
}

static GStrv list_texts(const json_t *terms, const char *key)
{
    g_autoptr(GStrvBuilder) texts = g_strv_builder_new();
    const json_t *list = json_object_get(terms, key);

    for (size_t i = 0; i < json_array_size(list); i++)
        g_strv_builder_add(texts, json_string_value(json_array_get(list, i)) ?: "");
    return g_strv_builder_end(texts);
}

static GPtrArray *compile_patterns(const json_t *terms)
{
    g_auto(GStrv) texts = list_texts(terms, "patterns");
    GPtrArray *patterns = g_ptr_array_new_with_free_func((GDestroyNotify)g_regex_unref);

    for (char **text = texts; *text; text++) {
        GRegex *pattern = g_regex_new(*text, G_REGEX_MULTILINE, 0, NULL);
        if (!pattern)
            g_error("a pattern does not compile");
        g_ptr_array_add(patterns, pattern);
    }
    return patterns;
}

int main(void)
{
    /* Where the cell has no cgroup, an input that is too large must not take the host's memory. */
    rlim_t memory = (rlim_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) / 2;
    setrlimit(RLIMIT_DATA, &(struct rlimit){memory, memory});
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});

    g_autoptr(GString) request = receive();
    g_autoptr(json_t) terms = request ? json_loads(request->str, 0, NULL) : NULL;
    if (!terms)
        return 1;

    g_auto(GStrv) public_columns = list_texts(terms, "public_columns");
    g_autoptr(GPtrArray) patterns = compile_patterns(terms);
    g_autoptr(VsIndex) index = vs_index_new(public_columns);
    g_autoptr(GString) script = g_string_new(vs_json_string(terms, "script"));
    Inputs inputs = {terms, .index = index};

    vs_index_add_script(index, script);
    read_stdin_copy(&inputs);
    if (json_is_true(json_object_get(terms, "volume")))
        read_volume(&inputs);
    for (GString *text; (text = receive()); g_string_free(text, true)) {
        VsComparisonReply reply =
            *inputs.unread.problem ? inputs.unread : vs_search(index, patterns, text);
        if (!vs_write_all(STDIN_FILENO, &reply, sizeof reply))
            return 1;
    }
    return 0;
}
