#include "host/image/recipe.h"

#include <fcntl.h>
#include <string.h>

#include "guest/wire/io.h"
#include "host/base/interrupt.h"
#include "host/base/platform.h"
#include "host/base/say.h"
#include "host/base/sha256.h"
#include "host/base/tool.h"
#include "host/base/units.h"
#include "host/image/build_site.h"
#include "host/image/mirrors.h"
#include "host/store/files.h"
#include "host/store/paths.h"

#define GROUP "recipe"
#define BUILD_SPACE (UINT64_C(1) << 30)

static char *read_seed_file(const char *name, GString *identity, GError **error)
{
    g_autofree char *folder = vs_shipped_path("seed"), *text = NULL;
    g_autofree char *path = g_build_filename(folder, name, NULL);

    if (!g_file_get_contents(path, &text, NULL, error))
        return NULL;
    g_string_append(identity, text);
    return g_steal_pointer(&path);
}

VsRecipe *vs_recipe_load(const char *name, const char *release, char *const *extra_packages,
                         GError **error)
{
    g_autoptr(VsRecipe) recipe = g_new0(VsRecipe, 1);
    g_autoptr(GString) identity = g_string_new(NULL);
    g_autofree char *file = g_strconcat(name, ".recipe", NULL);
    g_autofree char *path = read_seed_file(file, identity, error);

    recipe->keys = g_key_file_new();
    if (!path || !g_key_file_load_from_data(recipe->keys, identity->str, identity->len, 0, error))
        return NULL;
    g_autofree char *finish = g_key_file_get_string(recipe->keys, GROUP, "finish", NULL);
    if (finish && !(recipe->finish = read_seed_file(finish, identity, error)))
        return NULL;

    recipe->release = release ?: VS_DEFAULT_RELEASE;
    g_string_append_printf(identity, "\nrelease %s", recipe->release);

    g_auto(GStrv) own = vs_recipe_list(recipe, "packages");
    g_autoptr(GStrvBuilder) extra = g_strv_builder_new();
    for (; extra_packages && *extra_packages; extra_packages++)
        if (!g_strv_contains((const char *const *)own, *extra_packages)) {
            g_strv_builder_add(extra, *extra_packages);
            g_string_append_printf(identity, "\n%s", *extra_packages);
        }
    recipe->extra_packages = g_strv_builder_end(extra);
    recipe->key = vs_cache_key(identity->str);
    return g_steal_pointer(&recipe);
}

void vs_recipe_free(VsRecipe *recipe)
{
    if (!recipe)
        return;
    g_key_file_unref(recipe->keys);
    g_strfreev(recipe->extra_packages);
    g_free(recipe->finish);
    g_free(recipe->key);
    g_free(recipe);
}

GStrv vs_recipe_list(const VsRecipe *recipe, const char *key)
{
    return g_key_file_get_string_list(recipe->keys, GROUP, key, NULL, NULL) ?: g_new0(char *, 1);
}

static bool has_subordinate_ids(const char *table)
{
    g_autofree char *text = NULL;

    if (!g_file_get_contents(table, &text, NULL, NULL))
        return false;
    g_autofree char *lines = g_strconcat("\n", text, NULL);
    g_autofree char *entry = g_strconcat("\n", g_get_user_name(), ":", NULL);
    return strstr(lines, entry);
}

static bool check_user(GError **error)
{
    g_autofree char *mapper = vs_tool_find("newuidmap");

    if (geteuid() == 0)
        return true;
    if (!mapper)
        return vs_fail_missing(error, "newuidmap, which builds images without root,", "uidmap");
    if (!has_subordinate_ids("/etc/subuid") || !has_subordinate_ids("/etc/subgid"))
        return vs_fail(error,
                       "building an image without root needs subordinate ids, and %s has none\n"
                       "  sudo usermod --add-subuids 600000000-600065535 "
                       "--add-subgids 600000000-600065535 %s",
                       g_get_user_name(), g_get_user_name());
    return true;
}

bool vs_recipe_check_user(GError **error)
{
    if (!vs_host_has(VS_HOST_DEBIAN_KEYRING))
        return vs_fail_missing(error, "Debian's archive keyring", "debian-archive-keyring");
    return check_user(error);
}

static void add_each(GPtrArray *argv, const char *option, char *const *values)
{
    for (; *values; values++)
        g_ptr_array_add(argv, g_strconcat(option, *values, NULL));
}

static void add_recipe_values(GPtrArray *argv, const char *option, const VsRecipe *recipe,
                              const char *key)
{
    g_auto(GStrv) values = vs_recipe_list(recipe, key);

    add_each(argv, option, values);
}

static GPtrArray *bootstrap_arguments(const VsRecipe *recipe, char *const *sources)
{
    GPtrArray *argv = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *variant = g_key_file_get_string(recipe->keys, GROUP, "variant", NULL);

    add_each(argv, "",
             (char *[]){"mmdebstrap", "--mode=unshare", "--format=tar", "--architectures=amd64",
                        "--aptopt=Acquire::Retries \"3\"", "--dpkgopt=force-unsafe-io", NULL});
    /* Another distribution's apt does not trust Debian's keys, and finding that out takes gpg. */
    g_ptr_array_add(argv, g_strconcat("--keyring=", vs_host_path(VS_HOST_DEBIAN_KEYRING), NULL));
    g_ptr_array_add(argv, g_strdup("--skip=check/signed-by"));
    add_recipe_values(argv, "--variant=", recipe, "variant");
    add_recipe_values(argv, "--include=", recipe, "packages");
    add_each(argv, "--include=", recipe->extra_packages);
    add_recipe_values(argv, "--dpkgopt=", recipe, "dpkg-options");
    if (recipe->finish) {
        /* "upload" reads the script as the user, who can reach it; mmdebstrap's ids may not. */
        g_autofree char *quoted = g_shell_quote(recipe->finish);
        g_autofree char *upload = g_strconcat("upload ", quoted, " /finish", NULL);
        add_each(argv, g_strcmp0(variant, "extract") ? "--customize-hook=" : "--extract-hook=",
                 (char *[]){upload, "chroot \"$1\" sh /finish", "rm \"$1/finish\"", NULL});
    }
    add_each(argv, "", (char *[]){(char *)recipe->release, "-", NULL});
    add_each(argv, "", sources);
    g_ptr_array_add(argv, NULL);
    return argv;
}

static void show_progress(const char *line, void *missing)
{
    static const char *const steps[] = {"running apt-get update", "downloading", "extracting",
                                        "installing", "creating tarball"};
    static const char unknown[] = "E: Unable to locate package ";

    if (g_str_has_prefix(line, unknown))
        g_string_append_printf(missing, " \"%s\"", line + strlen(unknown));
    for (size_t i = 0; i < G_N_ELEMENTS(steps); i++)
        if (g_str_has_prefix(line, "I: ") && g_str_has_prefix(line + 3, steps[i]))
            vs_say("  %s", line + 3);
}

static bool check_space(const char *folder, GError **error)
{
    uint64_t available = vs_free_space(folder);
    g_autofree char *shown = vs_format_size(available);

    return available >= BUILD_SPACE ||
           vs_refuse(error,
                     "building an image needs 1 GiB of disk at %s, and %s is free\n"
                     "  free some space there",
                     folder, shown);
}

VsToolRun *vs_squashfs_packer(int archive, const char *squashfs, GError **error)
{
    /* lz4, because the guest may have to decompress under emulation. */
    const char *argv[] = {"tar2sqfs",   "--quiet",   "--compressor", "lz4",
                          "--defaults", "mode=0755", squashfs,       NULL};

    return vs_tool_start(&(VsTool){.argv = argv, .package = "squashfs-tools-ng", .input = archive},
                         error);
}

bool vs_recipe_build(const VsRecipe *recipe, const char *squashfs, GError **error)
{
    g_autofree char *folder = g_path_get_dirname(squashfs);

    if (!vs_recipe_check_user(error) || !check_space(folder, error) ||
        !check_space(VS_BUILD_SITES, error))
        return false;

    g_autoptr(VsDebianSources) sources = vs_debian_sources(recipe->release, false, error);
    g_autoptr(VsBuildSite) site = sources ? vs_build_site_open(error) : NULL;
    if (!site)
        return false;

    g_autoptr(GPtrArray) argv = bootstrap_arguments(recipe, sources->lines);
    g_auto(GStrv) envp = g_environ_setenv(vs_host_apt_environment(), "TMPDIR", site->path, true);
    int archive[2];
    if (pipe2(archive, O_CLOEXEC) != 0)
        return vs_fail_errno(error, "cannot create a pipe");
    VsToolRun *packer = vs_squashfs_packer(archive[0], squashfs, error);
    VsToolRun *bootstrap = NULL;
    if (packer)
        bootstrap = vs_tool_start(&(VsTool){.argv = (const char **)argv->pdata,
                                            .package = "mmdebstrap",
                                            .envp = (const char **)envp,
                                            .output = archive[1],
                                            .lock = site->lock,
                                            .mounts = true},
                                  error);
    vs_close(&archive[0]);
    vs_close(&archive[1]);

    g_autoptr(GString) missing = g_string_new(NULL);
    bool ok = bootstrap && vs_tool_finish(bootstrap, show_progress, missing, error);
    if (packer && !vs_tool_finish(packer, NULL, NULL, ok ? error : NULL))
        ok = false;
    if (!ok && missing->len) {
        g_clear_error(error);
        return vs_refuse(error,
                         "the guest's Debian release has no package%s\n"
                         "  look the name up with apt-cache search",
                         missing->str);
    }
    if (!ok && sources->default_security && vs_interrupt_check(NULL))
        g_prefix_error(error,
                       "an image needs Debian's security updates; if their default source is "
                       "out of reach, add your mirror of them to apt\n");
    return ok;
}
