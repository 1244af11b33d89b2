/* The keys of a profile, and what each accepts. */
#include "engine/spec/profile.h"

#include <stdlib.h>
#include <string.h>

#include "engine/spec/build.h"
#include "engine/spec/extends.h"

#define DEFAULT_PATIENCE_MS 120000

static bool accept_name(const VsNode *name, VsProblems *problems)
{
    if (vs_is_plain_name(name->text))
        return true;
    vs_problem(problems, name->place,
               "%s is not a valid name\n"
               "  use a file name of at most 255 bytes, with no slash or control character",
               vs_quoted(problems, name->text));
    return false;
}

static bool accept_sha256(const VsNode *hash, VsProblems *problems)
{
    if (strlen(hash->text) == VS_SHA256_HEX_SIZE - 1 &&
        !hash->text[strspn(hash->text, G_CSET_DIGITS "abcdefABCDEF")])
        return true;
    vs_problem(problems, hash->place,
               "\"sha256\" must be 64 hex digits, not %s\n  sha256sum FILE prints them",
               vs_quoted(problems, hash->text));
    return false;
}

static bool accept_release(const VsNode *name, VsProblems *problems)
{
    if (vs_release_find(name->text))
        return true;
    vs_problem(problems, name->place,
               "%s is not a release that a guest can be\n  use " VS_RELEASE_NAMES,
               vs_quoted(problems, name->text));
    return false;
}

/* The entry is not quoted: someone may have written the secret's value there. */
static bool accept_secret(const VsNode *name, VsProblems *problems)
{
    if (vs_is_variable_name(name->text))
        return true;
    vs_problem(problems, name->place,
               "%s\n  give only its name, and bind that with voidseal secret set NAME --host HOST",
               strchr(name->text, '@') ? "a profile cannot choose the host that a secret goes to"
                                       : "a secret's name has only letters, digits and _");
    return false;
}

static void decode_command(const VsField *field, const VsNode *value, void *member,
                           VsProblems *problems)
{
    g_autoptr(GStrvBuilder) command = g_strv_builder_new();
    const VsNode *first =
        value->kind == VS_NODE_LIST && value->values->len ? value->values->pdata[0] : value;

    if (!first->text || !first->text[strspn(first->text, " \t\n")]) {
        vs_field_mismatch(field, first, "a command line or a list of words", problems);
        return;
    }
    if (value->kind == VS_NODE_SCALAR)
        g_strv_builder_add_many(command, "/bin/sh", "-c", value->text, NULL);
    for (guint i = 0; value->values && i < value->values->len; i++) {
        const VsNode *word = value->values->pdata[i];
        if (word->text)
            g_strv_builder_add(command, word->text);
        else
            vs_problem(problems, word->place,
                       "each word of \"%s\" must be text\n  put this one in quotes", field->key);
    }
    *(GStrv *)member = g_strv_builder_end(command);
}

static const VsField input_fields[] = {
    {"source", vs_decode_text, offsetof(VsProfileInput, source), "./tool.py", .required = true},
    {"name", vs_decode_text, offsetof(VsProfileInput, name), "tool.py", .accept = accept_name},
    {"sha256", vs_decode_text, offsetof(VsProfileInput, sha256),
     "the 64 digits that sha256sum prints", .accept = accept_sha256},
    {NULL},
};

static void decode_inputs(const VsField *field, const VsNode *value, void *member,
                          VsProblems *problems)
{
    if (value->kind != VS_NODE_LIST) {
        vs_field_mismatch(field, value, "a list", problems);
        return;
    }
    for (guint i = 0; i < value->values->len; i++) {
        const VsNode *item = value->values->pdata[i];
        VsProfileInput input = {0};
        if (item->kind == VS_NODE_SCALAR)
            vs_field_decode(input_fields, "source", item, &input, problems);
        else
            vs_fields_decode(input_fields, item, &input, problems);
        if (input.source)
            g_array_append_val(*(GArray **)member, input);
    }
}

static void decode_release_limits(const VsField *field, const VsNode *value, void *member,
                                  VsProblems *problems)
{
    static const VsField fields[] = {
        {"file_size", vs_decode_size, offsetof(VsReleaseLimits, file_bytes), "1MiB", .least = 1,
         .most = 1024 * VS_MIB},
        {"files_per_run", vs_decode_integer, offsetof(VsReleaseLimits, files_per_run), "16",
         .least = 1, .most = 10000},
        {"runs_per_day", vs_decode_integer, offsetof(VsReleaseLimits, runs_per_day), "5",
         .least = 1, .most = 10000},
        {NULL},
    };

    if (value->kind == VS_NODE_MAP)
        vs_fields_decode(fields, value, member, problems);
    else
        vs_field_mismatch(field, value, "a map", problems);
}

static void free_service(void *data)
{
    VsService *service = data;

    g_free(service->name);
    g_strfreev(service->command);
    g_strfreev(service->ready);
    g_free(service);
}

static void decode_services(const VsField *field, const VsNode *value, void *member,
                            VsProblems *problems)
{
    static const VsField fields[] = {
        {"command", decode_command, offsetof(VsService, command), "redis-server", .required = true},
        {"ready", decode_command, offsetof(VsService, ready), "redis-cli ping"},
        {"ready_within", vs_decode_duration, offsetof(VsService, patience_ms), "2m", .least = 100,
         .most = VS_DAY_MS},
        {NULL},
    };

    if (value->kind != VS_NODE_MAP) {
        vs_field_mismatch(field, value, "a map of names to services", problems);
        return;
    }
    for (guint i = 0; i < value->keys->len; i++) {
        const VsNode *name = value->keys->pdata[i];
        VsService service = {g_strdup(name->text), .patience_ms = DEFAULT_PATIENCE_MS};

        accept_name(name, problems);
        vs_fields_decode(fields, value->values->pdata[i], &service, problems);
        g_ptr_array_add(*(GPtrArray **)member, g_memdup2(&service, sizeof service));
    }
}

static void decode_settings(const VsField *field, const VsNode *value, void *member,
                            VsProblems *problems)
{
    g_autoptr(GStrvBuilder) settings = g_strv_builder_new();

    if (value->kind != VS_NODE_MAP) {
        vs_field_mismatch(field, value, "a map of parameters to values", problems);
        return;
    }
    for (guint i = 0; i < value->keys->len; i++) {
        const VsNode *name = value->keys->pdata[i], *text = NULL;

        vs_decode_text(&(VsField){name->text, .example = "10"}, value->values->pdata[i], &text,
                       problems);
        g_autofree char *setting = text ? g_strconcat(name->text, "=", text->text, NULL) : NULL;
        if (setting)
            g_strv_builder_add(settings, setting);
    }
    *(GStrv *)member = g_strv_builder_end(settings);
}

static void keep_node(G_GNUC_UNUSED const VsField *field, const VsNode *value, void *member,
                      G_GNUC_UNUSED VsProblems *problems)
{
    *(const VsNode **)member = value;
}

#define AT(member) offsetof(VsProfile, member)
#define TIER_FILES_ONLY                                                                            \
    "belongs to a tier file; a workload cannot set its own isolation\n"                            \
    "  remove it, and choose the tier that has what you need"

static const char *const histories[] = {"full", "none", NULL};

static const VsField profile_fields[] = {
    {"name", vs_decode_text, AT(name), "example", .required = true, .accept = accept_name},
    {"tier", vs_decode_integer, AT(tier), "1", .required = true, .most = VS_HIGHEST_TIER},
    /* Gone by now, and listed for the advice on a mistyped key. */
    {"extends", .example = "ralph"},
    {"description", vs_decode_text, AT(description), "One line."},
    {"image", vs_decode_text, AT(image), "python:3.13"},
    {"entrypoint", decode_command, AT(command), "python3 /in/tool.py"},
    {"build", vs_decode_build, AT(build), "{run: npm ci, files: [package*.json]}"},
    {"prepare", vs_decode_text, AT(prepare), "tar xf /in/sample.tar"},
    {"setup", vs_decode_text, AT(setup), "npm ci"},
    {"services", decode_services, AT(services), "{cache: {command: redis-server}}"},
    {"parameters", keep_node, AT(parameters), "{rounds: {type: number}}"},
    {"inputs", decode_inputs, AT(inputs), "[{source: ./tool.py}]"},
    {"include", vs_decode_texts, AT(include), "[tests/certs]"},
    {"release", vs_decode_text, AT(release), VS_OLDER_RELEASE, .accept = accept_release},
    {"packages", vs_decode_texts, AT(packages), "[python3-lz4]", .accept = vs_accept_package},
    {"packs", vs_decode_texts, AT(packs), "[github]", .accept = vs_accept_pack_name},
    {"bundles", vs_decode_texts, AT(bundles), "[wheels]"},
    {"allow", vs_decode_texts, AT(allow), "[api.example.com]", .accept = vs_accept_host},
    {"secrets", vs_decode_texts, AT(secrets), "[EXAMPLE_TOKEN]", .accept = accept_secret},
    {"env", vs_decode_env, AT(env), "{LANG: C.UTF-8}"},
    {"root", vs_decode_boolean, AT(root), "true"},
    {"sudo", vs_decode_boolean, AT(sudo), "true"},
    {"workspace", vs_decode_boolean, AT(workspace), "true"},
    {"screen", vs_decode_boolean, AT(screen), "true"},
    {"release_limits", decode_release_limits, AT(release_limits), "{files_per_run: 16}"},
    {"outputs", vs_decode_texts, AT(screening.outputs), "[totals.csv]", .accept = vs_accept_output},
    {"public", vs_decode_public, AT(screening), "{columns: [region]}"},
    {"patterns", vs_decode_texts, AT(screening.patterns), "['EMP-[0-9]{6}']",
     .accept = vs_accept_pattern},
    {"set", decode_settings, AT(settings), "{rounds: 10}"},
    {"history", vs_decode_choice, AT(lacks_history), "none", .choices = histories},
    {"no_packs", vs_decode_texts, AT(no_packs), "[guardrails]", .accept = vs_accept_pack_name},
    {"publish", vs_decode_texts, AT(publish), "[3000]"},
    {"yara", vs_decode_texts, AT(yara), "[./rules.yar]"},
    {"parent_disk", vs_decode_text, AT(parent_disk), "golden"},
    {"cold", vs_decode_boolean, AT(cold), "true"},
    {"keep_disk", vs_decode_boolean, AT(keep_disk), "true"},
    {"no_state", vs_decode_boolean, AT(no_state), "true"},
    {"stop_timeout", vs_decode_duration, AT(stop_timeout_ms), "30s", .most = VS_DAY_MS},
    VS_LIMIT_FIELDS(VsProfile, false),
    {"substrate", .refusal = TIER_FILES_ONLY},
    {"egress", .refusal = TIER_FILES_ONLY},
    {"credentials", .refusal = TIER_FILES_ONLY},
    {"extraction", .refusal = TIER_FILES_ONLY},
    {NULL},
};

static VsProfile *new_profile(VsTree *tree)
{
    VsProfile *profile = g_new(VsProfile, 1);

    *profile = (VsProfile){
        .tree = tree,
        .tier = -1,
        .inputs = g_array_new(false, false, sizeof(VsProfileInput)),
        .packages = g_ptr_array_new(),
        .packs = g_ptr_array_new(),
        .allow = g_ptr_array_new(),
        .allow_local = g_ptr_array_new(),
        .secrets = g_ptr_array_new(),
        .services = g_ptr_array_new_with_free_func(free_service),
        .bundles = g_ptr_array_new(),
        .include = g_ptr_array_new(),
        .build.files = g_ptr_array_new(),
        .publish = g_ptr_array_new(),
        .no_packs = g_ptr_array_new(),
        .yara = g_ptr_array_new(),
        .stop_timeout_ms = -1,
        .release_limits = {.file_bytes = VS_MIB, .files_per_run = 16, .runs_per_day = 5},
        .screening = vs_screening_keys_new(),
    };
    return profile;
}

VsProfile *vs_profile_new(void)
{
    return new_profile(vs_tree_new());
}

void vs_profile_set(VsProfile *profile, const char *key, const VsNode *value, VsProblems *problems)
{
    vs_field_decode(profile_fields, key, value, profile, problems);
}

static void check_screening(const VsProfile *profile, VsProblems *problems)
{
    static const char *const keys[] = {"release_limits", "outputs", "public", "patterns"};
    const VsNode *root = profile->tree->root;

    for (size_t i = 0; !profile->screen && i < G_N_ELEMENTS(keys); i++) {
        const VsNode *value = vs_node_get(root, keys[i]);
        if (value && !value->null)
            vs_problem(problems, value->place,
                       "\"%s\" counts only in a screened profile\n  add screen: true, or remove it",
                       keys[i]);
    }
    if (profile->screening.outputs->len > profile->release_limits.files_per_run)
        vs_problem(problems, vs_node_get(root, "outputs")->place,
                   "these are more outputs than a run may release\n"
                   "  raise release_limits.files_per_run to %u",
                   profile->screening.outputs->len);
}

VsProfile *vs_profile_load(const char *path, VsProblems *problems)
{
    VsTree *tree = vs_tree_load(path, problems);

    if (!tree)
        return NULL;
    VsProfile *profile = new_profile(tree);
    profile->path = realpath(path, NULL) ?: g_canonicalize_filename(path, NULL);
    vs_profile_extend(tree, problems);
    vs_fields_decode(profile_fields, tree->root, profile, problems);
    if (tree->root->kind == VS_NODE_MAP)
        check_screening(profile, problems);
    return profile;
}

void vs_profile_free(VsProfile *profile)
{
    vs_tree_free(profile->tree);
    g_free(profile->path);
    g_strfreev(profile->command);
    g_strfreev(profile->env);
    g_array_unref(profile->inputs);
    g_ptr_array_unref(profile->packages);
    g_ptr_array_unref(profile->packs);
    g_ptr_array_unref(profile->allow);
    g_ptr_array_unref(profile->allow_local);
    g_ptr_array_unref(profile->secrets);
    g_ptr_array_unref(profile->bundles);
    g_ptr_array_unref(profile->include);
    g_ptr_array_unref(profile->build.files);
    g_ptr_array_unref(profile->publish);
    g_ptr_array_unref(profile->no_packs);
    g_ptr_array_unref(profile->yara);
    g_strfreev(profile->settings);
    g_ptr_array_unref(profile->services);
    vs_screening_keys_clear(&profile->screening);
    g_free(profile);
}
