#include "engine/spec/screening.h"

#include <string.h>

#include "guest/wire/workspace_layout.h"
#include "host/disarm/safe_name.h"

VsScreeningKeys vs_screening_keys_new(void)
{
    return (VsScreeningKeys){g_ptr_array_new(), g_ptr_array_new(), g_ptr_array_new(),
                             g_ptr_array_new()};
}

void vs_screening_keys_clear(VsScreeningKeys *keys)
{
    g_ptr_array_unref(keys->outputs);
    g_ptr_array_unref(keys->public_inputs);
    g_ptr_array_unref(keys->public_columns);
    g_ptr_array_unref(keys->patterns);
}

static const char *without_prefix(const char *text, const char *prefix)
{
    return text + (g_str_has_prefix(text, prefix) ? strlen(prefix) : 0);
}

static char *output_path(const char *written)
{
    return g_strdup(without_prefix(without_prefix(written, "/out/"), "./"));
}

/* The profile chooses the name, but the workload what is in the file. */
bool vs_accept_output(const VsNode *name, VsProblems *problems)
{
    static const char *const extensions[] = {".txt",   ".log", ".csv",  ".tsv", ".json",
                                             ".jsonl", ".md",  ".yaml", ".yml", NULL};
    g_autofree char *path = output_path(name->text);
    g_autofree char *extension = g_ascii_strdown(strrchr(path, '.') ?: "", -1);
    g_autofree char *safe = vs_safe_path(path, extension);

    if (strpbrk(path, "*?"))
        vs_problem(problems, name->place,
                   "%s would let the workload choose a name, which could carry private data\n"
                   "  list each output",
                   vs_quoted(problems, name->text));
    else if (!g_strv_contains(extensions, extension))
        vs_problem(problems, name->place,
                   "%s would not open as plain text\n"
                   "  end it with .txt, .log, .csv, .tsv, .json, .jsonl, .md, .yaml or .yml",
                   vs_quoted(problems, name->text));
    else if (!g_str_equal(safe, path))
        vs_problem(problems, name->place, "%s is not a portable path inside /out\n  use %s",
                   vs_quoted(problems, name->text), vs_quoted(problems, safe));
    else
        return true;
    return false;
}

bool vs_accept_pattern(const VsNode *pattern, VsProblems *problems)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GRegex) regex = g_regex_new(pattern->text, 0, 0, &error);

    if (!regex)
        vs_problem(problems, pattern->place,
                   "%s is not a regular expression: %s\n  write PCRE, in single quotes",
                   vs_quoted(problems, pattern->text),
                   without_prefix(strrchr(error->message, ':') ?: "", ": "));
    return regex;
}

void vs_decode_public(const VsField *field, const VsNode *value, void *member, VsProblems *problems)
{
    static const VsField fields[] = {
        {"inputs", vs_decode_texts, offsetof(VsScreeningKeys, public_inputs), "[regions.csv]"},
        {"columns", vs_decode_texts, offsetof(VsScreeningKeys, public_columns), "[region]"},
        {NULL},
    };

    if (value->kind == VS_NODE_MAP)
        vs_fields_decode(fields, value, member, problems);
    else
        vs_field_mismatch(field, value, "a map", problems);
}

static char *input_path(const char *written)
{
    return g_canonicalize_filename(written, "/in");
}

static char *as_written(const char *written)
{
    return g_strdup(written);
}

static json_t *describe(const GPtrArray *nodes, char *(*spell)(const char *))
{
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    json_t *texts = json_array();

    for (guint i = 0; i < nodes->len; i++) {
        char *text = spell(((const VsNode *)nodes->pdata[i])->text);
        if (g_hash_table_add(seen, text))
            json_array_append_new(texts, vs_json_text(text));
    }
    return texts;
}

json_t *vs_screening_keys_describe(const VsScreeningKeys *keys)
{
    return json_pack("{so so so so}", "outputs", describe(keys->outputs, output_path),
                     "public_inputs", describe(keys->public_inputs, input_path), "public_columns",
                     describe(keys->public_columns, as_written), "patterns",
                     describe(keys->patterns, as_written));
}

static json_t *join_scripts(const VsSpec *spec)
{
    g_autofree char *command = g_strjoinv(" ", spec->command);
    bool is_line = *spec->command && spec->command[1] && g_str_equal(spec->command[1], "-c");
    g_autofree char *all = g_strjoin("\n", is_line && spec->command[2] ? spec->command[2] : command,
                                     spec->prepare ?: "", spec->setup ?: "", NULL);

    return vs_json_text(all);
}

json_t *vs_spec_screening_terms(const VsSpec *spec)
{
    json_t *terms = json_deep_copy(spec->screening), *own = json_array();
    json_t *public = json_object_get(terms, "public_inputs");

    for (guint i = 0; i < spec->inputs->len; i++) {
        const VsInput *input = spec->inputs->pdata[i];
        g_autofree char *path = input_path(input->name);

        if (input->is_bundle || input->is_the_profiles)
            json_array_append_new(input->is_bundle ? public : own, vs_json_text(path));
    }
    /* It then has only what the files have. */
    if (!spec->history)
        json_array_append_new(public, json_string(VS_WORKSPACE_MOUNT "/.git"));
    json_object_update_new(terms, json_pack("{so so sb sb}", "script", join_scripts(spec), "own",
                                            own, "workspace", spec->workspace != NULL, "volume",
                                            spec->workspace || spec->inputs->len));
    return terms;
}
