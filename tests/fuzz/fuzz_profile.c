/* A YAML file as a profile, on to its plan, and as a pack. */
#include <sys/stat.h>

#include "engine/spec/pack.h"
#include "engine/spec/profile.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/scratch.h"

typeof(vs_registry_ask) __wrap_vs_registry_ask;

/* The real one runs the host's package managers. */
VsRegistry *__wrap_vs_registry_ask(G_GNUC_UNUSED VsRegistryKind kind,
                                   G_GNUC_UNUSED const char *release, G_GNUC_UNUSED GError **error)
{
    VsRegistry registry = {.setting = g_strdup("https://a.test/"),
                           .extra = g_strdup("https://a.test/b"),
                           .hosts = g_strsplit("a.test", " ", -1)};

    return g_memdup2(&registry, sizeof registry);
}

static void prepare(void)
{
    static const char base[] = "name: base\ntier: 2\nscreen: true\nentrypoint: [a]\n"
                               "packages: [jq]\nenv: {A: b}\n";

    if (mkdir(scratch_path("home"), 0700) != 0)
        return;
    g_setenv("HOME", scratch_path("home"), true);
    g_setenv("VOIDSEAL_HOME", scratch_path("home"), true);
    scratch_write("tool", "text", 4);
    scratch_write(".env", "text", 4);
    scratch_write("base.yaml", base, strlen(base));
}

static bool is_outside(const VsNode *path)
{
    return path && path->text &&
           (*path->text == '/' || *path->text == '~' || strstr(path->text, ".."));
}

/* Plans and packs look at the files that they name, which must be the target's own. */
static bool names_other_files(const VsTree *tree)
{
    for (guint i = 0; i < tree->nodes->len; i++) {
        const VsNode *node = tree->nodes->pdata[i];

        if (node->kind != VS_NODE_MAP)
            continue;
        if (is_outside(vs_node_get(node, "source")) ||
            (vs_node_get(tree->root, "parameters") && is_outside(vs_node_get(node, "default"))))
            return true;

        const VsNode *inputs = vs_node_get(node, "inputs");
        for (guint j = 0; inputs && inputs->values && j < inputs->values->len; j++)
            if (is_outside(inputs->values->pdata[j]))
                return true;
    }
    return false;
}

static bool is_file_name(const char *name)
{
    return *name && !strpbrk(name, "/\n\33") && !g_str_equal(name, ".") && !g_str_equal(name, "..");
}

static void check_env(char *const *env)
{
    for (; env && *env; env++)
        require(strcspn(*env, "=") && strchr(*env, '='));
}

/* No profile gets more than its tier allows. */
static void check_plan(const VsSpec *spec)
{
    bool is_offline = spec->tier >= 2 || spec->policy.screen;

    require(spec->tier >= 0 && spec->tier <= 3 && is_file_name(spec->profile));
    require(spec->policy.substrate == VS_SUBSTRATE_VM || (spec->tier == 0 && !spec->policy.screen));
    require(!is_offline || (spec->policy.quarantine && !spec->policy.egress && !spec->online));
    require(!is_offline || (!*spec->allow && !*spec->pack_allow && !*spec->kept));
    require((spec->tier == 1 && !is_offline) || (!spec->policy.credentials && !*spec->secrets));
    require((spec->tier == 1 && !is_offline) || !spec->doors->len);
    require(!*spec->allow_local && !*spec->include);
    require(spec->memory && spec->disk && spec->cpus && spec->timeout_ms > 0);
    check_env(spec->env);
    for (char **package = spec->packages; *package; package++)
        require(g_ascii_isalnum(**package) && !strpbrk(*package, " \n/,"));
    for (guint i = 0; i < spec->inputs->len; i++) {
        const VsInput *input = spec->inputs->pdata[i];

        require(is_file_name(input->name) && !g_str_has_suffix(input->source, "/.env"));
    }
}

static bool check_pack(const char *path)
{
    g_autoptr(VsProblems) problems = vs_problems_new();
    g_autoptr(VsPack) pack = vs_pack_load(path, problems);

    if (!vs_problems_check(problems, NULL))
        return false;
    check_env(pack->env);
    for (guint i = 0; i < pack->files->len; i++) {
        const VsPackFile *file = &g_array_index(pack->files, VsPackFile, i);
        g_autofree char *closed = g_strconcat(file->path->text, "/", NULL);

        require(!strstr(closed, "/../") && !file->text != !file->link);
    }
    for (int tier = 1; tier <= 2; tier++) {
        VsRequest request = {.tier = tier == 1 ? "1" : "2",
                             .packs = (char *[]){(char *)path, NULL},
                             .describing = true};
        g_autoptr(VsSpec) spec = vs_spec_make(&request, NULL);

        require(!spec || tier == 1 || (!spec->doors->len && !*spec->pack_allow && !*spec->secrets));
    }
    return true;
}

static bool has_base(const char *path)
{
    g_autoptr(VsProblems) problems = vs_problems_new();
    g_autoptr(VsTree) tree = vs_tree_load(path, problems);

    return tree && vs_node_get(tree->root, "extends");
}

bool fuzz(const char *data, size_t size)
{
    prepare();

    const char *path = scratch_write("fuzzed.yaml", data, size);
    g_autoptr(VsProblems) problems = vs_problems_new();
    g_autoptr(VsProfile) profile = vs_profile_load(path, problems);
    g_autoptr(GError) error = NULL;

    require(profile || problems->messages->len);
    /* Each problem says where it is, which may be in a profile that this one extends. */
    for (guint i = 0; i < problems->messages->len; i++) {
        const char *message = problems->messages->pdata[i];

        require(g_str_has_prefix(message, path) || (*message == '/' && has_base(path)));
    }
    if (!profile || names_other_files(profile->tree))
        return false;
    if (profile->tier < 0)
        return check_pack(path);

    g_autoptr(VsSpec) spec =
        vs_spec_make(&(VsRequest){.profile = (char *)path, .describing = true}, &error);
    require(spec ? !problems->messages->len : error->code == VS_ERROR_REFUSED);
    if (spec)
        check_plan(spec);
    if (spec && profile->tree->base &&
        g_str_equal(profile->tree->base->path, scratch_path("base.yaml")))
        require(spec->tier >= 2 && spec->policy.screen);
    return spec;
}
