#include "engine/spec/parameters.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "host/base/typed_path.h"
#include "host/behaviour/summary.h"
#include "host/stage/secret_shape.h"
#include "host/yaml/fields.h"
#include "host/yaml/suggest.h"

#define VARIABLE_PREFIX "VOIDSEAL_SET_"
/* A variable travels in one frame, and Linux takes none over 128 KiB. */
#define LONGEST_VALUE ((size_t)100 * 1024)
#define LONGEST_NAME 64
#define LONGEST_DURATION_MS (INT64_C(30) * 24 * 3600 * 1000)

typedef enum {
    TYPE_TEXT,
    TYPE_NUMBER,
    TYPE_DURATION,
    TYPE_FILE,
    TYPE_FINDINGS,
} Type;

static const char *const type_names[] = {"text", "number", "duration", "file", "findings", NULL};
static const char *const value_names[] = {"TEXT", "N", "TIME", "FILE", "writes,decoys,network"};

typedef struct {
    const char *name;
    const VsNode *description, *fallback, *unless;
    int type;
    bool required;
    const char *given; /* by --set, or NULL */
} Parameter;

#define AT(member) offsetof(Parameter, member)

static const VsField parameter_fields[] = {
    {"description", vs_decode_text, AT(description), "One line."},
    {"type", vs_decode_choice, AT(type), "number", .choices = type_names},
    {"default", vs_decode_text, AT(fallback), "10"},
    {"required", vs_decode_boolean, AT(required), "true"},
    {"unless", vs_decode_text, AT(unless), "prompt"},
    {NULL},
};

static Parameter *find(const GArray *parameters, const char *name)
{
    for (guint i = 0; i < parameters->len; i++)
        if (g_str_equal(g_array_index(parameters, Parameter, i).name, name))
            return &g_array_index(parameters, Parameter, i);
    return NULL;
}

static void report_unknown(const GArray *parameters, VsPlace place, const char *name,
                           VsProblems *problems)
{
    g_autofree const char **known = g_new0(const char *, parameters->len + 1);

    for (guint i = 0; i < parameters->len; i++)
        known[i] = g_array_index(parameters, Parameter, i).name;
    g_autofree char *advice = *known ? vs_suggest(name, known, "the profile's parameters are")
                                     : g_strdup("choose a --profile that declares it");
    vs_problem(problems, place, "there is no parameter %s\n  %s", vs_quoted(problems, name),
               advice);
}

static bool is_parameter_name(const char *name)
{
    return g_ascii_islower(*name) && strlen(name) <= LONGEST_NAME &&
           !name[strspn(name, G_CSET_a_2_z G_CSET_DIGITS "-")];
}

static void declare(GArray *parameters, const VsNode *declared, VsProblems *problems)
{
    static const VsField field = {"parameters", .example = "{rounds: {type: number}}"};

    if (declared->kind != VS_NODE_MAP) {
        vs_field_mismatch(&field, declared, "a map", problems);
        return;
    }
    for (guint i = 0; i < declared->keys->len; i++) {
        const VsNode *name = declared->keys->pdata[i], *body = declared->values->pdata[i];
        Parameter parameter = {name->text};

        if (!body->null)
            vs_fields_decode(parameter_fields, body, &parameter, problems);
        if (is_parameter_name(name->text))
            g_array_append_val(parameters, parameter);
        else
            vs_problem(problems, name->place,
                       "%s is not a parameter name\n"
                       "  use up to %d lowercase letters, digits and -, and begin with a letter",
                       vs_quoted(problems, name->text), LONGEST_NAME);
    }
    for (guint i = 0; i < parameters->len; i++) {
        const VsNode *unless = g_array_index(parameters, Parameter, i).unless;
        if (unless && !find(parameters, unless->text))
            report_unknown(parameters, unless->place, unless->text, problems);
    }
}

static void take_setting(const GArray *parameters, const char *setting, VsProblems *problems)
{
    const VsPlace place = {"--set"};
    const char *equals = strchrnul(setting, '=');
    g_autofree char *name = g_strndup(setting, equals - setting);
    Parameter *parameter = find(parameters, name);

    if (!parameter)
        report_unknown(parameters, place, name, problems);
    else if (!*equals || !equals[1 + strspn(equals + 1, " \t\r\n")])
        vs_problem(problems, place, "\"%s\" has no value\n  write --set %s=%s", name, name,
                   value_names[parameter->type]);
    else if (strlen(equals + 1) > LONGEST_VALUE)
        vs_problem(problems, place, "\"%s\" is longer than 100 KiB\n  put it in a file", name);
    else
        parameter->given = equals + 1;
}

/* A number in decimal, a duration in seconds. NULL when the text is neither. */
static char *convert(const Parameter *parameter, const VsNode *value, VsProblems *problems)
{
    bool is_number = parameter->type == TYPE_NUMBER;
    g_autofree char *example =
        g_strdup_printf("%s%s%s", value->place.line ? "" : parameter->name,
                        value->place.line ? "" : "=", is_number ? "10" : "90s");
    const VsField field = {value->place.line ? "default" : parameter->name, .example = example,
                           .most = is_number ? G_MAXINT32 : LONGEST_DURATION_MS};
    int64_t number = -1;

    (is_number ? vs_decode_integer : vs_decode_duration)(&field, value, &number, problems);
    if (number < 0)
        return NULL;
    if (is_number || number % 1000 == 0)
        return g_strdup_printf("%jd", (intmax_t)(is_number ? number : number / 1000));
    return g_strdup_printf("%jd.%03d", (intmax_t)number / 1000, (int)(number % 1000));
}

/* The host gives the verdict, since the guest cannot see its own trace and could forge one. */
static char *choose_findings(VsSpec *spec, const VsNode *value, VsProblems *problems)
{
    g_auto(GStrv) words = g_strsplit_set(value->text, ", ", -1);
    g_autoptr(GStrvBuilder) chosen = g_strv_builder_new();

    if (spec->fail_on)
        g_strv_builder_addv(chosen, (const char **)spec->fail_on);
    for (char **word = words; *word; word++) {
        if (g_str_equal(*word, "any")) {
            g_strv_builder_addv(chosen, (const char **)vs_behaviour_flags);
        } else if (g_strv_contains(vs_behaviour_flags, *word)) {
            g_strv_builder_add(chosen, *word);
        } else if (**word) {
            g_autofree char *advice = vs_suggest(*word, vs_behaviour_flags, "give any, or some of");
            vs_problem(problems, value->place, "there is no finding %s\n  %s",
                       vs_quoted(problems, *word), advice);
        }
    }
    g_strv_builder_add(chosen, "incomplete");
    g_strfreev(spec->fail_on);
    spec->fail_on = g_strv_builder_end(chosen);
    return g_strdup(value->text);
}

static char *stage_file(VsSpec *spec, const Parameter *parameter, const char *path, VsPlace place,
                        VsProblems *problems)
{
    g_autofree char *resolved = realpath(path, NULL);
    g_autoptr(GError) error = NULL;
    struct stat status;

    if (vs_screen_source(path, NULL, &error)) {
        if (!resolved || stat(resolved, &status) != 0 || !S_ISREG(status.st_mode))
            vs_refuse(&error, "%s is not a file\n  name one with --set %s=FILE", path,
                      parameter->name);
        else if (!status.st_size)
            vs_refuse(&error, "%s is empty\n  fill it in, or name another with --set %s=FILE", path,
                      parameter->name);
        else if (vs_spec_add_input(spec, &(VsInput){resolved, (char *)parameter->name}, &error))
            return g_strconcat("/in/", parameter->name, NULL);
    }
    vs_problem(problems, place, "%s", error->message);
    return NULL;
}

/* The operator did not choose this file, so a link in the project must not choose it for them. */
static char *stage_default_file(VsSpec *spec, const Parameter *parameter, const char *path,
                                VsProblems *problems)
{
    g_autofree char *resolved = realpath(path, NULL);
    g_autofree char *inside = g_strconcat(spec->workspace, "/", NULL);
    const VsPlace place = {spec->profile ?: "--profile"};

    if (!resolved || g_str_has_prefix(resolved, inside))
        return stage_file(spec, parameter, path, place, problems);
    vs_problem(problems, place,
               "%s leads out of the workspace\n  if you mean that file, name it with --set %s=FILE",
               path, parameter->name);
    return NULL;
}

static GString *append_option(GString *text, const Parameter *parameter)
{
    if (g_str_equal(parameter->name, "prompt"))
        g_string_append(text, "--prompt ");
    else
        g_string_append_printf(text, "--set %s=", parameter->name);
    return g_string_append(text, value_names[parameter->type]);
}

static void report_missing(const VsSpec *spec, const Parameter *parameter, const Parameter *other,
                           VsProblems *problems)
{
    g_autoptr(GString) text = g_string_new(NULL);

    if (parameter->fallback && spec->workspace)
        g_string_printf(text, "there is no %s in %s\n  write one, or add ",
                        parameter->fallback->text, spec->workspace);
    else
        g_string_printf(text, "\"%s\" is required\n  add ", parameter->name);
    if (other)
        g_string_append(append_option(text, other), " or ");
    append_option(text, parameter);
    if (parameter->description && !parameter->fallback)
        g_string_append_printf(text, "\n  %s: %s", parameter->name, parameter->description->text);
    vs_problem(problems, (VsPlace){spec->profile ?: "--profile"}, "%s", text->str);
}

/* What the guest gets, or NULL. */
static char *settle(VsSpec *spec, const Parameter *parameter, const Parameter *other, bool will_run,
                    VsProblems *problems)
{
    const VsNode typed = {VS_NODE_SCALAR, {"--set"}, (char *)parameter->given};
    const VsNode *value = parameter->given ? &typed : parameter->fallback;

    if (other && other->given) {
        if (parameter->given)
            vs_problem(problems, typed.place, "\"%s\" takes the place of \"%s\"\n  give only one",
                       other->name, parameter->name);
        return NULL;
    }
    if (value && parameter->type == TYPE_TEXT)
        return g_strdup(value->text);
    if (value && parameter->type == TYPE_FINDINGS)
        return choose_findings(spec, value, problems);
    if (value && parameter->type != TYPE_FILE)
        return convert(parameter, value, problems);
    if (parameter->given) {
        g_autofree char *path = vs_expand_home(parameter->given);
        vs_note_path(problems, path, false);
        return stage_file(spec, parameter, path, typed.place, problems);
    }

    g_autofree char *path =
        value && spec->workspace ? g_build_filename(spec->workspace, value->text, NULL) : NULL;
    if (will_run && path && vs_path_is_taken(path))
        return stage_default_file(spec, parameter, path, problems);
    if (will_run && parameter->required)
        report_missing(spec, parameter, other, problems);
    return NULL;
}

static void set_variable(VsSpec *spec, const char *name, const char *value)
{
    g_autofree char *upper = g_strdelimit(g_ascii_strup(name, -1), "-", '_');
    g_autofree char *variable = g_strconcat(VARIABLE_PREFIX, upper, NULL);

    spec->env = g_environ_setenv(spec->env, variable, value, true);
}

static json_t *text_of(const VsNode *node)
{
    return vs_json_text(node ? node->text : NULL);
}

json_t *vs_spec_parameters(VsSpec *spec, const VsNode *declared, char *const *settings,
                           bool will_run, VsProblems *problems)
{
    g_autoptr(GArray) parameters = g_array_new(false, false, sizeof(Parameter));
    json_t *descriptions = json_array();

    if (declared && !declared->null)
        declare(parameters, declared, problems);
    for (; settings && *settings; settings++)
        take_setting(parameters, *settings, problems);
    for (guint i = 0; i < parameters->len; i++) {
        const Parameter *parameter = &g_array_index(parameters, Parameter, i);
        const Parameter *other =
            parameter->unless ? find(parameters, parameter->unless->text) : NULL;
        g_autofree char *value = settle(spec, parameter, other, will_run, problems);

        if (value)
            set_variable(spec, parameter->name, value);
        json_array_append_new(descriptions,
                              json_pack("{ss ss so so sb so}", "name", parameter->name, "type",
                                        type_names[parameter->type], "description",
                                        text_of(parameter->description), "default",
                                        text_of(parameter->fallback), "required",
                                        parameter->required, "unless", text_of(parameter->unless)));
    }
    return descriptions;
}
