#include "host/oci/login.h"

#include <string.h>

#include "guest/wire/io.h"
#include "host/base/say.h"
#include "host/base/tool.h"
#include "host/image/blank.h"

#define DOCKER_HUB_KEY "https://index.docker.io/v1/"

/* In the order of containers-auth.json(5). */
static GStrv list_files(void)
{
    const char *chosen = g_getenv("REGISTRY_AUTH_FILE"), *runtime = g_getenv("XDG_RUNTIME_DIR");
    const char *docker = g_getenv("DOCKER_CONFIG");
    GStrv files = g_new0(char *, 4);

    if (chosen && *chosen) {
        files[0] = g_strdup(chosen);
        return files;
    }
    files[0] = runtime ? g_build_filename(runtime, "containers/auth.json", NULL)
                       : g_strdup_printf("/run/containers/%u/auth.json", getuid());
    files[1] = g_build_filename(g_get_user_config_dir(), "containers/auth.json", NULL);
    files[2] = docker ? g_build_filename(docker, "config.json", NULL)
                      : g_build_filename(g_get_home_dir(), ".docker/config.json", NULL);
    return files;
}

/* A key may be a URL, or name a part of the registry. */
static bool is_for(const char *key, const char *registry)
{
    const char *scheme_end = strstr(key, "://"), *start = scheme_end ? scheme_end + 3 : key;
    g_autofree char *host = g_strndup(start, strcspn(start, "/"));
    bool is_hub = g_str_equal(host, "index.docker.io") || g_str_equal(host, "registry-1.docker.io");

    return g_ascii_strcasecmp(is_hub ? "docker.io" : host, registry) == 0;
}

/* A helper fails when it has no login, and then the pull is anonymous. */
static json_t *ask_helper(const char *name, const char *registry)
{
    g_autofree char *program = g_strconcat("docker-credential-", name, NULL);
    g_autofree char *path = g_find_program_in_path(program);
    g_auto(GStrv) environment = g_get_environ();
    vs_autofd int question =
        vs_text_as_file(g_str_equal(registry, "docker.io") ? DOCKER_HUB_KEY : registry);
    vs_autofd int output = vs_text_as_file("");

    if (!path)
        vs_say("pulling without a login, as %s is not on PATH", program);
    if (!path || question < 0 || output < 0 ||
        !vs_tool_run(&(VsTool){.argv = (const char *[]){path, "get", NULL},
                               .envp = (const char **)environment,
                               .input = question,
                               .output = output},
                     NULL))
        return NULL;
    lseek(output, 0, SEEK_SET);

    g_autoptr(json_t) answer = json_loadfd(output, 0, NULL);
    const char *user = vs_json_string(answer, "Username"),
               *secret = vs_json_string(answer, "Secret");
    bool is_token = g_str_equal(user, "<token>");
    g_autofree char *pair = g_strconcat(user, ":", is_token ? "" : secret, NULL);
    g_autofree char *encoded = g_base64_encode((const guchar *)pair, strlen(pair));
    return *secret
               ? json_pack("{ss ss*}", "auth", encoded, "identitytoken", is_token ? secret : NULL)
               : NULL;
}

static void take_logins(json_t *logins, json_t *file, const char *registry)
{
    const char *helper = vs_json_string(file, "credsStore"), *key;
    json_t *value;

    json_object_foreach (json_object_get(file, "credHelpers"), key, value) {
        if (is_for(key, registry) && json_is_string(value))
            helper = json_string_value(value);
    }
    json_object_foreach (json_object_get(file, "auths"), key, value) {
        if (is_for(key, registry) && *vs_json_string(value, "auth"))
            json_object_set(logins, key, value);
    }

    json_t *answer = *helper ? ask_helper(helper, registry) : NULL;
    if (answer)
        json_object_set_new(logins, registry, answer);
}

json_t *vs_oci_login(const char *registry, GError **error)
{
    g_auto(GStrv) files = list_files();
    g_autoptr(json_t) logins = json_object();

    for (char **path = files; *path && !json_object_size(logins); path++) {
        json_error_t why;

        if (access(*path, R_OK) != 0)
            continue;

        /* Jansson's own message would quote the file. */
        g_autoptr(json_t) file = json_load_file(*path, 0, &why);
        if (!file && why.position > 0)
            return vs_refuse(error, "%s:%d: this is not JSON\n  mend the file, or log in again",
                             *path, why.line),
                   NULL;
        take_logins(logins, file, registry);
    }
    return json_pack("{sO}", "auths", logins);
}
