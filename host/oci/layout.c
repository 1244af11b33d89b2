#include "host/oci/layout.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "guest/wire/io.h"
#include "host/oci/document.h"
#include "host/oci/reference.h"

#define MOST_INDEXES 4
#define MOST_NAMES_SHOWN 8
#define NAME_ANNOTATION "org.opencontainers.image.ref.name"

static int open_file(int folder, const char *path, GError **error)
{
    struct open_how how = {.flags = O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC,
                           .resolve = RESOLVE_BENEATH | RESOLVE_NO_MAGICLINKS};
    vs_autofd int fd = (int)syscall(SYS_openat2, folder, path, &how, sizeof how);
    struct stat status;

    if (fd < 0 && errno == EXDEV)
        return vs_refuse(error, "%s is a link that leads out of the image", path), -1;
    if (fd < 0 || fstat(fd, &status) != 0)
        return vs_refuse_errno(error, "it is not a whole OCI layout: cannot open %s", path), -1;
    if (!S_ISREG(status.st_mode))
        return vs_refuse(error, "%s is not a file", path), -1;
    return vs_steal_fd(&fd);
}

int vs_oci_layout_open_blob(int folder, const char *hex, GError **error)
{
    g_autofree char *path = g_strconcat("blobs/sha256/", hex, NULL);

    return open_file(folder, path, error);
}

/* Takes `fd`. */
static json_t *read_document(int fd, const char *what, const char *hex, GError **error)
{
    vs_autofd int file = fd;
    g_autofree guchar *text = g_malloc(VS_OCI_LARGEST_DOCUMENT + 1);

    if (file < 0)
        return NULL;

    ssize_t size = vs_read_full(file, text, VS_OCI_LARGEST_DOCUMENT + 1);
    if (size < 0 || size > VS_OCI_LARGEST_DOCUMENT)
        return vs_refuse(error, "its %s is unreadable, or over 4 MiB", what), NULL;

    g_autofree char *found = g_compute_checksum_for_data(G_CHECKSUM_SHA256, text, size);
    if (hex && !g_str_equal(found, hex))
        return vs_refuse(error,
                         "its %s does not match its digest\n"
                         "  it was damaged or replaced; get the image afresh",
                         what),
               NULL;

    json_t *document = vs_oci_document_parse(text, size, error);
    if (!document)
        g_prefix_error(error, "its %s: ", what);
    return document;
}

static const char *digest_of(const json_t *descriptor, const char *what, GError **error)
{
    const char *hex = vs_oci_digest_hex(vs_json_string(descriptor, "digest"));

    if (!hex)
        vs_refuse(error, "it names no %s by a SHA-256 digest", what);
    return hex;
}

static json_t *follow(int folder, const json_t *descriptor, const char *what, GError **error)
{
    const char *hex = digest_of(descriptor, what, error);

    return hex ? read_document(vs_oci_layout_open_blob(folder, hex, error), what, hex, error)
               : NULL;
}

static bool can_run(const json_t *platform)
{
    const char *processor = vs_json_string(platform, "architecture");

    return g_strv_contains((const char *[]){"linux", "", NULL}, vs_json_string(platform, "os")) &&
           g_strv_contains((const char *[]){"amd64", "386", "", NULL}, processor);
}

static const char *name_of(const json_t *descriptor)
{
    return vs_json_string(json_object_get(descriptor, "annotations"), NAME_ANNOTATION);
}

/* Plain amd64 comes before its variants, and 386 last. */
static int rank(const json_t *descriptor)
{
    const json_t *platform = json_object_get(descriptor, "platform");

    if (!can_run(platform))
        return 0;
    if (g_str_equal(vs_json_string(platform, "architecture"), "386"))
        return 1;
    return *vs_json_string(platform, "variant") ? 2 : 3;
}

static json_t *choose(const json_t *index, const char *member, bool is_top, GError **error)
{
    const json_t *all = json_object_get(index, "manifests");
    g_autoptr(GString) names = g_string_new(NULL);
    json_t *best = NULL;
    bool is_named = false, is_ambiguous = false;

    for (size_t i = 0; i < json_array_size(all); i++) {
        json_t *each = json_array_get(all, i);

        if (i < MOST_NAMES_SHOWN && *name_of(each))
            g_string_append_printf(names, " %.80s", name_of(each));
        if (member && !g_str_equal(name_of(each), member))
            continue;
        is_named = true;
        if (rank(each) > (best ? rank(best) : 0))
            best = each;
        else if (is_top && best && rank(each) == rank(best))
            is_ambiguous |=
                !json_equal(json_object_get(each, "digest"), json_object_get(best, "digest"));
    }
    if (!is_named || is_ambiguous)
        return vs_refuse(error, "it has %s\n  add :NAME, with one of:%s",
                         is_named ? "several images" : "no such image",
                         names->len ? names->str : " (none has a name)"),
               NULL;
    if (!best)
        vs_refuse(error, "it has no image for linux/amd64");
    return best;
}

static json_t *list_layers(const json_t *manifest, GError **error)
{
    const json_t *given = json_object_get(manifest, "layers");
    g_autoptr(json_t) layers = json_array();

    if (json_array_size(given) > VS_OCI_MOST_LAYERS)
        return vs_refuse(error, "it has more than %d layers", VS_OCI_MOST_LAYERS), NULL;
    for (size_t i = 0; i < json_array_size(given); i++) {
        const json_t *layer = json_array_get(given, i);

        if (!digest_of(layer, "layer", error))
            return NULL;
        json_array_append_new(layers, json_pack("{ss ss sI}", "mediaType",
                                                vs_json_string(layer, "mediaType"), "digest",
                                                vs_json_string(layer, "digest"), "size",
                                                vs_json_integer(layer, "size")));
    }
    return g_steal_pointer(&layers);
}

json_t *vs_oci_layout_read(int folder, const char *member, GError **error)
{
    g_autoptr(json_t) index =
        read_document(open_file(folder, "index.json", error), "index", NULL, error);
    const json_t *top = index ? choose(index, member, true, error) : NULL;
    g_autoptr(json_t) manifest = top ? follow(folder, top, "manifest", error) : NULL;

    for (int depth = 0; json_object_get(manifest, "manifests") && depth < MOST_INDEXES; depth++) {
        g_autoptr(json_t) inner = g_steal_pointer(&manifest);
        const json_t *chosen = choose(inner, NULL, false, error);

        manifest = chosen ? follow(folder, chosen, "manifest", error) : NULL;
    }

    g_autoptr(json_t) config =
        manifest ? follow(folder, json_object_get(manifest, "config"), "configuration", error)
                 : NULL;
    if (!config)
        return NULL;
    if (!can_run(config))
        return vs_refuse(error, "it is for %.40s/%.40s\n  get its linux/amd64 form",
                         vs_json_string(config, "os"), vs_json_string(config, "architecture")),
               NULL;

    json_t *layers = list_layers(manifest, error);
    return layers ? json_pack("{ss sO so}", "digest", vs_json_string(top, "digest"), "config",
                              config, "layers", layers)
                  : NULL;
}
