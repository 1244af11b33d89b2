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

/* A change to what an image is made into needs a new one. */
#define VERSION "oci 1"

typedef struct {
    const char *path, *member;
    bool ours;
} Layout;

static VsCacheEntry *get_layer(int folder, const json_t *layer, bool ours, GError **error)
{
    const char *hex = vs_oci_digest_hex(vs_json_string(layer, "digest"));
    VsCacheEntry *entry = vs_oci_blob_find(hex);
    vs_autofd int file = entry ? -1 : vs_oci_layout_open_blob(folder, hex, error);

    return file < 0 ? entry
                    : vs_oci_blob_store(hex, vs_json_integer(layer, "size"), file, ours, error);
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

    for (size_t i = 0; i < json_array_size(layers); i++) {
        VsCacheEntry *entry = get_layer(folder, json_array_get(layers, i), layout->ours, error);
        if (!entry)
            return false;
        g_ptr_array_add(held, entry);
        paths[i] = vs_oci_blob_path(entry);
    }
    if (!oci || !vs_flatten(&(VsFlattening){.layers = (const char *const *)paths,
                                            .volume = volume,
                                            .foreign = true,
                                            .facts = &facts},
                            error))
        return false;
    json_object_set_new(oci, "reference", vs_json_text(label));
    json_object_update_missing(oci, facts);
    json_object_update_new(manifest, json_pack("{sb so sO}", "foreign", true, "base",
                                               vs_json_text(label), "oci", oci));
    return true;
}

bool vs_oci_fill(const char *layout, const char *label, const char *volume, json_t *manifest,
                 GError **error)
{
    return fill_from(&(Layout){.path = layout, .ours = true}, label, volume, manifest, error);
}

static bool fill(const char *volume, json_t *manifest, void *data, GError **error)
{
    const VsOciPull *pull = data;
    const VsOciReference *source = pull->source;
    g_autofree char *draft = g_strconcat(volume, ".draft", NULL), *digest = NULL;
    g_autofree char *layout = g_build_filename(draft, VS_SKOPEO_LAYOUT, NULL);

    vs_say("%s %s", source->path ? "importing" : "pulling", source->text);
    if (source->transport == VS_OCI_LAYOUT)
        return fill_from(&(Layout){source->path, source->member}, source->text, volume, manifest,
                         error);
    if (!vs_skopeo_copy(source, pull->anonymous, draft, &digest, error) ||
        !vs_oci_fill(layout, source->text, volume, manifest, error))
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

void vs_oci_sweep(void)
{
    g_auto(GStrv) blobs = vs_cache_list(VS_OCI_BLOB_CACHE);
    g_autoptr(json_t) images = vs_image_list(), wanted = json_object();

    for (size_t i = 0; i < json_array_size(images); i++) {
        const json_t *oci = json_object_get(json_array_get(images, i), "oci");
        const json_t *layers = json_object_get(oci, "layers");

        for (size_t n = 0; n < json_array_size(layers); n++)
            json_object_set_new(
                wanted, vs_oci_digest_hex(vs_json_string(json_array_get(layers, n), "digest")),
                json_true());
    }
    for (char **hex = blobs; *hex; hex++)
        if (!json_object_get(wanted, *hex))
            vs_cache_remove(VS_OCI_BLOB_CACHE, *hex, NULL);
}
