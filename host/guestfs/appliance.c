#include "host/guestfs/appliance.h"

#include <sys/stat.h>

#include "host/base/platform.h"
#include "host/base/say.h"
#include "host/base/sha256.h"
#include "host/base/tool.h"
#include "host/guestfs/guestfs.h"
#include "host/image/recipe.h"
#include "host/store/files.h"

bool vs_guestfs_check(GError **error)
{
    if (vs_host_has(VS_HOST_GUESTFS_INGREDIENTS))
        return true;

    g_autofree char *install = vs_install_command("libguestfs-dev");
    return vs_fail(error,
                   "libguestfs is not installed\n  %s && make\n"
                   "  with voidseal's .deb, installing libguestfs0 is enough",
                   install);
}

/* The guest's kernel, since the host may have none that this user can read. Returns its version. */
static char *unpack_kernel(const VsRecipe *recipe, const char *root, GError **error)
{
    g_autofree char *squashfs = g_build_filename(root, "packages.squashfs", NULL);
    g_autofree char *modules = g_build_filename(root, "lib/modules", NULL);
    const char *unpack_argv[] = {"rdsquashfs", "--quiet",       "--no-dev", "--unpack-path",
                                 "/",          "--unpack-root", root,       squashfs,
                                 NULL};

    if (!vs_make_folder(root, error) || !vs_recipe_build(recipe, squashfs, error) ||
        !vs_tool_run(&(VsTool){.argv = unpack_argv, .package = "squashfs-tools-ng"}, error))
        return NULL;
    g_auto(GStrv) versions = vs_list_folder(modules);
    if (!*versions) {
        vs_fail(error, "Debian's kernel package has no modules");
        return NULL;
    }
    return g_strdup(*versions);
}

static bool run_supermin(const char *root, const char *version, const char *target, GError **error)
{
    g_autofree char *kernel = g_strdup_printf("SUPERMIN_KERNEL=%s/boot/vmlinuz-%s", root, version);
    g_autofree char *modules = g_strdup_printf("SUPERMIN_MODULES=%s/lib/modules/%s", root, version);
    g_autofree char *named = g_strconcat("SUPERMIN_KERNEL_VERSION=", version, NULL);
    const char *path = "PATH=" VS_SYSTEM_PATH;
    const char *ingredients = vs_host_path(VS_HOST_GUESTFS_INGREDIENTS);
    const char *envp[] = {path, "LC_ALL=C", kernel, modules, named, NULL};
    const char *argv[] = {"supermin", "--build", "--copy-kernel", "--format",  "ext2", "--host-cpu",
                          "x86_64",   "-o",      target,          ingredients, NULL};

    return vs_tool_run(&(VsTool){.argv = argv, .package = "supermin", .envp = envp}, error);
}

/* The file README.fixed is how libguestfs knows an appliance that is ready made. */
static bool open_to_cells(const char *target, GError **error)
{
    g_autofree char *marker = g_build_filename(target, "README.fixed", NULL);

    if (!vs_store_bytes(marker, "", 0, error))
        return false;
    g_auto(GStrv) names = vs_list_folder(target);
    for (char **name = names; *name; name++) {
        g_autofree char *path = g_build_filename(target, *name, NULL);
        if (chmod(path, 0444) != 0)
            return vs_fail_errno(error, "cannot finish %s", path);
    }
    return chmod(target, 0755) == 0 || vs_fail_errno(error, "cannot finish %s", target);
}

static bool build(const char *folder, G_GNUC_UNUSED char **name, void *recipe, GError **error)
{
    g_autofree char *root = g_build_filename(folder, "kernel", NULL);
    g_autofree char *target = g_build_filename(folder, VS_APPLIANCE_FOLDER, NULL);

    if (!g_file_test("/lib/modules", G_FILE_TEST_IS_DIR))
        return vs_fail(error, "supermin, which builds libguestfs's appliance, needs the folder "
                              "/lib/modules, even if empty\n  sudo mkdir /lib/modules");
    vs_say("building libguestfs's appliance; this happens once");
    vs_cache_trim(VS_APPLIANCE_CACHE, 1);
    g_autofree char *version = unpack_kernel(recipe, root, error);
    return version && run_supermin(root, version, target, error) && open_to_cells(target, error) &&
           vs_remove_tree(root, error);
}

VsCacheEntry *vs_appliance_get(GError **error)
{
    g_autoptr(VsRecipe) recipe = vs_recipe_load("kernel", NULL, NULL, error);

    if (!recipe)
        return NULL;
    g_autoptr(GString) identity = g_string_new(recipe->key);
    vs_append_file_stamp(identity, vs_host_path(VS_HOST_GUESTFS));
    g_autofree char *key = vs_cache_key(identity->str);
    return vs_cache_get(
        &(VsCacheRequest){.cache = VS_APPLIANCE_CACHE,
                          .key = key,
                          .build = build,
                          .data = recipe,
                          .waiting = "waiting for another voidseal to build the appliance"},
        error);
}
