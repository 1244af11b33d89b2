/* Asks apt, npm and pip themselves, so that their own rules of precedence and defaults apply. They
 * run in /, where no project's file is found. */
#include "host/image/registry.h"

#include <string.h>
#include <unistd.h>

#include "host/base/json.h"
#include "host/base/platform.h"
#include "host/base/tool_json.h"
#include "host/image/mirrors.h"
#include "host/store/paths.h"

const char *const vs_registry_names[] = {"none",  "apt",   "npm", "pypi", "go",
                                         "cargo", "maven", "uv",  NULL};

GStrv vs_registry_grants(const VsRegistry *registry)
{
    GStrv grants = g_new0(char *, g_strv_length(registry->hosts) + 1);

    for (size_t i = 0; registry->hosts[i]; i++)
        grants[i] = g_strconcat("GET,HEAD ", registry->hosts[i], NULL);
    return grants;
}

void vs_registry_free(VsRegistry *registry)
{
    if (!registry)
        return;
    g_free(registry->setting);
    g_free(registry->extra);
    g_strfreev(registry->hosts);
    g_free(registry);
}

char *vs_operator_program(const char *name)
{
    g_auto(GStrv) folders = g_strsplit(g_getenv("PATH") ?: VS_SYSTEM_PATH, ":", -1);

    /* A relative entry would lead into the project, where a workload may have written. */
    for (char **folder = folders; *folder; folder++) {
        g_autofree char *path = g_build_filename(*folder, name, NULL);
        if (g_path_is_absolute(path) && access(path, X_OK) == 0)
            return g_steal_pointer(&path);
    }
    return NULL;
}

char *vs_operator_npm(GError **error)
{
    char *npm = vs_operator_program("npm");

    if (!npm)
        vs_error_set_missing(error, "npm, which a pack needs on this host's PATH,", "npm");
    return npm;
}

/* Notes the host of a web address, and returns the address without credentials; or NULL. */
static char *take_address(const char *text, GPtrArray *hosts)
{
    /* The tools accept passwords that a strict parser would not. */
    const char *start = strstr(text, "://"), *at = NULL;

    if (!start || !(g_str_has_prefix(text, "http://") || g_str_has_prefix(text, "https://")))
        return NULL;
    start += strlen("://");
    at = memrchr(start, '@', strcspn(start, "/"));

    const char *host = at ? at + 1 : start;
    g_autofree char *name = g_strndup(host, strcspn(host, "/?#"));
    if (!g_ptr_array_find_with_equal_func(hosts, name, g_str_equal, NULL))
        g_ptr_array_add(hosts, g_steal_pointer(&name));
    return g_strdup_printf("%.*s%.*s", (int)(start - text), text, (int)strcspn(host, "?#"), host);
}

static char *take_sources(char *const *lines, GPtrArray *hosts)
{
    GString *sources = g_string_new(NULL);

    for (; *lines; lines++) {
        g_auto(GStrv) words = g_strsplit(*lines, " ", 3);
        g_autofree char *address = g_strv_length(words) == 3 ? take_address(words[1], hosts) : NULL;
        if (address)
            g_string_append_printf(sources, "%sdeb %s %s", sources->len ? "\n" : "", address,
                                   words[2]);
    }
    return g_string_free(sources, false);
}

static char *ask_apt(const char *release, GPtrArray *hosts, GError **error)
{
    g_autoptr(VsDebianSources) sources = vs_debian_sources(release, true, error);

    return sources ? take_sources(sources->lines, hosts) : NULL;
}

static GStrv ask_program(const char *const *argv, const char *tool, GError **error)
{
    g_auto(GStrv) envp = g_get_environ();
    g_autofree char *text = vs_tool_capture(
        &(VsTool){.argv = argv, .package = tool, .envp = (const char **)envp}, error);

    return text ? g_strsplit(text, "\n", -1) : NULL;
}

static char *no_registry(const char *tool, GError **error)
{
    vs_refuse(error, "this host's %s is not set to an http or https registry\n  see %s config list",
              tool, tool);
    return NULL;
}

/* To go on without it would have its private names asked of the public registry. */
static char *unreachable(const char *tool, const char *what, GError **error)
{
    vs_refuse(error,
              "this host's %s has %s that is not an http or https address, so a guest cannot use "
              "it\n  serve it over HTTP, or take it out; see %s config list",
              tool, what, tool);
    return NULL;
}

/* npm prints KEY = "VALUE" for each setting in force, with *** for what looks like a credential. */
static char *ask_npm(GPtrArray *hosts, GString *extra, GError **error)
{
    g_autofree char *npm = vs_operator_npm(error), *setting = NULL;
    const char *argv[] = {npm,         "config",       "list", "--long", "--no-update-notifier",
                          "--no-json", "--logs-max=0", NULL};
    g_auto(GStrv) lines = npm ? ask_program(argv, "npm", error) : NULL;

    if (!lines)
        return NULL;
    for (char **line = lines; *line; line++) {
        g_auto(GStrv) words = g_strsplit(*line, " = ", 2);
        bool is_scope = **line == '@' && g_str_has_suffix(words[0], ":registry");

        if (!is_scope && !g_str_has_prefix(*line, "registry = "))
            continue;
        g_autoptr(json_t) value = json_loads(words[1] ?: "", JSON_DECODE_ANY, NULL);
        g_autofree char *address = take_address(json_string_value(value) ?: "", hosts);
        if (is_scope && !address)
            return unreachable("npm", "a scope's registry", error);
        if (is_scope)
            g_string_append_printf(extra, "%s=%s\n", words[0], address);
        else if (!setting)
            setting = g_steal_pointer(&address);
    }
    if (setting && strstr(setting, "***")) {
        vs_refuse(error, "npm will not show its registry\n  if the address holds a credential, "
                         "move that to an _auth or _authToken line; see npm help npmrc");
        return NULL;
    }
    return g_steal_pointer(&setting) ?: no_registry("npm", error);
}

static char *ask_pip(GPtrArray *hosts, GString *extra, GError **error)
{
    g_autofree char *python = vs_operator_program("python3"), *setting = NULL;
    g_autofree char *script = vs_shipped_path("seed/ask-pip.py");
    const char *argv[] = {python ?: "python3", "-I", script, NULL};
    g_auto(GStrv) lines = ask_program(argv, "pip", error);

    if (!lines) {
        g_prefix_error(error, "cannot follow this host's settings for pip: ");
        return NULL;
    }
    for (char **line = lines; *line; line++) {
        g_autofree char *address =
            take_address(strchr(*line, ' ') ? strchr(*line, ' ') + 1 : "", hosts);

        if (g_str_has_prefix(*line, "index ") && !setting)
            setting = g_steal_pointer(&address);
        if (g_str_has_prefix(*line, "extra ") && !address)
            return unreachable("pip", "an extra index", error);
        if (g_str_has_prefix(*line, "extra "))
            g_string_append_printf(extra, "%s%s", extra->len ? " " : "", address);
    }
    return g_steal_pointer(&setting) ?: no_registry("pip", error);
}

/* The system's Python, since a version manager's may be too old to read TOML. */
static char *ask_toolchain(const char *tool, GPtrArray *hosts, GError **error)
{
    g_autofree char *script = vs_shipped_path("seed/ask-toolchain.py");
    const char *argv[] = {"python3", "-I", script, tool, NULL};
    g_auto(GStrv) envp = g_get_environ();
    g_autoptr(json_t) answer = vs_tool_json(
        (VsTool){.argv = argv, .package = "python3", .envp = (const char **)envp}, error);
    const json_t *names = json_object_get(answer, "hosts");

    if (!answer) {
        g_prefix_error(error, "cannot follow this host's settings for %s: ", tool);
        return NULL;
    }
    for (size_t i = 0; i < json_array_size(names); i++)
        g_ptr_array_add(hosts, g_strdup(json_string_value(json_array_get(names, i)) ?: ""));
    return g_strdup(vs_json_string(answer, "setting"));
}

VsRegistry *vs_registry_ask(VsRegistryKind kind, const char *release, GError **error)
{
    g_autoptr(VsRegistry) registry = g_new(VsRegistry, 1);
    GPtrArray *hosts = g_ptr_array_new();
    GString *extra = g_string_new(NULL);

    registry->setting = kind == VS_REGISTRY_APT   ? ask_apt(release, hosts, error)
                        : kind == VS_REGISTRY_NPM ? ask_npm(hosts, extra, error)
                        : kind == VS_REGISTRY_PYPI
                            ? ask_pip(hosts, extra, error)
                            : ask_toolchain(vs_registry_names[kind], hosts, error);
    registry->extra = g_string_free(extra, !extra->len);
    g_ptr_array_add(hosts, NULL);
    registry->hosts = (GStrv)g_ptr_array_free(hosts, false);
    return registry->setting ? g_steal_pointer(&registry) : NULL;
}
