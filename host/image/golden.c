#include "host/image/golden.h"

#include <fcntl.h>
#include <openssl/evp.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "guest/wire/io.h"
#include "host/base/interrupt.h"
#include "host/base/say.h"
#include "host/base/sha256.h"
#include "host/base/tool.h"
#include "host/image/blank.h"
#include "host/image/convert.h"
#include "host/image/download.h"
#include "host/image/uefi.h"
#include "host/store/files.h"

#define CHUNK_SIZE (64 * 1024)
#define SOURCE "source"
#define NAME_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "._-"
#define LONGEST_NAME 80

G_DEFINE_AUTOPTR_CLEANUP_FUNC(EVP_MD_CTX, EVP_MD_CTX_free)

static bool check_hash(const char *hex, int bits, GError **error)
{
    size_t digits = bits / 4;

    return !hex || (strlen(hex) == digits && strspn(hex, G_CSET_DIGITS "abcdefABCDEF") == digits) ||
           vs_refuse(error, "--sha%d \"%.140s\" is not a SHA-%d hash\n  give its %zu hex digits",
                     bits, hex, bits, digits);
}

static bool check_request(const VsDiskRequest *request, GError **error)
{
    const char *name = request->name;

    if (name && (!g_ascii_isalnum(*name) || strlen(name) > LONGEST_NAME ||
                 name[strspn(name, NAME_CHARACTERS)]))
        return vs_refuse(error,
                         "\"%s\" cannot be a disk's name\n  use at most %d letters, digits, "
                         "dots, dashes and underscores, and begin with a letter or digit",
                         name, LONGEST_NAME);
    return check_hash(request->sha256, 256, error) && check_hash(request->sha512, 512, error);
}

static char *name_from(const char *source)
{
    g_autofree char *base = g_path_get_basename(source);
    const char *dot = strrchr(base, '.');
    size_t length = dot && dot != base ? (size_t)(dot - base) : strlen(base);

    return g_strcanon(g_strndup(base, MIN(length, LONGEST_NAME)), NAME_CHARACTERS, '_');
}

static json_t *finish_hash(EVP_MD_CTX *hash)
{
    g_autoptr(GString) hex = g_string_new(NULL);
    uint8_t bytes[EVP_MAX_MD_SIZE];
    unsigned size = 0;

    EVP_DigestFinal(hash, bytes, &size);
    for (unsigned i = 0; i < size; i++)
        g_string_append_printf(hex, "%02x", bytes[i]);
    return json_string(hex->str);
}

/* Copies all that `from` yields, with holes for its zeroes. Adds the hashes to `facts`. */
static bool copy_and_hash(int from, const char *label, const char *path, json_t *facts,
                          GError **error)
{
    static const uint8_t zeroes[CHUNK_SIZE];
    vs_autofd int to = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    g_autoptr(EVP_MD_CTX) sha512 = EVP_MD_CTX_new();
    g_autofree uint8_t *chunk = g_malloc(CHUNK_SIZE);
    char hex[VS_SHA256_HEX_SIZE];
    VsSha256 sha256;
    off_t size = 0;

    if (!sha512 || !EVP_DigestInit(sha512, EVP_sha512()))
        return vs_fail(error, "OpenSSL has no SHA-512");
    vs_sha256_begin(&sha256);
    for (ssize_t count; to >= 0 && (count = vs_read_full(from, chunk, CHUNK_SIZE)); size += count) {
        if (count < 0)
            return vs_refuse_errno(error, "cannot read %s\n  give a disk image file", label);
        if (!vs_interrupt_check(error))
            return false;
        vs_sha256_add(&sha256, chunk, count);
        EVP_DigestUpdate(sha512, chunk, count);
        if (memcmp(chunk, zeroes, count) != 0 && !vs_pwrite_all(to, chunk, count, size))
            return vs_fail_errno(error, "cannot write %s\n  free some space there", path);
    }
    vs_sha256_end(&sha256, hex);
    json_object_set_new(facts, "sha256", json_string(hex));
    json_object_set_new(facts, "sha512", finish_hash(sha512));
    return (to >= 0 && ftruncate(to, size) == 0) || vs_fail_errno(error, "cannot write %s", path);
}

static bool compare_hash(const json_t *facts, const char *kind, const char *wanted, GError **error)
{
    const char *found = vs_json_string(facts, kind);

    return !wanted || g_ascii_strcasecmp(found, wanted) == 0 ||
           vs_refuse(error,
                     "%s does not match --%s: its hash is %s\n"
                     "  nothing was imported; check that the hash is for this file and version",
                     vs_json_string(facts, "source"), kind, found);
}

static bool make_raw(const VsDiskDraft *draft, const char *label, GError **error)
{
    g_autofree char *source = g_build_filename(draft->path, SOURCE, NULL);
    g_autofree char *volume = g_build_filename(draft->path, VS_DISK_VOLUME, NULL);
    const char *format = vs_disk_format(source, label, error);

    if (!format)
        return false;
    if (g_str_equal(format, "raw"))
        return rename(source, volume) == 0 || vs_fail_errno(error, "cannot store %s", volume);
    if (!vs_disk_convert(source, format, volume, "raw", error)) {
        g_prefix_error(error, "cannot read %s as %s: ", label, format);
        return false;
    }
    return vs_remove_tree(source, error) && vs_disk_format(volume, label, error);
}

/* A private copy is what gets hashed and converted, so the source cannot change in between. */
static VsDisk *import(int from, const char *label, const VsDiskRequest *request, GError **error)
{
    g_autoptr(VsDiskDraft) draft = vs_disk_draft_new(error);
    g_autofree char *copy = draft ? g_build_filename(draft->path, SOURCE, NULL) : NULL;
    g_autofree char *name = request->name ? g_strdup(request->name) : name_from(label);
    g_autoptr(json_t) facts = json_pack("{ss so}", "name", name, "source", vs_json_text(label));

    if (!draft || !copy_and_hash(from, label, copy, facts, error))
        return NULL;
    if (!compare_hash(facts, "sha256", request->sha256, error) ||
        !compare_hash(facts, "sha512", request->sha512, error) || !make_raw(draft, label, error))
        return NULL;
    return vs_disk_store(draft, facts, error);
}

VsDisk *vs_golden_import(const VsDiskRequest *request, GError **error)
{
    g_autofree char *label = g_canonicalize_filename(request->source, NULL);
    vs_autofd int from = open(request->source, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    struct stat status;

    if (from < 0 || fstat(from, &status) != 0)
        vs_refuse_errno(error, "cannot open %s\n  give a disk image file; image fetch takes a URL",
                        request->source);
    else if (!S_ISREG(status.st_mode))
        vs_refuse(error, "%s is not a file\n  give a disk image file", request->source);
    else if (check_request(request, error))
        return import(from, label, request, error);
    return NULL;
}

static VsDisk *find_fetched(const VsDiskRequest *request)
{
    g_autoptr(json_t) disks = vs_disk_list();

    for (size_t i = 0; i < json_array_size(disks); i++) {
        const json_t *row = json_array_get(disks, i);
        if (!compare_hash(row, "sha256", request->sha256, NULL) ||
            !compare_hash(row, "sha512", request->sha512, NULL) ||
            (request->name && !g_str_equal(request->name, vs_json_string(row, "name"))))
            continue;
        g_autoptr(VsDisk) disk = vs_disk_open(vs_json_string(row, "sha256"), NULL);
        return disk && vs_disk_verify(disk, NULL) ? g_steal_pointer(&disk) : NULL;
    }
    return NULL;
}

VsDisk *vs_golden_fetch(const VsDiskRequest *request, GError **error)
{
    g_autoptr(GUri) uri = g_uri_parse(request->source, G_URI_FLAGS_ENCODED, NULL);
    VsDisk *present;

    if (!uri || !g_strv_contains((const char *[]){"http", "https", NULL}, g_uri_get_scheme(uri))) {
        vs_refuse(error,
                  "that is not an http or https URL\n  for a file, use voidseal image import");
        return NULL;
    }
    if (!check_request(request, error))
        return NULL;
    if ((present = find_fetched(request)))
        return present;

    g_autofree char *label =
        g_uri_to_string_partial(uri, G_URI_HIDE_USERINFO | G_URI_HIDE_QUERY | G_URI_HIDE_FRAGMENT);
    g_autoptr(VsDiskDraft) draft = vs_disk_draft_new(error);
    if (!draft)
        return NULL;
    g_autofree char *path = g_build_filename(draft->path, SOURCE, NULL);
    vs_autofd int file = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file < 0) {
        vs_fail_errno(error, "cannot create %s", path);
        return NULL;
    }
    vs_say("downloading %s", label);
    if (!vs_download(request->source, file, error)) {
        g_prefix_error(error, "cannot download %s: ", label);
        return NULL;
    }
    lseek(file, 0, SEEK_SET);
    return import(file, label, request, error);
}

/* Under another name until it is whole. */
static bool deliver(const char *built, const char *path, GError **error)
{
    g_autofree char *partial = g_strdup_printf("%s.partial-%08x", path, g_random_int());
    g_autoptr(json_t) unused = json_object();
    vs_autofd int from = open(built, O_RDONLY | O_CLOEXEC);
    bool done = copy_and_hash(from, built, partial, unused, error) &&
                ((chmod(partial, 0644) == 0 && rename(partial, path) == 0) ||
                 vs_fail_errno(error, "cannot write %s", path));

    unlink(partial);
    return done;
}

VsDisk *vs_golden_build(const VsImage *image, const char *format, const char *path, bool rebuild,
                        GError **error)
{
    g_autoptr(VsDiskDraft) draft = vs_disk_draft_new(error);

    if (!draft)
        return NULL;

    g_autofree char *raw = g_build_filename(draft->path, VS_DISK_VOLUME, NULL);
    g_autofree char *built = g_build_filename(draft->path, SOURCE, NULL);
    if (!vs_uefi_write_disk(raw, image, rebuild, error) ||
        !vs_disk_convert(raw, "raw", built, format, error) || !deliver(built, path, error))
        return NULL;
    return vs_golden_import(&(VsDiskRequest){.source = path}, error);
}
