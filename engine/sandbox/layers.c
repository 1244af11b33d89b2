#include "engine/sandbox/layers.h"

#include <string.h>

#include "engine/sandbox/builder.h"
#include "engine/spec/build.h"
#include "engine/spec/foreign.h"
#include "engine/spec/pack_set.h"
#include "guest/wire/workspace_layout.h"
#include "host/base/interrupt.h"
#include "host/base/say.h"
#include "host/base/sha256.h"
#include "host/flatten/flatten.h"
#include "host/store/paths.h"

/* Each edit of a lock file leaves an image that nothing may ask for again. */
#define KEPT_BUILDS 8

typedef struct {
    const VsSpec *spec;
    VsBuilderJob job;
    const char *volume;
} Layer;

static bool flatten(const char *outbox, void *data, GError **error)
{
    const Layer *layer = data;

    return vs_flatten(&(VsFlattening){.base = layer->job.image->volume,
                                      .layers = (const char *[]){outbox, NULL},
                                      .volume = layer->volume,
                                      .foreign = true},
                      error);
}

static bool run_job(Layer *layer, const char *volume, json_t *manifest, GError **error)
{
    layer->volume = volume;
    layer->job.packs_layer = true;
    layer->job.take = flatten;
    layer->job.data = layer;
    json_object_set_new(manifest, "foreign", json_true());
    return vs_builder_run(layer->spec, &layer->job, error);
}

static bool fill_build(const char *volume, json_t *manifest, void *data, GError **error)
{
    Layer *layer = data;

    vs_say("running the build of %s in a VM; this happens again when it or its files change",
           layer->spec->profile);
    json_object_set_new(manifest, "build", vs_json_text(layer->spec->profile));
    if (!run_job(layer, volume, manifest, error))
        return false;
    vs_image_trim_builds(KEPT_BUILDS - 1);
    return true;
}

/* Names all that goes into the builder but the grants, for which the project stands: no other
 * project gets what its keys have fetched. */
static char *name_layer(const Layer *layer)
{
    const VsBuilderJob *job = &layer->job;
    g_autofree char *project = g_strescape(layer->spec->build->folder, NULL);
    g_autoptr(json_t) identity =
        json_pack("[s s o o b o o]", job->image->id, project, vs_json_strings(job->command),
                  vs_json_strings(job->env), job->root, vs_json_text(layer->spec->account.folder),
                  vs_image_files_identity(job->files));
    g_autofree char *text = json_dumps(identity, JSON_COMPACT | JSON_SORT_KEYS);

    return vs_long_cache_key(text);
}

static VsImage *add_build(const VsSpec *spec, const VsImage *below, VsEgress *egress, bool rebuild,
                          GError **error)
{
    const VsBuild *build = spec->build;
    g_autofree char *owner = g_strdup_printf("%u:%u", spec->account.uid, spec->account.gid);
    char *plain[] = {"/bin/sh", "-ec", build->script, "build", NULL};
    /* What root leaves in the project's folder is for the workload's user. */
    char *handing_over[] = {
        "/bin/sh", "-ec",         "/bin/sh -ec \"$1\" build; chown -hR \"$2\" /work",
        "build",   build->script, owner,
        NULL};
    g_autoptr(GPtrArray) files = g_ptr_array_new();
    VsSpec placed = *spec;
    Layer layer = {&placed,
                   {.purpose = "build",
                    .image = below,
                    .egress = egress,
                    .command = build->root && !spec->root ? handing_over : plain,
                    .env = build->env,
                    .files = files,
                    .root = build->root || spec->root,
                    .timeout_ms = build->timeout_ms}};

    g_ptr_array_extend(files, spec->pack_set->settings, NULL, NULL);
    g_ptr_array_extend(files, build->gathered->files, NULL, NULL);
    /* Otherwise it is about a foreign image's own WORKDIR. */
    if (spec->workspace || spec->wants_workspace || *build->names)
        g_strlcpy(placed.account.folder, VS_WORKSPACE_MOUNT, sizeof placed.account.folder);

    g_autofree char *key = name_layer(&layer);
    return vs_image_make(&(VsImageOrder){key, fill_build, &layer, rebuild, below}, error);
}

/* A mirror at a private address takes --allow-local, as it does for the apt pack. */
static GStrv list_local_mirrors(const VsRegistry *mirror, char *const *allow_local)
{
    g_autoptr(GStrvBuilder) found = g_strv_builder_new();

    for (char **host = mirror->hosts; *host; host++) {
        g_autofree char *target = g_strconcat(*host, strchr(*host, ':') ? "" : ":443", NULL);

        if (g_strv_contains((const char *const *)allow_local, target))
            g_strv_builder_add(found, target);
    }
    return g_strv_builder_end(found);
}

/* The builder may download from the host's Debian mirror, and gets none of the run's grants. */
static bool install_from(const VsRegistry *mirror, const Layer *asked, const char *volume,
                         json_t *manifest, GError **error)
{
    static char *no_texts[] = {NULL};
    g_autoptr(GPtrArray) none = g_ptr_array_new();
    g_auto(GStrv) grants = vs_registry_grants(mirror);
    g_auto(GStrv) local = list_local_mirrors(mirror, asked->spec->allow_local);
    g_autofree char *sources = g_strconcat("SOURCES=", mirror->setting, NULL);
    VsSpec spec = *asked->spec;
    Layer layer = {&spec, asked->job};

    spec.online = spec.own_grants = true;
    spec.own_allow = spec.profile_allow = spec.secrets = no_texts;
    spec.allow_local = local;
    spec.pack_allow = grants;
    spec.pack_bindings = none;
    layer.job.env = (char *[]){sources, "SOURCES_RELEASE=" VS_DEFAULT_RELEASE, NULL};
    return run_job(&layer, volume, manifest, error);
}

static bool fill_packages(const char *volume, json_t *manifest, void *data, GError **error)
{
    const Layer *layer = data;
    const VsSpec *spec = layer->spec;
    g_autofree char *names = g_strjoinv(", ", spec->packages);
    g_autoptr(GError) cause = NULL;

    if (!spec->policy.egress || spec->policy.quarantine)
        return vs_refuse(error,
                         "installing %s would run this image with a network, which this run may "
                         "not have\n  use an image that has them; or, if you trust this one, give "
                         "voidseal image build the same image and packages first",
                         names);

    g_autoptr(VsRegistry) mirror = vs_registry_ask(VS_REGISTRY_APT, VS_DEFAULT_RELEASE, error);
    if (!mirror)
        return false;
    vs_say(
        "adding %s to the image, in a VM that reaches only your Debian mirror; this happens once",
        names);
    json_object_set_new(manifest, "packages", vs_json_strings(spec->packages));
    if (install_from(mirror, layer, volume, manifest, &cause))
        return true;
    return vs_interrupt_check(error) &&
           vs_error(error, cause->code, 0,
                    "cannot add %s to the image: %s\n  packages, and packs that have them, need "
                    "Debian and a shell; on another image leave them out, and use a profile's "
                    "build: with root: true",
                    names, cause->message);
}

static VsImage *add_packages(const VsSpec *spec, bool rebuild, GError **error)
{
    const VsImage *root = spec->foreign->root;
    g_autofree char *path = vs_shipped_path("seed/add-packages.sh"), *script = NULL;
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();

    if (!g_file_get_contents(path, &script, NULL, error))
        return NULL;
    g_strv_builder_add_many(words, "/bin/sh", "-c", script, "add-packages", NULL);
    g_strv_builder_addv(words, (const char **)spec->packages);

    g_auto(GStrv) command = g_strv_builder_end(words);
    g_autofree char *names = g_strjoinv(" ", spec->packages);
    g_autofree char *identity = g_strjoin("\n", root->id, script, names, NULL);
    g_autofree char *key = vs_long_cache_key(identity);
    Layer layer = {spec, {.purpose = "package", .image = root, .command = command, .root = true}};
    return vs_image_make(&(VsImageOrder){key, fill_packages, &layer, rebuild, root}, error);
}

static VsImage *get_below_build(const VsSpec *spec, bool rebuild, GError **error)
{
    if (!spec->foreign || !*spec->packages)
        return vs_spec_image(spec, rebuild, error);

    g_autoptr(VsImage) image =
        vs_pack_set_check(spec->pack_set, error) ? add_packages(spec, rebuild, error) : NULL;
    return image ? vs_image_add(image, spec->pack_set->additions, rebuild, error) : NULL;
}

VsImage *vs_layers_image(const VsSpec *spec, VsEgress *egress, bool rebuild, GError **error)
{
    if (spec->builder_image)
        return vs_image_hold(spec->builder_image, error);

    g_autoptr(VsImage) image = get_below_build(spec, rebuild, error);
    return image && spec->build ? add_build(spec, image, egress, rebuild, error)
                                : g_steal_pointer(&image);
}
