/* Makes and checks manifests. A guest chose the names and the contents of the files. */
#include "host/bundle/bundle.h"

#include <string.h>
#include <sys/stat.h>

#include "host/base/escape.h"
#include "host/base/interrupt.h"
#include "host/base/sha256.h"
#include "host/stage/secret_shape.h"
#include "host/store/files.h"

/* A manifest is held in memory whole. */
#define MOST_FILES 50000
#define DEEPEST 8

static bool refuse_entry(const char *path, const char *why, GError **error)
{
    g_autofree char *shown = vs_escape_name(path);

    return vs_refuse(error, "%s %s", shown, why);
}

static bool list_file(const char *full, const char *path, const struct stat *status, json_t *files,
                      GError **error)
{
    char sha256[VS_SHA256_HEX_SIZE];

    if (json_array_size(files) == MOST_FILES)
        return vs_refuse(error, "there are more than %d files", MOST_FILES);
    if (!vs_interrupt_check(error) || !vs_sha256_file(full, sha256, error))
        return false;
    json_array_append_new(files, json_pack("{ss sI ss sb}", "path", path, "size",
                                           (json_int_t)status->st_size, "sha256", sha256,
                                           "executable", (status->st_mode & 0111) != 0));
    return true;
}

/* In the order of staging: each folder's names sorted, depth first. */
static bool list_files(const char *top, const char *below, int depth, json_t *files, GError **error)
{
    g_autofree char *folder = g_build_filename(top, below, NULL);
    g_auto(GStrv) names = vs_list_folder(folder);

    if (depth && (!*names || depth > DEEPEST))
        return refuse_entry(below, *names ? "is nested too deeply" : "is an empty folder", error);
    for (char **name = names; *name; name++) {
        g_autofree char *path = g_build_filename(below, *name, NULL);
        g_autofree char *full = g_build_filename(top, path, NULL), *shown = vs_escape_name(path);
        struct stat status;

        if (g_str_equal(path, VS_BUNDLE_MANIFEST))
            continue;
        if (lstat(full, &status) != 0)
            return vs_fail_errno(error, "cannot read %s", shown);
        if (!g_str_equal(shown, path))
            return refuse_entry(path, "has a name that is not plain text", error);
        if (vs_secret_shape(path))
            return refuse_entry(path, "is secret-shaped, so no run would let it in", error);
        if (!S_ISDIR(status.st_mode) && !S_ISREG(status.st_mode))
            return refuse_entry(path, "is neither a file nor a folder", error);
        if (S_ISDIR(status.st_mode) ? !list_files(top, path, depth + 1, files, error)
                                    : !list_file(full, path, &status, files, error))
            return false;
    }
    return true;
}

static bool is_executable(const json_t *file)
{
    return json_is_true(json_object_get(file, "executable"));
}

static bool protect(const char *folder, const char *path, bool executable, GError **error)
{
    g_autofree char *full = g_build_filename(folder, path, NULL);

    return chmod(full, executable ? 0555 : 0444) == 0 ||
           vs_fail_errno(error, "cannot protect %s", full);
}

static bool depends_on_release(const char *kind)
{
    return !g_str_equal(kind, "git") && !g_str_equal(kind, "file");
}

const char *vs_bundle_release(const VsBundle *bundle)
{
    const char *release = vs_json_string(bundle->manifest, "release");

    if (!depends_on_release(vs_json_string(bundle->manifest, "kind")))
        return NULL;
    /* One that names none is from when guests had only this release. */
    return *release ? release : "bookworm";
}

bool vs_bundle_needs_release(const VsBundle *bundle)
{
    const char *kind = vs_json_string(bundle->manifest, "kind");

    return g_str_equal(kind, "pip") || g_str_equal(kind, "apt");
}

VsBundle *vs_bundle_make(const char *folder, const char *kind, const char *release,
                         char *const *request, GError **error)
{
    g_autofree char *path = g_build_filename(folder, VS_BUNDLE_MANIFEST, NULL);
    json_t *files = json_array(), *file;
    g_autoptr(json_t) manifest =
        json_pack("{si ss so so}", "format", VS_BUNDLE_FORMAT, "kind", kind, "request",
                  vs_json_strings(request), "files", files);
    char id[VS_SHA256_HEX_SIZE];
    size_t i;

    if (depends_on_release(kind))
        json_object_set_new(manifest, "release", json_string(release));
    /* Whatever the guest left under the manifest's name counts for nothing. */
    if (!vs_remove_tree(path, error) || !list_files(folder, "", 0, files, error))
        return NULL;
    json_array_foreach (files, i, file)
        if (!protect(folder, vs_json_string(file, "path"), is_executable(file), error))
            return NULL;
    if (!vs_store_json(path, manifest, error) ||
        !protect(folder, VS_BUNDLE_MANIFEST, false, error) || !vs_sha256_file(path, id, error))
        return NULL;
    return vs_bundle_load(folder, id, error);
}

static bool refuse_changed(const char *id, const char *how, GError **error)
{
    return vs_refuse(error,
                     "bundle %.*s has changed since it was fetched: %s\n"
                     "  fetch it again, or remove it with voidseal bundle rm %.*s",
                     VS_BUNDLE_SHORT_ID, id, how, VS_BUNDLE_SHORT_ID, id);
}

VsBundle *vs_bundle_load(const char *folder, const char *id, GError **error)
{
    g_autofree char *path = g_build_filename(folder, VS_BUNDLE_MANIFEST, NULL), *text = NULL;
    char found[VS_SHA256_HEX_SIZE];
    VsSha256 hash;
    gsize size;

    if (!g_file_test(path, G_FILE_TEST_IS_REGULAR) ||
        !g_file_get_contents(path, &text, &size, NULL))
        return refuse_changed(id, "its manifest cannot be read", error), NULL;
    /* The bytes that are hashed are the ones that are parsed. */
    vs_sha256_begin(&hash);
    vs_sha256_add(&hash, text, size);
    vs_sha256_end(&hash, found);
    if (!g_str_equal(found, id))
        return refuse_changed(id, "its manifest differs", error), NULL;

    g_autoptr(json_t) manifest = json_loadb(text, size, 0, NULL);
    if (vs_json_integer(manifest, "format") != VS_BUNDLE_FORMAT) {
        vs_refuse(error, "%s is not in format %d\n  a newer voidseal may read it", path,
                  VS_BUNDLE_FORMAT);
        return NULL;
    }
    VsBundle bundle = {
        .id = g_strdup(id), .folder = g_strdup(folder), .manifest = g_steal_pointer(&manifest)};
    return g_memdup2(&bundle, sizeof bundle);
}

void vs_bundle_free(VsBundle *bundle)
{
    if (!bundle)
        return;
    g_free(bundle->id);
    g_free(bundle->folder);
    json_decref(bundle->manifest);
    g_free(bundle);
}

static const json_t *find_file(const json_t *files, const char *path)
{
    for (size_t i = 0; i < json_array_size(files); i++)
        if (g_str_equal(vs_json_string(json_array_get(files, i), "path"), path))
            return json_array_get(files, i);
    return NULL;
}

/* NULL when the two lists are the same. */
static char *first_difference(const json_t *listed, const json_t *found)
{
    for (size_t i = 0; i < MAX(json_array_size(listed), json_array_size(found)); i++) {
        const json_t *expected = json_array_get(listed, i), *actual = json_array_get(found, i);
        const char *path = vs_json_string(expected, "path");

        if (json_equal(expected, actual))
            continue;
        if (actual && !find_file(listed, vs_json_string(actual, "path")))
            return g_strdup_printf("%s was added", vs_json_string(actual, "path"));
        return g_strdup_printf("%s %s", path, find_file(found, path) ? "differs" : "is missing");
    }
    return NULL;
}

bool vs_bundle_verify(const VsBundle *bundle, GError **error)
{
    g_autoptr(json_t) found = json_array();
    g_autoptr(GError) cause = NULL;

    if (!list_files(bundle->folder, "", 0, found, &cause))
        return vs_interrupt_check(error) && refuse_changed(bundle->id, cause->message, error);

    g_autofree char *difference =
        first_difference(json_object_get(bundle->manifest, "files"), found);
    return !difference || refuse_changed(bundle->id, difference, error);
}

/* As host/stage/walk.c hashes an entry. `path` is `size` bytes long, and empty for the top. */
static void add_entry(VsSha256 *tree, char kind, const char *path, size_t size, const char *content)
{
    vs_sha256_add(tree, &kind, 1);
    vs_sha256_add(tree, "/", size ? 1 : 0);
    vs_sha256_add(tree, path, size);
    vs_sha256_add(tree, "", 1);
    vs_sha256_add(tree, content, strlen(content) + 1);
}

static bool follows_manifest(const char *path)
{
    g_autofree char *top = g_strndup(path, strcspn(path, "/"));

    return strcmp(top, VS_BUNDLE_MANIFEST) > 0;
}

static void predict_tree_hash(const VsBundle *bundle, char hex[VS_SHA256_HEX_SIZE])
{
    const json_t *files = json_object_get(bundle->manifest, "files");
    const char *previous = "";
    bool manifest_added = false;
    VsSha256 tree;

    vs_sha256_begin(&tree);
    add_entry(&tree, 'd', "", 0, "");
    for (size_t i = 0; i <= json_array_size(files); i++) {
        const json_t *file = json_array_get(files, i);
        const char *path = vs_json_string(file, "path");

        if (!manifest_added && (!file || follows_manifest(path))) {
            add_entry(&tree, 'f', VS_BUNDLE_MANIFEST, strlen(VS_BUNDLE_MANIFEST), bundle->id);
            manifest_added = true;
        }
        for (const char *slash = path; (slash = strchr(slash, '/')); slash++)
            if (strncmp(path, previous, slash - path + 1) != 0)
                add_entry(&tree, 'd', path, slash - path, "");
        if (file)
            add_entry(&tree, is_executable(file) ? 'x' : 'f', path, strlen(path),
                      vs_json_string(file, "sha256"));
        previous = path;
    }
    vs_sha256_end(&tree, hex);
}

bool vs_bundle_judge(const VsBundle *bundle, const char *tree_sha256, GError **error)
{
    char expected[VS_SHA256_HEX_SIZE];

    predict_tree_hash(bundle, expected);
    /* The second look only words the refusal. */
    return g_str_equal(expected, tree_sha256) ||
           (vs_bundle_verify(bundle, error) &&
            refuse_changed(bundle->id, "what was staged is not what its manifest lists", error));
}
