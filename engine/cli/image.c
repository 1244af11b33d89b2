/* voidseal image build|export|load|import|fetch|list|rm. */
#include "host/image/image.h"

#include <string.h>
#include <unistd.h>

#include "engine/cli/cli.h"
#include "engine/cli/machine_options.h"
#include "engine/run/foreign.h"
#include "engine/sandbox/layers.h"
#include "engine/spec/binding.h"
#include "host/base/escape.h"
#include "host/base/interrupt.h"
#include "host/base/say.h"
#include "host/base/units.h"
#include "host/image/export.h"
#include "host/image/golden.h"
#include "host/oci/oci.h"

static bool check_output(const char *format, const char *output, GError **error)
{
    g_autofree char *folder = g_path_get_dirname(output ?: ".");

    if (!format)
        return !output || vs_refuse(error, "--output is for a disk\n  add --format qcow2 or vhdx");
    if (!g_str_equal(format, "qcow2") && !g_str_equal(format, "vhdx"))
        return vs_refuse(error, "--format \"%s\" is not known\n  use qcow2 or vhdx", format);
    if (output && access(output, F_OK) == 0)
        return vs_refuse(error, "%s exists\n  remove it, or name another file with --output",
                         output);
    return access(folder, W_OK) == 0 ||
           vs_refuse_errno(error, "cannot write in %s\n  name another file with --output", folder);
}

static void say_imported(const VsDisk *disk)
{
    vs_say("the disk is imported as %s; run on it with --parent-disk %s", disk->name, disk->id);
}

static bool build_disk(const VsImage *image, const char *format, const char *output, bool rebuild,
                       GError **error)
{
    g_autofree char *path =
        output ? g_strdup(output) : g_strdup_printf("voidseal-%s.%s", image->id, format);
    g_autoptr(VsDisk) disk = check_output(format, path, error)
                                 ? vs_golden_build(image, format, path, rebuild, error)
                                 : NULL;

    if (!disk)
        return false;
    say_imported(disk);
    puts(path);
    return true;
}

/* What chooses an image, for build and export. */
#define IMAGE_OPTIONS(o)                                                                           \
    VS_TEXT_OPTION("profile", &(o).profile, "NAME|FILE",                                           \
                   "With this profile's packages and build"),                                      \
        VS_TEXT_OPTION("release", &(o).release, "NAME", VS_RELEASE_NAMES), VS_FOREIGN_OPTIONS(o),  \
        VS_LIST_OPTION("package", &(o).packages, "DEB", "With this Debian package"),               \
        VS_FLAG_OPTION("sudo", &(o).sudo, "With sudo"),                                            \
        VS_LIST_OPTION("pack", &(o).packs, "NAME", "With this pack's programs and files"),         \
        VS_LIST_OPTION("allow", &(o).allow, "HOST", "Grant a build this host"),                    \
        VS_LIST_OPTION("allow-local", &(o).allow_local, "HOST:PORT", "Or this local service")

static VsImage *make_image(const VsRequest *request, bool rebuild, GError **error)
{
    g_autoptr(VsSpec) spec = vs_spec_make(request, error);

    if (!spec || !vs_spec_bind_build(spec, error) || !vs_foreign_fetch(spec, rebuild, error))
        return NULL;
    return vs_layers_image(spec, NULL, rebuild, error);
}

static int build(int argc, char **argv)
{
    static VsRequest request = {.describing = true};
    static char *format, *output;
    static gboolean rebuild;
    static const GOptionEntry entries[] = {
        IMAGE_OPTIONS(request),
        VS_TEXT_OPTION("format", &format, "qcow2|vhdx",
                       "Make a UEFI disk of it, and print its path"),
        VS_TEXT_OPTION("output", &output, "FILE", "That disk's file; by default in this folder"),
        VS_FLAG_OPTION("rebuild", &rebuild,
                       "Fetch it again, for updates; with Debian's, the kernel too"),
        {NULL}};
    static const VsUsage usage = {
        "image build", NULL,
        "Build a guest image now, and print its id. A run does this on first need.", entries};
    g_autoptr(GError) error = NULL;
    g_autoptr(VsImage) image = NULL;
    g_autoptr(VsBoot) boot = NULL;

    vs_interrupt_install();
    if (!vs_cli_parse(&usage, &argc, &argv, &error) || !check_output(format, output, &error) ||
        !(image = make_image(&request, rebuild, &error)))
        return vs_cli_fail(error);
    if (format)
        return build_disk(image, format, output, rebuild, &error) ? VS_EXIT_YES
                                                                  : vs_cli_fail(error);
    if (!(boot = vs_boot_get(rebuild && !json_object_get(image->manifest, "oci"), &error)))
        return vs_cli_fail(error);
    puts(image->id);
    return VS_EXIT_YES;
}

static int export(int argc, char **argv)
{
    static VsRequest request = {.describing = true};
    static const GOptionEntry entries[] = {IMAGE_OPTIONS(request), {NULL}};
    static const VsUsage usage = {
        "image export",
        "FILE",
        "Write an image and the kernel to a file, for a host without apt, and print its SHA-256.",
        entries,
        1,
        1};
    g_autoptr(GError) error = NULL;
    g_autoptr(VsImage) image = NULL;
    g_autoptr(VsBoot) boot = NULL;
    char sha256[VS_SHA256_HEX_SIZE];

    vs_interrupt_install();
    if (!vs_cli_parse(&usage, &argc, &argv, &error) ||
        !(image = make_image(&request, false, &error)) || !(boot = vs_boot_get(false, &error)) ||
        !vs_image_export(image, boot, argv[1], &error) || !vs_sha256_file(argv[1], sha256, &error))
        return vs_cli_fail(error);
    vs_say("on the other host: voidseal image load %s --sha256 %s", basename(argv[1]), sha256);
    puts(sha256);
    return VS_EXIT_YES;
}

static int load(int argc, char **argv)
{
    static char *sha256;
    static const GOptionEntry entries[] = {
        VS_TEXT_OPTION("sha256", &sha256, "HASH", "What image export printed"), {NULL}};
    static const VsUsage usage = {
        "image load",
        "FILE",
        "Take in your own export. Runs with the options that made it then build nothing.",
        entries,
        1,
        1};
    g_autoptr(GError) error = NULL;

    vs_interrupt_install();
    if (!vs_cli_parse(&usage, &argc, &argv, &error))
        return vs_cli_fail(error);
    if (!sha256)
        vs_refuse(&error, "quarantine will trust this kernel, so the file is pinned by its hash\n"
                          "  add --sha256, with what image export printed");
    return sha256 && vs_image_load(argv[1], sha256, &error) ? VS_EXIT_YES : vs_cli_fail(error);
}

static int take_disk(VsUsage usage, VsDisk *(*take)(const VsDiskRequest *, GError **), int argc,
                     char **argv)
{
    g_autofree char *name = NULL, *sha256 = NULL, *sha512 = NULL;
    const GOptionEntry entries[] = {
        VS_TEXT_OPTION("sha256", &sha256, "HASH", "The SHA-256 that the file must have"),
        VS_TEXT_OPTION("sha512", &sha512, "HASH", "Or its SHA-512"),
        VS_TEXT_OPTION("name", &name, "NAME", "For --parent-disk; by default, the file's"),
        {NULL}};
    g_autoptr(GError) error = NULL;

    usage.options = entries;
    vs_interrupt_install();
    if (!vs_cli_parse(&usage, &argc, &argv, &error))
        return vs_cli_fail(error);
    if (!sha256 && !sha512) {
        vs_refuse(&error, "a disk is pinned by its hash\n"
                          "  add --sha256 or --sha512, with the hash that its maker gives");
        return vs_cli_fail(error);
    }

    g_autoptr(VsDisk) disk = take(&(VsDiskRequest){argv[1], name, sha256, sha512}, &error);
    if (!disk)
        return vs_cli_fail(error);
    say_imported(disk);
    puts(disk->id);
    return VS_EXIT_YES;
}

static int import(int argc, char **argv)
{
    return take_disk((VsUsage){"image import", "DISK",
                               "Keep a copy of a cloud image for --parent-disk, and print its id.",
                               NULL, 1, 1},
                     vs_golden_import, argc, argv);
}

static int fetch(int argc, char **argv)
{
    return take_disk((VsUsage){"image fetch", "URL",
                               "Download a cloud image for --parent-disk, and print its id.", NULL,
                               1, 1},
                     vs_golden_fetch, argc, argv);
}

static void print_disk(const json_t *disk)
{
    g_autofree char *size = vs_format_size(vs_json_integer(disk, "size"));
    g_autofree char *name = vs_escape_name(vs_json_string(disk, "name"));

    printf("%-12s  %-10s  %-20s  the disk %s\n", vs_json_string(disk, "id"), size,
           vs_json_string(disk, "imported"), name);
}

static void append_rows(json_t *all, const json_t *rows, const char *kind)
{
    for (size_t i = 0; i < json_array_size(rows); i++) {
        json_object_set_new(json_array_get(rows, i), "kind", json_string(kind));
        json_array_append(all, json_array_get(rows, i));
    }
}

static void print_image(const json_t *image)
{
    g_autofree char *size = vs_format_size(vs_json_integer(image, "size"));
    const json_t *packages = json_object_get(image, "packages");
    const json_t *npm = json_object_get(image, "npm");
    const json_t *conda = json_object_get(image, "conda");
    size_t files = json_array_size(json_object_get(image, "files"));
    const char *release = vs_json_string(image, "release");
    g_autofree char *build = vs_escape_name(vs_json_string(image, "build"));
    g_autofree char *base = vs_escape_name(vs_json_string(image, "base"));

    printf("%-12.12s  %-10s  %-20s  %s", vs_json_string(image, "id"), size,
           vs_json_string(image, "built"),
           *base      ? base
           : *release ? release
                      : "base");
    for (size_t i = 0; i < json_array_size(packages); i++)
        printf(" + %s", json_string_value(json_array_get(packages, i)) ?: "");
    for (size_t i = 0; i < json_array_size(npm); i++)
        printf(" + %s@%s", vs_json_string(json_array_get(npm, i), "name"),
               vs_json_string(json_array_get(npm, i), "version"));
    for (size_t i = 0; i < json_array_size(conda); i++)
        printf(" + %s=%s", vs_json_string(json_array_get(conda, i), "name"),
               vs_json_string(json_array_get(conda, i), "version"));
    if (files)
        printf(" + %zu from packs' files", files);
    if (*build)
        printf(" + the build of %s", build);
    putchar('\n');
}

static int list(int argc, char **argv)
{
    gboolean as_json = false;
    const GOptionEntry entries[] = {VS_JSON_OPTION(&as_json), {NULL}};
    const VsUsage usage = {"image list", NULL,
                           "List the cached guest images and the imported disks.", entries};
    g_autoptr(GError) error = NULL;

    if (!vs_cli_parse(&usage, &argc, &argv, &error))
        return vs_cli_fail(error);

    g_autoptr(json_t) images = vs_image_list(), disks = vs_disk_list(), all = json_array();
    if (as_json) {
        append_rows(all, images, "image");
        append_rows(all, disks, "disk");
        vs_json_print(all);
        return VS_EXIT_YES;
    }
    puts("ID            SIZE        BUILT                 CONTENTS");
    for (size_t i = 0; i < json_array_size(images); i++)
        print_image(json_array_get(images, i));
    for (size_t i = 0; i < json_array_size(disks); i++)
        print_disk(json_array_get(disks, i));
    return VS_EXIT_YES;
}

static bool remove_disk(const char *sha256, GError **error)
{
    g_autoptr(VsDisk) disk = vs_disk_open(sha256, error);

    return disk && vs_disk_remove(disk, error);
}

static bool remove_image(const char *prefix, GError **error)
{
    g_auto(GStrv) ids = vs_cache_list(VS_IMAGE_CACHE);
    g_autoptr(json_t) disks = vs_disk_list();
    const char *image = NULL, *disk = NULL;
    int matches = 0;

    for (char **id = ids; *id && *prefix; id++)
        if (g_str_has_prefix(*id, prefix) && matches++ == 0)
            image = *id;
    for (size_t i = 0; i < json_array_size(disks); i++)
        if (vs_disk_matches(json_array_get(disks, i), prefix) && matches++ == 0)
            disk = vs_json_string(json_array_get(disks, i), "sha256");
    if (matches != 1)
        return vs_refuse(error,
                         "%s image or disk has the name \"%s\", or an id that begins so\n"
                         "  see voidseal image list",
                         matches ? "more than one" : "no", prefix);
    if (image ? !vs_cache_remove(VS_IMAGE_CACHE, image, error) : !remove_disk(disk, error))
        return false;
    vs_oci_sweep();
    printf("removed %.12s\n", image ?: disk);
    return true;
}

static int remove_images(int argc, char **argv)
{
    static const VsUsage usage = {
        "image rm",
        "ID...",
        "Remove images and disks. A run builds an image again, but a disk is gone.",
        NULL,
        1,
        G_MAXINT};
    g_autoptr(GError) error = NULL;

    if (!vs_cli_parse(&usage, &argc, &argv, &error))
        return vs_cli_fail(error);
    for (int i = 1; i < argc; i++)
        if (!remove_image(argv[i], &error))
            return vs_cli_fail(error);
    return VS_EXIT_YES;
}

int vs_verb_image(int argc, char **argv)
{
    static const VsVerb verbs[] = {{"build", build, "Build a guest image or a UEFI disk now"},
                                   {"export", export, "Write an image to a file, for another host"},
                                   {"load", load, "Take such a file in"},
                                   {"import", import, "Keep a cloud image, pinned by its hash"},
                                   {"fetch", fetch, "Download one, and import it"},
                                   {"list", list, "List the images and disks"},
                                   {"rm", remove_images, "Remove images and disks"},
                                   {NULL}};

    return vs_cli_dispatch(verbs, argc, argv);
}
