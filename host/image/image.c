#include "host/image/image.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "guest/wire/io.h"
#include "host/base/say.h"
#include "host/base/sha256.h"
#include "host/base/tool.h"
#include "host/cell/cell.h"
#include "host/image/recipe.h"
#include "host/store/files.h"
#include "host/store/paths.h"

#define MANIFEST_FORMAT 1
#define MANIFEST "manifest.json"
#define VOLUME "root.squashfs"
#define APT_LISTS "apt-lists.tar"

/* Completes the manifest, and names the image by its content. */
static bool finish(const char *folder, const char *key, json_t *manifest, char **name,
                   GError **error)
{
    g_autofree char *volume = g_build_filename(folder, VOLUME, NULL);
    g_autofree char *manifest_path = g_build_filename(folder, MANIFEST, NULL);
    char sha256[VS_SHA256_HEX_SIZE];
    struct stat status;

    if (!vs_sha256_file(volume, sha256, error))
        return false;
    vs_autofd int fd = open(volume, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || fchmod(fd, 0444) != 0 || fsync(fd) != 0 || fstat(fd, &status) != 0)
        return vs_fail_errno(error, "cannot finish %s", volume);
    json_object_update_new(manifest, json_pack("{si ss sI so}", "format", MANIFEST_FORMAT, "sha256",
                                               sha256, "size", (json_int_t)status.st_size, "built",
                                               vs_json_time(g_get_real_time())));

    /* Those of the images below it come first, for an export. */
    json_t *keys = json_copy(json_object_get(manifest, "keys")) ?: json_array();
    json_array_append_new(keys, json_string(key));
    json_object_set_new(manifest, "keys", keys);

    /* Two foreign images may have the same files, and differ in their manifests. */
    g_autofree char *both = g_strconcat(sha256, key,
                                        vs_json_string(json_object_get(manifest, "oci"), "digest"),
                                        NULL),
                    *mixed = vs_long_cache_key(both);
    *name = json_is_true(json_object_get(manifest, "foreign")) ? g_strdup(mixed)
                                                               : g_strndup(sha256, 12);
    return vs_store_json(manifest_path, manifest, error);
}

static bool build(const char *folder, char **name, void *data, GError **error)
{
    const VsImageOrder *order = data;
    g_autofree char *volume = g_build_filename(folder, VOLUME, NULL);
    g_autoptr(json_t) manifest =
        order->parent ? json_deep_copy(order->parent->manifest) : json_pack("{s[]}", "packages");

    return order->fill(volume, manifest, order->data, error) &&
           finish(folder, order->key, manifest, name, error);
}

static json_t *load_manifest(const char *folder)
{
    g_autofree char *path = g_build_filename(folder, MANIFEST, NULL);

    return vs_load_json(path, MANIFEST_FORMAT, NULL);
}

/* Takes the entry; one that has lost its volume or part of it is discarded. */
static VsImage *open_image(VsCacheEntry *entry)
{
    if (!entry)
        return NULL;

    g_autoptr(json_t) manifest = load_manifest(entry->path);
    g_autofree char *volume = g_build_filename(entry->path, VOLUME, NULL);
    struct stat status;
    if (!manifest || stat(volume, &status) != 0 ||
        status.st_size != vs_json_integer(manifest, "size")) {
        vs_cache_discard(entry);
        return NULL;
    }
    VsImage image = {.entry = entry,
                     .id = g_path_get_basename(entry->path),
                     .volume = g_steal_pointer(&volume),
                     .manifest = json_incref(manifest),
                     .foreign = json_is_true(json_object_get(manifest, "foreign"))};
    return g_memdup2(&image, sizeof image);
}

VsImage *vs_image_make(const VsImageOrder *order, GError **error)
{
    VsImage *image = order->rebuild ? NULL : open_image(vs_cache_find(VS_IMAGE_CACHE, order->key));

    if (image)
        return image;

    VsCacheEntry *entry = vs_cache_get(
        &(VsCacheRequest){.cache = VS_IMAGE_CACHE,
                          .key = order->key,
                          .build = build,
                          .data = (void *)order,
                          .waiting = "waiting for another voidseal to build the guest image",
                          .rebuild = order->rebuild},
        error);
    if (entry && !(image = open_image(entry)))
        vs_fail(error, "the guest image was damaged as it was built\n  try again");
    return image;
}

VsImage *vs_image_cached(const char *key)
{
    return open_image(vs_cache_find(VS_IMAGE_CACHE, key));
}

VsImage *vs_image_hold(const VsImage *image, GError **error)
{
    VsImage *again = open_image(vs_cache_find(VS_IMAGE_CACHE, image->id));

    if (!again)
        vs_fail(error, "the image %s has gone from the cache\n  try again", image->id);
    return again;
}

VsImage *vs_image_find(const char *release, char *const *packages)
{
    g_autoptr(VsRecipe) recipe = vs_recipe_load("base", release, packages, NULL);

    return recipe ? open_image(vs_cache_find(VS_IMAGE_CACHE, recipe->key)) : NULL;
}

typedef struct {
    const VsRecipe *recipe;
    char *const *later; /* as in VsRecipeStep */
    const VsImage *root;
    const VsAdditions *additions;
    bool rebuild;
} Order;

static bool bootstrap(const char *volume, json_t *manifest, void *data, GError **error)
{
    const Order *order = data;
    g_autofree char *folder = g_path_get_dirname(volume);
    g_autofree char *lists = g_build_filename(folder, APT_LISTS, NULL);

    vs_say("building the guest image; this happens once");
    json_object_set_new(manifest, "release", json_string(order->recipe->release));
    return vs_recipe_build_step(
        order->recipe, &(VsRecipeStep){.lists = lists, .later = order->later}, volume, error);
}

static VsImage *get_base(const char *release, char *const *later, bool rebuild, GError **error)
{
    g_autoptr(VsRecipe) recipe = vs_recipe_load("base", release, NULL, error);
    Order order = {.recipe = recipe, .later = later};

    return recipe ? vs_image_make(&(VsImageOrder){recipe->key, bootstrap, &order, rebuild}, error)
                  : NULL;
}

/* NULL unless the image has some packages, and none but the recipe's. */
static GStrv list_subset(const json_t *image, const VsRecipe *recipe)
{
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    const json_t *packages = json_object_get(image, "packages");

    for (size_t i = 0; i < json_array_size(packages); i++) {
        const char *name = json_string_value(json_array_get(packages, i)) ?: "";

        if (!g_strv_contains((const char *const *)recipe->extra_packages, name))
            return NULL;
        g_strv_builder_add(names, name);
    }
    return json_array_size(packages) ? g_strv_builder_end(names) : NULL;
}

/* The cached image that leaves the least to install; or NULL. */
static VsImage *find_nearest(const VsRecipe *recipe)
{
    g_autoptr(json_t) images = vs_image_list();
    VsImage *nearest = NULL;
    json_int_t largest = 0;

    for (size_t i = 0; i < json_array_size(images); i++) {
        g_auto(GStrv) subset = list_subset(json_array_get(images, i), recipe);
        g_autoptr(VsImage) image = subset ? vs_image_find(recipe->release, subset) : NULL;

        if (image && vs_json_integer(image->manifest, "size") > largest) {
            largest = vs_json_integer(image->manifest, "size");
            vs_image_free(nearest);
            nearest = g_steal_pointer(&image);
        }
    }
    return nearest;
}

static bool install(const char *volume, json_t *manifest, void *data, GError **error)
{
    const Order *order = data;
    const VsRecipe *recipe = order->recipe;
    g_autoptr(VsImage) base =
        get_base(recipe->release, recipe->extra_packages, order->rebuild, error);

    if (!base)
        return false;

    g_autoptr(VsImage) nearest = order->rebuild ? NULL : find_nearest(recipe);
    g_autofree char *lists = g_build_filename(base->entry->path, APT_LISTS, NULL);
    g_autofree char *names = g_strjoinv(", ", recipe->extra_packages);
    vs_say("adding %s to the guest image; this happens once", names);
    json_object_update(manifest, base->manifest);
    json_object_set_new(manifest, "packages", vs_json_strings(recipe->extra_packages));
    return vs_recipe_build_step(
        recipe, &(VsRecipeStep){.below = (nearest ?: base)->volume, .lists = lists}, volume, error);
}

static VsImage *get_packages(const VsRecipe *recipe, bool rebuild, GError **error)
{
    Order order = {.recipe = recipe, .rebuild = rebuild};
    VsImageFill *fill = *recipe->extra_packages ? install : bootstrap;

    return vs_image_make(&(VsImageOrder){recipe->key, fill, &order, rebuild}, error);
}

static bool add_packs(const char *volume, json_t *manifest, void *data, GError **error)
{
    const Order *order = data;
    g_autoptr(VsImage) own =
        order->root ? NULL : get_packages(order->recipe, order->rebuild, error);
    const VsImage *below = order->root ?: own;

    if (!below)
        return false;
    vs_say("adding the packs to the guest image; this happens once");
    json_object_update(manifest, below->manifest);
    return vs_additions_apply(order->additions, below->volume, volume, order->rebuild, manifest,
                              error);
}

static bool is_empty(const VsAdditions *additions)
{
    return !additions || (!additions->npm->len && !additions->conda->len && !additions->files->len);
}

static VsImage *get_packs(const char *below, Order order, GError **error)
{
    g_autofree char *key = vs_additions_key(order.additions, below);

    return vs_image_make(&(VsImageOrder){key, add_packs, &order, order.rebuild}, error);
}

VsImage *vs_image_get(const char *release, char *const *packages, const VsAdditions *additions,
                      bool rebuild, GError **error)
{
    g_autoptr(VsRecipe) recipe = vs_recipe_load("base", release, packages, error);

    if (!recipe)
        return NULL;
    if (is_empty(additions))
        return get_packages(recipe, rebuild, error);
    return get_packs(recipe->key,
                     (Order){.recipe = recipe, .additions = additions, .rebuild = rebuild}, error);
}

VsImage *vs_image_add(const VsImage *root, const VsAdditions *additions, bool rebuild,
                      GError **error)
{
    if (is_empty(additions))
        return vs_image_hold(root, error);
    return get_packs(root->id, (Order){.root = root, .additions = additions, .rebuild = rebuild},
                     error);
}

void vs_image_free(VsImage *image)
{
    if (!image)
        return;
    vs_cache_entry_free(image->entry);
    g_free(image->id);
    g_free(image->volume);
    json_decref(image->manifest);
    g_free(image);
}

static bool unpack(const VsImage *image, const char *tree, GError **error)
{
    g_autofree char *partial = g_strconcat(tree, ".partial", NULL);
    g_autofree char *owner = g_strdup_printf("%u:%u", vs_cell_host_uid(), vs_cell_host_uid());
    const char *extract[] = {"rdsquashfs", "--quiet",       "--unpack-path", "/",
                             "--chmod",    "--set-times",   "--no-dev",      "--no-sock",
                             "--no-fifo",  "--unpack-root", partial,         image->volume,
                             NULL};
    const char *give[] = {"chown", "--recursive", "--no-dereference", owner, partial, NULL};
    const char *disarm[] = {"chmod", "--recursive", "ug-s,u+rwX", partial, NULL};

    vs_say("unpacking the guest image for containers; this happens once");
    return vs_remove_tree(partial, error) &&
           vs_tool_run(&(VsTool){.argv = extract, .package = "squashfs-tools-ng"}, error) &&
           (geteuid() != 0 ||
            vs_tool_run(&(VsTool){.argv = give, .package = "coreutils"}, error)) &&
           vs_tool_run(&(VsTool){.argv = disarm, .package = "coreutils"}, error) &&
           (rename(partial, tree) == 0 || vs_fail_errno(error, "cannot store %s", tree));
}

char *vs_image_tree(const VsImage *image, GError **error)
{
    g_autofree char *tree = g_build_filename(image->entry->path, "tree", NULL);
    g_autofree char *lock_path = g_strconcat(tree, ".lock", NULL);

    if (image->foreign) {
        vs_fail(error, "internal error: a foreign image was to be unpacked on the host");
        return NULL;
    }
    if (access(tree, F_OK) != 0) {
        vs_autofd int lock = vs_lock(lock_path, LOCK_EX, error);
        if (lock < 0 || (access(tree, F_OK) != 0 && !unpack(image, tree, error)))
            return NULL;
    }
    return g_steal_pointer(&tree);
}

json_t *vs_image_list(void)
{
    g_auto(GStrv) ids = vs_cache_list(VS_IMAGE_CACHE);
    g_autofree char *cache = vs_cache_path(VS_IMAGE_CACHE);
    json_t *list = json_array();

    for (char **id = ids; *id; id++) {
        g_autofree char *folder = g_build_filename(cache, *id, NULL);
        g_autoptr(json_t) manifest = load_manifest(folder);
        json_t *row = json_pack("{ss s[] s[] s[]}", "id", *id, "npm", "conda", "files");

        json_object_update(row, manifest);
        json_object_del(row, "format");
        json_array_append_new(list, row);
    }
    return list;
}

void vs_image_trim_builds(unsigned keep)
{
    g_autoptr(json_t) images = vs_image_list();
    unsigned count = 0;

    for (size_t i = 0; i < json_array_size(images); i++) {
        const json_t *image = json_array_get(images, i);

        if (json_object_get(image, "build") && ++count > keep)
            vs_cache_remove(VS_IMAGE_CACHE, vs_json_string(image, "id"), NULL);
    }
}
