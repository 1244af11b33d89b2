#include "engine/run/dockerfile.h"

#include <string.h>

#include "engine/run/named_image.h"
#include "engine/sandbox/builder.h"
#include "engine/spec/foreign.h"
#include "engine/spec/pack_set.h"
#include "host/base/say.h"
#include "host/base/typed_path.h"
#include "host/dockerfile/context.h"
#include "host/dockerfile/scan.h"
#include "host/extract/extract.h"
#include "host/oci/blobs.h"
#include "host/stage/secret_shape.h"
#include "host/store/files.h"
#include "host/store/paths.h"
#include "host/yaml/text.h"

/* Only a cap: the volume is sparse. */
#define LEAST_DISK (UINT64_C(32) << 30)
#define KEPT_BUILDS 8

typedef struct {
    const VsSpec *spec;
    VsBuildContext context;
    json_t *plan; /* for guest/builder/build.py. It names all that the result depends on */
    const GPtrArray *bases; /* of VsImage */
    const char *volume;
    json_t *manifest;
} Build;

static char *read_text(const char *path, GError **error)
{
    g_autoptr(VsProblems) problems = vs_problems_new();
    char *text = vs_text_read(path, problems);

    vs_problems_check(problems, error);
    return text;
}

static char *read_ignores(const VsForeign *foreign, GError **error)
{
    g_autofree char *own = g_strconcat(foreign->dockerfile, ".dockerignore", NULL);
    g_autofree char *usual = g_build_filename(foreign->context, ".dockerignore", NULL);
    const char *path = vs_path_is_taken(own) ? own : usual;

    if (!vs_path_is_taken(path))
        return g_strdup("");

    g_autofree char *folder = g_path_get_dirname(path);
    return vs_check_stays_inside(path, folder, error) ? read_text(path, error) : NULL;
}

static bool link_layers(const GPtrArray *bases, const char *folder, GError **error)
{
    if (!vs_make_folder(folder, error))
        return false;
    for (guint i = 0; i < bases->len; i++) {
        const json_t *oci = json_object_get(((VsImage *)bases->pdata[i])->manifest, "oci");
        const json_t *layers = json_object_get(oci, "layers");

        for (size_t n = 0; n < json_array_size(layers); n++) {
            const char *hex =
                vs_oci_digest_hex(vs_json_string(json_array_get(layers, n), "digest"));
            g_autoptr(VsCacheEntry) entry = vs_oci_blob_find(vs_json_string(oci, "cache"), hex);
            g_autofree char *from = entry ? vs_oci_blob_path(entry) : NULL;
            g_autofree char *to = g_build_filename(folder, hex, NULL);

            if (!entry)
                return vs_fail(error, "a base image's layer is not cached\n"
                                      "  pull it again with voidseal image build --rebuild");
            if (link(from, to) != 0 && errno != EEXIST)
                return vs_fail_errno(error, "cannot link %s", to);
        }
    }
    return true;
}

static bool lay_out(const Build *build, const char *folder, GError **error)
{
    g_autofree char *context = g_build_filename(folder, "context", NULL);
    g_autofree char *layers = g_build_filename(folder, "layers", NULL);
    g_autofree char *plan = g_build_filename(folder, "plan.json", NULL);
    char sha256[VS_SHA256_HEX_SIZE];

    if (!vs_build_context_read(&build->context, context, sha256, error))
        return false;
    if (!g_str_equal(sha256, vs_json_string(build->plan, "context")))
        return vs_fail(error, "%s changed as it was read\n  try again", build->context.folder);
    return link_layers(build->bases, layers, error) && vs_store_json(plan, build->plan, error);
}

static void tell_nobody(G_GNUC_UNUSED const VsExtracted *entry, G_GNUC_UNUSED void *data)
{
}

static bool take_image(const char *outbox, void *data, GError **error)
{
    const Build *build = data;
    g_autofree char *layout = g_strconcat(build->volume, ".out", NULL);
    g_autofree char *given = g_strconcat(build->volume, ".in/layers", NULL);

    return vs_make_folder(layout, error) &&
           vs_extract(
               &(VsExtractRequest){.outbox = outbox, .destination = layout, .tell = tell_nobody},
               error) &&
           vs_oci_fill(layout, given, build->spec->foreign->dockerfile, build->volume,
                       build->manifest, error) &&
           vs_remove_tree(layout, error);
}

/* The copy owns nothing. Of the run it has the machine and the grants. */
static VsSpec derive_spec(const VsSpec *run, GPtrArray *none, GStrv include)
{
    static char *no_texts[] = {NULL};
    VsSpec spec = *run;

    spec.tier = 1;
    spec.policy = (VsTierPolicy){.substrate = VS_SUBSTRATE_VM, .egress = run->policy.egress};
    spec.own_grants |= run->tier != 1;
    spec.foreign = NULL;
    spec.account = (VsAccountPayload)VS_SANDBOX_ACCOUNT;
    spec.engine = NULL;
    spec.sudo = spec.disk_was_asked = false;
    spec.secrets = no_texts;
    spec.files = spec.pack_bindings = none;
    spec.include = include;
    return spec;
}

/* The packs' variables that lead a step to the registries which they grant, as one variable. */
static char *list_registries(const VsPackSet *set)
{
    g_autoptr(json_t) entries = json_array();

    for (guint i = 0; i < set->uses->len; i++) {
        const VsPackUse *use = &g_array_index(set->uses, VsPackUse, i);

        for (char **entry = use->env; *entry; entry++) {
            g_autofree char *name = g_strndup(*entry, strcspn(*entry, "="));
            if (strstr(g_environ_getenv(use->pack->env, name) ?: "", VS_REGISTRY_MARK))
                json_array_append_new(entries, vs_json_text(*entry));
        }
    }

    g_autofree char *text = json_dumps(entries, JSON_COMPACT);
    return g_strconcat("STEP_VARIABLES=", text, NULL);
}

static bool fill(const char *volume, json_t *manifest, void *data, GError **error)
{
    Build *build = data;
    g_autofree char *folder = g_strconcat(volume, ".in", NULL);
    g_autofree char *program = vs_shipped_path("guest/builder/build.py");
    g_autoptr(GPtrArray) inputs = g_ptr_array_new(), none = g_ptr_array_new();
    VsInput given[] = {{program, "build.py"}, {folder, "build"}};
    /* What is in there has been screened, by its own name. */
    char *include[] = {folder, NULL};
    VsSpec spec = derive_spec(build->spec, none, include);

    vs_say("building %s in a VM; this happens again when it or what it copies changes",
           build->spec->foreign->dockerfile);
    if (!lay_out(build, folder, error))
        return false;
    g_ptr_array_add(inputs, &given[0]);
    g_ptr_array_add(inputs, &given[1]);
    build->volume = volume;
    build->manifest = manifest;
    json_object_set_new(manifest, "build", json_true());

    g_autofree char *for_steps = list_registries(spec.pack_set);
    g_autoptr(VsImage) tools =
        vs_image_get(NULL, (char *[]){"buildah", "netavark", NULL}, NULL, false, error);
    VsBuilderJob job = {.purpose = "Dockerfile's",
                        .image = tools,
                        .command = (char *[]){"python3", "-B", "/in/build.py", NULL},
                        .env = (char *[]){for_steps, NULL},
                        .inputs = inputs,
                        .root = true,
                        .disk = MAX(spec.disk, LEAST_DISK),
                        .take = take_image,
                        .data = build};
    if (!tools || !vs_builder_run(&spec, &job, error))
        return false;
    vs_image_trim_builds(KEPT_BUILDS - 1);
    return vs_remove_tree(folder, error);
}

/* Adds each to `bases`, and to `held`, which keeps its layers cached. */
static bool get_bases(const VsSpec *spec, const GArray *wanted, bool only_cached, bool again,
                      json_t *bases, GPtrArray *held, GError **error)
{
    for (guint i = 0; i < wanted->len; i++) {
        const VsBaseImage *base = &g_array_index(wanted, VsBaseImage, i);
        g_autoptr(VsOciReference) reference = vs_oci_reference_parse(base->name, "/", error);
        VsImage *image =
            reference ? vs_named_image(spec, reference, only_cached, again, error) : NULL;

        if (!image)
            return false;
        g_ptr_array_add(held, image);

        const json_t *oci = json_object_get(image->manifest, "oci");
        json_array_append_new(
            bases, json_pack("{s[oo] sO sO}", "names", vs_json_text(base->written),
                             vs_json_text(base->name), "config", json_object_get(oci, "config"),
                             "layers", json_object_get(oci, "layers")));
    }
    return true;
}

static bool check_context(const VsSpec *spec, const VsDockerfileNeeds *needs, GError **error)
{
    g_autofree char *framed = g_strconcat(spec->foreign->context, "/", NULL);

    if (!needs->sources->len)
        return true;
    if (spec->policy.screen)
        return vs_refuse(error, "a screened run's Dockerfile may copy no files, since they would "
                                "pass the screen unseen\n  give them as inputs");
    if (strstr(framed, "/.git/"))
        return vs_refuse(error, "its context is in .git\n  name a folder of the project's files");
    return vs_screen_source(spec->foreign->context, NULL, error);
}

VsImage *vs_dockerfile_image(const VsSpec *spec, bool only_cached, bool again, GError **error)
{
    const VsForeign *foreign = spec->foreign;
    g_autofree char *text = read_text(foreign->dockerfile, error);
    g_autofree char *ignores = text ? read_ignores(foreign, error) : NULL;
    g_autoptr(GPtrArray) held = g_ptr_array_new_with_free_func((GDestroyNotify)vs_image_free);
    g_autoptr(json_t) bases = json_array();
    char sha256[VS_SHA256_HEX_SIZE];

    if (!ignores)
        return NULL;

    g_autoptr(VsDockerfileNeeds) needs =
        vs_dockerfile_scan(text, foreign->arguments, foreign->target, error);
    if (!needs || !check_context(spec, needs, error) ||
        !get_bases(spec, needs->images, only_cached, again, bases, held, error)) {
        g_prefix_error(error, "%s: ", foreign->dockerfile);
        return NULL;
    }

    Build build = {spec,
                   {foreign->context, needs->sources, ignores, spec->include, spec->dry_run},
                   .bases = held};
    if (!vs_build_context_read(&build.context, NULL, sha256, error))
        return NULL;

    g_autoptr(json_t) plan = build.plan = json_pack(
        "{ss so so sO ss}", "dockerfile", text, "arguments", vs_json_strings(foreign->arguments),
        "target", vs_json_text(foreign->target), "bases", bases, "context", sha256);
    g_autofree char *identity = json_dumps(plan, JSON_COMPACT | JSON_SORT_KEYS);
    g_autofree char *key = vs_long_cache_key(identity);
    if (only_cached)
        return vs_image_cached(key);
    return vs_image_make(
        &(VsImageOrder){.key = key, .fill = fill, .data = &build, .rebuild = again}, error);
}
