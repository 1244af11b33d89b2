#include "engine/run/named_image.h"

#include <string.h>
#include <time.h>

#include "engine/sandbox/network.h"
#include "host/base/context.h"
#include "host/egress/verdict.h"

#define HTTPS_PORT 443

static const char *const public_registries[] = {"docker.io",
                                                "ghcr.io",
                                                "quay.io",
                                                "gcr.io",
                                                "mcr.microsoft.com",
                                                "public.ecr.aws",
                                                "registry.k8s.io",
                                                "registry.gitlab.com",
                                                "cgr.dev",
                                                "nvcr.io",
                                                "registry.suse.com",
                                                "registry.access.redhat.com",
                                                "registry.fedoraproject.org",
                                                NULL};

static void keep_quiet(G_GNUC_UNUSED VsEmitKind kind, G_GNUC_UNUSED const char *text,
                       G_GNUC_UNUSED void *data)
{
}

/* The run's own check will give the warnings. */
static bool check_quietly(VsNetwork *network, const VsSpec *spec, GError **error)
{
    const VsContext *usual = vs_context();
    VsContext quiet = *usual;

    quiet.on_event = keep_quiet;
    vs_context_enter(&quiet);

    bool ok = vs_network_check(network, spec, error);
    vs_context_enter(usual);
    return ok;
}

static bool admit(const VsSpec *spec, VsOciPull *pull, GError **error)
{
    const VsOciReference *source = pull->source;
    VsNetwork network = {0};
    VsEndpoint endpoint;

    if (source->path || vs_endpoint_parse(source->registry, strlen(source->registry), &endpoint))
        return vs_refuse(error,
                         "a project's file may name only an image in a registry, and not %s\n"
                         "  give that one with --image",
                         source->text);

    g_autofree char *path =
        g_strconcat("/v2", source->repository + strlen(source->registry), "/manifests/", NULL);
    endpoint.port = endpoint.port ?: HTTPS_PORT;

    bool checked = check_quietly(&network, spec, error);
    VsVerdict verdict = {0};
    if (checked && spec->online)
        verdict = vs_judge(&network.plan.policy, &(VsQuestion){&endpoint, "GET", path}, time(NULL));
    pull->anonymous = !verdict.allowed || !verdict.grant || verdict.grant->layer == VS_LAYER_PACK;
    vs_network_clear(&network);
    if (!checked || verdict.allowed || g_strv_contains(public_registries, source->registry))
        return checked;
    return vs_refuse(error,
                     "the image %s is in a registry that the run is not granted\n  add %s %s%s",
                     source->text, vs_endpoint_is_loopback(&endpoint) ? "--allow-local" : "--allow",
                     source->registry, spec->policy.egress ? "" : ", at tier 1");
}

VsImage *vs_named_image(const VsSpec *spec, const VsOciReference *reference, bool only_cached,
                        bool again, GError **error)
{
    VsOciPull pull = {.source = reference, .again = again};

    if (!admit(spec, &pull, error))
        return NULL;
    if (only_cached)
        return vs_oci_find(&pull);

    VsImage *image = vs_oci_get(&pull, error);
    if (!image && pull.anonymous && error && (*error)->code == VS_ERROR_REFUSED) {
        g_autoptr(GError) cause = g_steal_pointer(error);
        vs_refuse(error, "%s\n  your login is used for a project's file only with --allow %s",
                  cause->message, reference->registry);
    }
    return image;
}
