/* People and scripts write the file. It is read a line at a time, so its length costs no memory. */
#include "engine/batch/jobs.h"

#include <stdlib.h>
#include <string.h>

#include "host/base/escape.h"
#include "host/base/order.h"
#include "host/yaml/suggest.h"
#include "host/yaml/text.h"

#define LONGEST_LINE (16 << 20)
/* What Linux lets one program hand to another, with room for our own. */
#define LONGEST_WORD (128 * 1024 - 1)
#define MOST_WORD_BYTES (1 << 20)
#define QUOTED_CHARACTERS 60

#define complain(problems, ...) g_ptr_array_add(problems, g_strdup_printf(__VA_ARGS__))

static const char *const own_keys[] = {"id", "command", "stdin", "meta", NULL};
static const char *const barred[] = {"out",      "force",   "report", "name",     "tty",
                                     "detach",   "dry-run", "json",   "no-stdin", "no-project",
                                     "no-state", "quiet",   NULL};

VsJobOptionKind vs_job_option_kind(const GOptionEntry *entry)
{
    if (g_strv_contains(barred, entry->long_name))
        return VS_JOB_OPTION_BARRED;
    if (entry->arg == G_OPTION_ARG_NONE || entry->flags & G_OPTION_FLAG_NO_ARG)
        return VS_JOB_OPTION_FLAG;
    return entry->arg == G_OPTION_ARG_FILENAME ? VS_JOB_OPTION_TEXT : VS_JOB_OPTION_LIST;
}

const GOptionEntry *vs_job_option_find(const GOptionEntry *table, const char *name)
{
    for (; table->long_name; table++)
        if (g_str_equal(table->long_name, name))
            return table;
    return NULL;
}

static char *quote(const char *text)
{
    g_autofree char *safe = vs_escape_name(text);

    return g_utf8_substring(safe, 0, MIN(g_utf8_strlen(safe, -1), QUOTED_CHARACTERS));
}

/* NULL unless it is a string or a whole number. 3.10 would come out as 3.1. */
static char *text_of(const json_t *value)
{
    return json_is_integer(value) ? json_dumps(value, JSON_ENCODE_ANY)
                                  : g_strdup(json_string_value(value));
}

static bool add_texts(GPtrArray *texts, const json_t *value)
{
    for (size_t i = 0; i < (json_is_array(value) ? json_array_size(value) : 1); i++) {
        char *text = text_of(json_is_array(value) ? json_array_get(value, i) : value);

        if (!text)
            return false;
        g_ptr_array_add(texts, text);
    }
    return true;
}

/* Sorted, since a script may write an object's members in any order. */
static bool add_pairs(GPtrArray *texts, const json_t *object)
{
    const char *name;
    json_t *value;

    json_object_foreach ((json_t *)object, name, value) {
        g_autofree char *text = text_of(value);

        if (!text || strchr(name, '='))
            return false;
        g_ptr_array_add(texts, g_strconcat(name, "=", text, NULL));
    }
    g_ptr_array_sort(texts, vs_compare_names);
    return true;
}

static void extend(json_t *object, const char *key, const GPtrArray *texts)
{
    for (guint i = 0; i < texts->len; i++) {
        if (!json_object_get(object, key))
            json_object_set_new(object, key, json_array());
        json_array_append_new(json_object_get(object, key), json_string(texts->pdata[i]));
    }
}

static void set_list(json_t *options, const GOptionEntry *entry, const json_t *value,
                     GPtrArray *problems)
{
    g_autoptr(GPtrArray) texts = g_ptr_array_new_with_free_func(g_free);
    bool has_pairs = g_strcmp0(entry->arg_description, "NAME=VALUE") == 0;

    if (has_pairs && json_is_object(value) ? add_pairs(texts, value) : add_texts(texts, value))
        extend(options, entry->long_name, texts);
    else
        complain(problems, "\"%s\" is not a list of strings\n  write [\"%s\", ...]%s",
                 entry->long_name, entry->arg_description,
                 has_pairs ? " or {\"NAME\": \"VALUE\"}" : "");
}

void vs_job_option_set(json_t *options, const GOptionEntry *entry, const json_t *value,
                       GPtrArray *problems)
{
    const char *name = entry->long_name;
    g_autofree char *text = text_of(value);

    switch (vs_job_option_kind(entry)) {
    case VS_JOB_OPTION_BARRED:
        complain(problems, "\"%s\" is not for a job, as the batch decides it\n  leave it out",
                 name);
        break;
    case VS_JOB_OPTION_FLAG:
        if (json_is_true(value))
            json_object_set_new(options, name, json_true());
        else if (json_is_false(value))
            json_object_del(options, name);
        else
            complain(problems, "\"%s\" is a switch\n  write true or false, with no quotes", name);
        break;
    case VS_JOB_OPTION_TEXT:
        if (text)
            json_object_set_new(options, name, json_string(text));
        else
            complain(problems,
                     "\"%s\" is not a string or a whole number\n"
                     "  write what would follow --%s, in quotes",
                     name, name);
        break;
    case VS_JOB_OPTION_LIST:
        set_list(options, entry, value, problems);
    }
}

static void refuse_key(const GOptionEntry *table, const char *key, GPtrArray *problems)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();

    g_strv_builder_addv(builder, (const char **)own_keys);
    for (; table->long_name; table++)
        if (vs_job_option_kind(table) != VS_JOB_OPTION_BARRED)
            g_strv_builder_add(builder, table->long_name);

    g_auto(GStrv) known = g_strv_builder_end(builder);
    g_autofree char *shown = quote(key), *advice = vs_suggest(shown, (const char **)known, "");
    complain(problems, "there is no key \"%s\"\n  %s", shown,
             g_str_has_suffix(advice, "?")
                 ? advice
                 : "put data of your own in \"meta\"; voidseal batch --help lists the options");
}

/* Percent-encoded, so that any id is one plain name, and no two ids are the same one. */
static char *folder_of(const char *id)
{
    g_autofree char *escaped = g_uri_escape_string(id, NULL, false);

    return strchr(".-~", *escaped) ? g_strdup_printf("%%%02X%s", *escaped, escaped + 1)
                                   : g_steal_pointer(&escaped);
}

static void read_id(VsJobReader *reader, json_t *id, json_t *job, GPtrArray *problems)
{
    g_autofree char *text = text_of(id);

    if (!text || !*text) {
        complain(problems,
                 "%s\n  give each job a string or a whole number, as in \"id\": \"first\"",
                 !id || json_is_null(id) ? "there is no \"id\"" : "the \"id\" cannot name a job");
        return;
    }

    g_autofree char *folder = folder_of(text), *shown = quote(text);
    g_autofree char *folded = g_ascii_strdown(folder, -1);
    size_t first = GPOINTER_TO_SIZE(g_hash_table_lookup(reader->folders, folded));
    if (strlen(folder) > VS_JOB_LONGEST_FOLDER)
        complain(problems, "the id \"%s\" is too long for a folder's name\n  shorten it", shown);
    else if (first)
        complain(problems,
                 "line %zu has the id \"%s\" too\n  give each job its own; case does not count",
                 first, shown);
    else
        g_hash_table_insert(reader->folders, g_strdup(folded), GSIZE_TO_POINTER(reader->line));
    json_object_set(job, "id", id);
    json_object_set_new(job, "folder", json_string(folder));
}

static void read_command(const json_t *command, json_t *job, GPtrArray *problems)
{
    g_autoptr(GPtrArray) words = g_ptr_array_new_with_free_func(g_free);

    if (json_string_length(command))
        json_object_set_new(job, "command", json_pack("[ssO]", "sh", "-c", command));
    else if (json_array_size(command) && add_texts(words, command))
        extend(job, "command", words);
    else
        complain(problems, "the \"command\" is empty, or is not made of strings\n"
                           "  write [\"ls\", \"-l\"], or \"ls -l\" for the guest's sh");
}

static void check_size(const json_t *job, GPtrArray *problems)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    size_t longest = 0, all = 0;

    vs_job_add_words(job, builder);

    g_auto(GStrv) words = g_strv_builder_end(builder);
    for (char **word = words; *word; word++) {
        longest = MAX(longest, strlen(*word));
        all += strlen(*word) + 1 + sizeof *word;
    }
    if (longest > LONGEST_WORD || all > MOST_WORD_BYTES)
        complain(problems, "one argument may have 128 KiB, and all of them 1 MiB\n"
                           "  give long text as \"stdin\", or as a file with \"in\"");
}

static bool is_relative(const json_t *value)
{
    bool found = json_is_string(value) && !strchr("/~", *json_string_value(value));

    for (size_t i = 0; i < json_array_size(value); i++)
        found |= !strchr("/~", *json_string_value(json_array_get(value, i)));
    return found;
}

/* From another folder, the same line may then be another job. */
static bool may_name_a_relative_path(const GOptionEntry *table, json_t *options)
{
    const char *name;
    json_t *value;

    json_object_foreach (options, name, value) {
        const GOptionEntry *entry = vs_job_option_find(table, name);
        const char *takes = entry ? entry->arg_description ?: "" : "";

        if ((strstr(takes, "PATH") || strstr(takes, "DIR") || strstr(takes, "FILE")) &&
            is_relative(value))
            return true;
    }
    return json_object_get(options, "devcontainer") != NULL;
}

static json_t *make_job(VsJobReader *reader, json_t *written, GPtrArray *problems)
{
    json_t *options = json_deep_copy(reader->common) ?: json_object(), *value;
    g_autoptr(json_t) job = json_pack("{so}", "options", options);
    guint before = problems->len;
    const char *key;

    read_id(reader, json_object_get(written, "id"), job, problems);
    json_object_foreach (written, key, value) {
        const GOptionEntry *entry = vs_job_option_find(reader->table, key);

        if (!entry && !g_strv_contains(own_keys, key))
            refuse_key(reader->table, key, problems);
        else if (json_is_null(value) || g_str_equal(key, "id"))
            continue;
        else if (g_str_equal(key, "command"))
            read_command(value, job, problems);
        else if (g_str_equal(key, "stdin") && !json_is_string(value))
            complain(problems,
                     "\"stdin\" is not a string\n  write the text that the command reads");
        else if (g_strv_contains(own_keys, key))
            json_object_set(job, key, value);
        else
            vs_job_option_set(options, entry, value, problems);
    }
    check_size(job, problems);
    if (problems->len > before)
        return NULL;
    if (may_name_a_relative_path(reader->table, options)) {
        g_autofree char *current = realpath(".", NULL);

        json_object_set_new(job, "started_in", vs_json_text(current));
    }

    g_autofree char *text = json_dumps(job, JSON_COMPACT | JSON_SORT_KEYS);
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, -1);
    json_object_set_new(job, "hash", json_string(hash));
    return g_steal_pointer(&job);
}

static json_t *parse(VsJobReader *reader, const GString *line, GPtrArray *problems)
{
    const char *invalid;
    json_error_t why;

    if (!g_utf8_validate_len(line->str, line->len, &invalid)) {
        complain(problems, "byte 0x%02x is not UTF-8 text%s\n  save the file as UTF-8",
                 (guchar)*invalid, *invalid ? "" : "; this may be UTF-16 with no byte-order mark");
        return NULL;
    }

    g_autoptr(json_t) written =
        json_loadb(line->str, line->len, JSON_REJECT_DUPLICATES | JSON_DECODE_ANY, &why);
    if (json_is_object(written))
        return make_job(reader, written, problems);
    if (written || line->str[strspn(line->str, " \t")] != '{')
        complain(problems, "this is not a JSON object\n"
                           "  write one job on each line; jq -c '.[]' makes that of a list");
    else if (json_error_code(&why) == json_error_null_character)
        complain(problems,
                 "column %d: a string cannot hold \\u0000\n"
                 "  give such data as a file, with \"in\"",
                 why.column);
    else
        complain(problems, "column %d: %s\n  write one whole JSON object on each line", why.column,
                 why.text);
    return NULL;
}

/* A byte-order mark of UTF-16 or UTF-32 begins with one of these. Such a file is converted whole.
 */
static bool may_be_marked(FILE *file)
{
    int first = ungetc(getc(file), file);

    return first == 0xff || first == 0xfe || first == 0;
}

static void begin(VsJobReader *reader, GPtrArray *problems)
{
    reader->folders = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    if (!may_be_marked(reader->file))
        return;

    char block[4096];
    reader->text = g_string_new(NULL);
    for (size_t count; reader->text->len <= (size_t)64 * LONGEST_LINE &&
                       (count = fread(block, 1, sizeof block, reader->file));)
        g_string_append_len(reader->text, block, (gssize)count);

    const char *encoding = feof(reader->file) ? vs_text_decode(reader->text) : "UTF-16";
    if (encoding) {
        complain(problems,
                 "this begins as %s text, but cannot be read so\n  save the file as UTF-8",
                 encoding);
        g_string_assign(reader->text, "");
    }
    g_string_append_c(reader->text, '\n');
    fclose(reader->file);
    reader->file = fmemopen(reader->text->str, reader->text->len, "r");
}

/* Keeps one byte more than the longest line has. */
static bool read_line(FILE *file, GString *line)
{
    int byte;

    while ((byte = getc_unlocked(file)) != EOF && byte != '\n' && byte != '\r')
        if (line->len <= LONGEST_LINE)
            g_string_append_c(line, (char)byte);
    if (byte == '\r') {
        int next = getc_unlocked(file);
        if (next != '\n')
            ungetc(next, file);
    }
    return byte != EOF || line->len;
}

bool vs_job_read(VsJobReader *reader, json_t **job, GPtrArray *problems)
{
    g_autoptr(GString) line = g_string_new(NULL);
    guint before = problems->len;

    *job = NULL;
    if (!reader->folders)
        begin(reader, problems);
    while (problems->len == before && !*job) {
        if (!read_line(reader->file, g_string_truncate(line, 0)))
            return false;
        reader->line++;
        if (line->len > LONGEST_LINE) {
            complain(problems,
                     "the line is longer than 16 MiB\n  give data as a file, with \"in\"");
            break;
        }
        /* Files that were joined have a mark in the middle. */
        vs_text_decode(line);
        if (strspn(line->str, " \t") < line->len)
            *job = parse(reader, line, problems);
    }
    return true;
}

void vs_job_reader_clear(VsJobReader *reader)
{
    g_clear_pointer(&reader->file, fclose);
    g_clear_pointer(&reader->folders, g_hash_table_unref);
    if (reader->text)
        g_string_free(g_steal_pointer(&reader->text), true);
}

const char *vs_job_snapshot(const json_t *job)
{
    return json_string_value(json_object_get(json_object_get(job, "options"), "from"));
}

static void add_option(GStrvBuilder *words, const char *name, const json_t *value)
{
    g_autofree char *word =
        g_strconcat("--", name, json_is_string(value) ? "=" : "", json_string_value(value), NULL);

    g_strv_builder_add(words, word);
}

void vs_job_add_words(const json_t *job, GStrvBuilder *words)
{
    const json_t *command = json_object_get(job, "command");
    const char *name;
    json_t *value;

    json_object_foreach (json_object_get(job, "options"), name, value) {
        if (!json_is_array(value))
            add_option(words, name, value);
        for (size_t i = 0; i < json_array_size(value); i++)
            add_option(words, name, json_array_get(value, i));
    }
    if (command)
        g_strv_builder_add(words, "--");
    for (size_t i = 0; i < json_array_size(command); i++)
        g_strv_builder_add(words, json_string_value(json_array_get(command, i)));
}
