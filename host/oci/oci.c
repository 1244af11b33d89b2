#include "host/oci/oci.h"

#include <fcntl.h>

#include "guest/wire/io.h"
#include "host/base/say.h"
#include "host/base/sha256.h"
#include "host/flatten/flatten.h"
#include "host/oci/blobs.h"
#include "host/oci/layout.h"
#include "host/oci/skopeo.h"
#include "host/store/files.h"
#include "host/store/paths.h"

/* A change to what an image is made into needs a new one. */
#define VERSION "oci 2"

typedef struct {
    const char *path, *member;
    bool ours;
    const char *cache; /* for its layers; or else: */
    const char *given; /* a folder of the only layers that it may leave out */
} Layout;

/* A builder's layers are used once, where they lie. */
static char *find_built_layer(const Layout *layout, int folder, const char *hex, GError **error)
{
    g_autofree char *given = g_build_filename(layout->given, hex, NULL);
    char found[VS_SHA256_HEX_SIZE];

    if (access(given, F_OK) == 0)
        return g_steal_pointer(&given);

    vs_autofd int file = vs_oci_layout_open_blob(folder, hex, error);
    g_autofree char *opened = g_strdup_printf("/proc/self/fd/%d", file);
    if (file < 0 || !vs_sha256_file(opened, found, error))
        return NULL;
    if (!g_str_equal(found, hex))
        return vs_refuse(error, "the layer %.12s does not match its digest", hex), NULL;
    return g_file_read_link(opened, error);
}

/* Returns its path, and adds its entry to `held`. */
static char *get_layer(const Layout *layout, int folder, const json_t *layer, GPtrArray *held,
                       GError **error)
{
    const char *hex = vs_oci_digest_hex(vs_json_string(layer, "digest"));

    if (!layout->cache)
        return find_built_layer(layout, folder, hex, error);

    VsCacheEntry *entry = vs_oci_blob_find(layout->cache, hex);
    vs_autofd int file = entry ? -1 : vs_oci_layout_open_blob(folder, hex, error);
    if (file >= 0)
        entry = vs_oci_blob_store(layout->cache, hex, vs_json_integer(layer, "size"), file,
                                  layout->ours, error);
    g_ptr_array_add(held, entry);
    return entry ? vs_oci_blob_path(entry) : NULL;
}

static bool fill_from(const Layout *layout, const char *label, const char *volume, json_t *manifest,
                      GError **error)
{
    vs_autofd int folder =
        open(layout->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC | (layout->ours ? O_NOFOLLOW : 0));

    if (folder < 0)
        return vs_refuse_errno(error, "cannot open the folder %s\n  %s", layout->path,
                               errno == ENOTDIR ? "for a file, write oci-archive:FILE"
                                                : "check the path");

    g_autoptr(json_t) oci = vs_oci_layout_read(folder, layout->member, error), facts = NULL;
    g_autoptr(GPtrArray) held = g_ptr_array_new_with_free_func((GDestroyNotify)vs_cache_entry_free);
    const json_t *layers = json_object_get(oci, "layers");
    g_auto(GStrv) paths = g_new0(char *, json_array_size(layers) + 1);

    for (size_t i = 0; i < json_array_size(layers); i++)
        if (!(paths[i] = get_layer(layout, folder, json_array_get(layers, i), held, error)))
            return false;
    if (!oci || !vs_flatten(&(VsFlattening){.layers = (const char *const *)paths,
                                            .volume = volume,
                                            .foreign = true,
                                            .facts = &facts},
                            error))
        return false;
    json_object_set_new(oci, "reference", vs_json_text(label));
    json_object_set_new(oci, "cache", vs_json_text(layout->cache));
    json_object_update_missing(oci, facts);
    json_object_update_new(manifest, json_pack("{sb so sO}", "foreign", true, "base",
                                               vs_json_text(label), "oci", oci));
    return true;
}

bool vs_oci_fill(const char *layout, const char *given, const char *label, const char *volume,
                 json_t *manifest, GError **error)
{
    return fill_from(&(Layout){.path = layout, .ours = true, .given = given}, label, volume,
                     manifest, error);
}

static bool fill(const char *volume, json_t *manifest, void *data, GError **error)
{
    const VsOciPull *pull = data;
    const VsOciReference *source = pull->source;
    g_autofree char *draft = g_strconcat(volume, ".draft", NULL), *digest = NULL;
    g_autofree char *layout = g_build_filename(draft, VS_SKOPEO_LAYOUT, NULL);
    g_autofree char *origin =
        g_strdup_printf("%d %s", pull->anonymous,
                        source->transport == VS_OCI_REGISTRY ? source->registry : source->path);
    g_autofree char *key = vs_long_cache_key(origin);
    g_autofree char *cache = g_strconcat(VS_OCI_BLOB_CACHES, key, NULL);

    vs_say("%s %s", source->transport == VS_OCI_REGISTRY ? "pulling" : "importing", source->text);
    if (source->transport == VS_OCI_LAYOUT)
        return fill_from(&(Layout){.path = source->path, .member = source->member, .cache = cache},
                         source->text, volume, manifest, error);
    if (!vs_skopeo_copy(source, pull->anonymous, cache, draft, &digest, error) ||
        !fill_from(&(Layout){.path = layout, .ours = true, .cache = cache}, source->text, volume,
                   manifest, error))
        return false;
    /* skopeo rewrites Docker's manifests, and takes one image out of an index. */
    if (digest)
        json_object_set_new(json_object_get(manifest, "oci"), "digest", json_string(digest));
    return vs_remove_tree(draft, error);
}

/* A file is read again when it has changed. */
static char *key_of(const VsOciPull *pull)
{
    const VsOciReference *source = pull->source;
    g_autoptr(GString) text = g_string_new(NULL);

    g_string_printf(text, VERSION " %d %s\n", pull->anonymous, source->text);
    if (source->path) {
        g_autofree char *file = g_build_filename(
            source->path, source->transport == VS_OCI_LAYOUT ? "index.json" : NULL, NULL);
        vs_append_file_stamp(text, file);
    }
    return vs_long_cache_key(text->str);
}

VsImage *vs_oci_get(const VsOciPull *pull, GError **error)
{
    g_autofree char *key = key_of(pull);
    VsImage *image = vs_image_make(
        &(VsImageOrder){.key = key, .fill = fill, .data = (void *)pull, .rebuild = pull->again},
        error);

    if (!image)
        g_prefix_error(error, "the image %s: ", pull->source->text);
    return image;
}

VsImage *vs_oci_find(const VsOciPull *pull)
{
    g_autofree char *key = key_of(pull);

    return vs_image_cached(key);
}

static void sweep_cache(const char *cache, const json_t *images)
{
    g_auto(GStrv) blobs = vs_cache_list(cache);
    g_autoptr(json_t) wanted = json_object();

    for (size_t i = 0; i < json_array_size(images); i++) {
        const json_t *oci = json_object_get(json_array_get(images, i), "oci");
        const json_t *layers = g_str_equal(vs_json_string(oci, "cache"), cache)
                                   ? json_object_get(oci, "layers")
                                   : NULL;

        for (size_t n = 0; n < json_array_size(layers); n++)
            json_object_set_new(
                wanted, vs_oci_digest_hex(vs_json_string(json_array_get(layers, n), "digest")),
                json_true());
    }
    for (char **hex = blobs; *hex; hex++)
        if (!json_object_get(wanted, *hex))
            vs_cache_remove(cache, *hex, NULL);
}

void vs_oci_sweep(void)
{
    g_autofree char *folder = vs_cache_path(NULL);
    g_auto(GStrv) caches = vs_list_folder(folder);
    g_autoptr(json_t) images = vs_image_list();

    for (char **cache = caches; *cache; cache++)
        if (g_str_has_prefix(*cache, VS_OCI_BLOB_CACHES))
            sweep_cache(*cache, images);
}
