/* The operator's micromamba, with their configuration, only chooses the files. To install them it
 * would run their scripts on the host. */
#include "host/image/conda.h"

#include <fcntl.h>
#include <string.h>

#include "guest/wire/io.h"
#include "host/base/say.h"
#include "host/base/sha256.h"
#include "host/base/tool_json.h"
#include "host/image/download.h"
#include "host/image/registry.h"
#include "host/store/files.h"

#define CACHE "conda"
#define KEPT_SETS 8
#define MANIFEST_FORMAT 1
#define MANIFEST "manifest.json"
/* That of the oldest guest release, whatever the host has. */
#define GUEST_GLIBC "2.36"

char *vs_conda_name(const char *spec)
{
    return g_regex_match_simple("^[a-z0-9][a-z0-9._-]{0,100}(=[0-9][0-9a-z.]{0,40})?"
                                "(?<!\\.conda|\\.tar\\.bz2)$",
                                spec, G_REGEX_DOLLAR_ENDONLY | G_REGEX_RAW, 0)
               ? g_strndup(spec, strcspn(spec, "="))
               : NULL;
}

static char *find_solver(const char *spec, GError **error)
{
    /* Their shell hooks define a function and this variable, and leave PATH alone. */
    const char *hooked = g_getenv("MAMBA_EXE") ?: "";
    char *solver = vs_operator_program("micromamba") ?: vs_operator_program("mamba");

    if (!solver && g_path_is_absolute(hooked))
        return g_strdup(hooked);
    if (!solver)
        vs_refuse(error,
                  "a pack takes %s from conda-forge, and this host has no micromamba or mamba\n"
                  "  put one on your PATH; or leave out the pack, and give --image an image that "
                  "has the program",
                  spec);
    return solver;
}

/* The packages' records, in the order of installation. */
static json_t *solve(const char *spec, const char *folder, GError **error)
{
    g_autofree char *solver = find_solver(spec, error);
    g_autofree char *prefix = g_build_filename(folder, "never-made", NULL);
    g_auto(GStrv) envp =
        g_environ_setenv(g_get_environ(), "CONDA_OVERRIDE_GLIBC", GUEST_GLIBC, true);
    const char *argv[] = {
        solver,      "create",      "--dry-run",  "--json",   "--yes",
        "--prefix",  prefix,        "--platform", "linux-64", "--override-channels",
        "--channel", "conda-forge", spec,         NULL};
    g_autoptr(GError) cause = NULL;

    if (!solver)
        return NULL;

    g_autoptr(json_t) plan = vs_tool_json(
        (VsTool){.argv = argv, .package = "micromamba", .envp = (const char **)envp}, &cause);
    json_t *records = json_object_get(json_object_get(plan, "actions"), "LINK");
    if (json_array_size(records))
        return json_incref(records);
    vs_error(error, cause ? cause->code : VS_ERROR_FAILED, 0,
             "cannot find %s in conda-forge%s\n  check that micromamba search -c conda-forge %s "
             "works here",
             spec, cause ? strchrnul(cause->message, '\n') : "", spec);
    return NULL;
}

static char *archive_path(const char *folder, size_t index)
{
    return g_strdup_printf("%s/%zu", folder, index);
}

static bool fetch(const json_t *record, const char *path, GError **error)
{
    vs_autofd int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    char found[VS_SHA256_HEX_SIZE];

    if (file < 0)
        return vs_fail_errno(error, "cannot create %s", path);
    if (!vs_download(vs_json_string(record, "url"), file, error)) {
        g_prefix_error(error, "cannot download %s: ", vs_json_string(record, "fn"));
        return false;
    }
    return vs_sha256_file(path, found, error) &&
           (g_str_equal(found, vs_json_string(record, "sha256")) ||
            vs_fail(error,
                    "%s does not match the hash in conda-forge's index\n"
                    "  try again, and check your mirror",
                    vs_json_string(record, "fn")));
}

static bool build(const char *folder, char **entry_name, void *spec, GError **error)
{
    g_autofree char *name = vs_conda_name(spec);
    g_autofree char *path = g_build_filename(folder, MANIFEST, NULL);
    g_autoptr(GString) identity = g_string_new(spec);
    const char *version = "";

    vs_say("fetching %s from conda-forge; this happens once", (char *)spec);
    g_autoptr(json_t) records = solve(spec, folder, error);
    if (!records)
        return false;
    for (size_t i = 0; i < json_array_size(records); i++) {
        const json_t *record = json_array_get(records, i);
        g_autofree char *archive = archive_path(folder, i);

        if (!fetch(record, archive, error))
            return false;
        g_string_append(identity, vs_json_string(record, "sha256"));
        if (g_str_equal(vs_json_string(record, "name"), name))
            version = vs_json_string(record, "version");
    }

    g_autoptr(json_t) manifest = json_pack("{si si s{ss ss ss}}", "format", MANIFEST_FORMAT,
                                           "archives", (int)json_array_size(records), "package",
                                           "name", name, "asked", spec, "version", version);
    *entry_name = vs_cache_key(identity->str);
    return vs_store_json(path, manifest, error);
}

VsCondaSet *vs_conda_set_get(const char *spec, bool rebuild, GError **error)
{
    g_autofree char *key = vs_cache_key(spec), *name = vs_conda_name(spec);
    VsCacheRequest request = {
        CACHE,  key, build, (void *)spec, "waiting for another voidseal to fetch a program",
        rebuild};
    VsCacheEntry *entry = vs_cache_get(&request, error);

    if (!entry)
        return NULL;
    vs_cache_trim(CACHE, KEPT_SETS);

    g_autofree char *path = g_build_filename(entry->path, MANIFEST, NULL);
    VsCondaSet set = {.entry = entry, .manifest = vs_load_json(path, MANIFEST_FORMAT, NULL)};
    if (!set.manifest) {
        vs_cache_discard(entry);
        vs_fail(error, "the cached %s was damaged, and has been removed\n  try again", spec);
        return NULL;
    }

    size_t count = vs_json_integer(set.manifest, "archives");
    set.home = g_build_filename(VS_CONDA_HOME, name, NULL);
    set.archives = g_new0(char *, count + 1);
    for (size_t i = 0; i < count; i++)
        set.archives[i] = archive_path(entry->path, i);
    return g_memdup2(&set, sizeof set);
}

void vs_conda_set_free(VsCondaSet *set)
{
    vs_cache_entry_free(set->entry);
    g_free(set->home);
    g_strfreev(set->archives);
    json_decref(set->manifest);
    g_free(set);
}
