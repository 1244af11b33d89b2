#include "engine/cli/vet.h"

#include <string.h>

#include "engine/cli/bundle_verbs.h"
#include "host/base/say.h"
#include "host/bundle/shelf.h"

/* The profile looks for it there. */
#define BUNDLE_NAME "voidseal-package"
#define NPM_PACKAGE "^(@\\w[\\w.~-]*/)?\\w[\\w.~-]*(@[\\w^~<>=*][\\w.+^~<>=* -]*)?\\z"
#define PYPI_PACKAGE "^\\w[\\w.-]*(\\[[\\w.,-]+\\])?((@|==)\\w[\\w.!+]*)?\\z"

static void append(GStrv *words, char *taken)
{
    guint count = *words ? g_strv_length(*words) : 0;

    *words = g_renew(char *, *words, count + 2);
    (*words)[count] = taken;
    (*words)[count + 1] = NULL;
}

static char *as_requirement(bool is_npm, const char *name, GError **error)
{
    GString *requirement = NULL;

    if (!g_regex_match_simple(is_npm ? NPM_PACKAGE : PYPI_PACKAGE, name, G_REGEX_RAW, 0)) {
        vs_refuse(error,
                  "\"%s\" is not a package in a registry\n  write %s:NAME, with any @VERSION", name,
                  is_npm ? "npm" : "pypi");
        return NULL;
    }
    requirement = g_string_new(name);
    if (!is_npm)
        g_string_replace(requirement, "@", "==", 1);
    return g_string_free(requirement, false);
}

/* So that a mistake in the options costs no download. */
static bool check_first(const VsRunOptions *options, GError **error)
{
    VsRunOptions dry = *options;

    dry.request.dry_run = true;

    g_autoptr(VsRun) run = vs_run_new(&dry);
    if (vs_run_check(run))
        return true;
    g_propagate_error(error, g_steal_pointer(&run->error));
    return false;
}

static bool add_fetched(VsRunOptions *options, const char *operand, GError **error)
{
    bool is_npm = g_str_has_prefix(operand, "npm:");
    g_autofree char *requirement = as_requirement(is_npm, strchr(operand, ':') + 1, error);
    VsPackage package = {.is_npm = is_npm, .requirement = requirement};
    g_autofree char *id = NULL;

    if (!requirement)
        return false;

    /* Grants are for the download: the package itself gets no network. */
    VsRequest like = options->request;
    options->request.allow = options->request.allow_local = NULL;
    if (options->request.dry_run) {
        vs_note("a real run would first fetch %s, and have it at /in/" BUNDLE_NAME, operand);
        return true;
    }
    if (!check_first(options, error) || !vs_fetch_package(&package, &like, &id, error))
        return false;
    vs_note("fetched %s as bundle %.*s", operand, VS_BUNDLE_SHORT_ID, id);
    append(&options->request.bundles, g_strconcat(id, ":" BUNDLE_NAME, NULL));
    return true;
}

bool vs_vet_complete(VsRunOptions *options, const char *operand, GError **error)
{
    options->request.profile = options->request.profile ?: "vet";
    if (g_str_has_prefix(operand, "npm:") || g_str_has_prefix(operand, "pypi:"))
        return add_fetched(options, operand, error);
    if (!g_file_test(operand, G_FILE_TEST_EXISTS))
        return vs_refuse(
            error,
            "there is no file %s\n  for a package in a registry, write npm:NAME or pypi:NAME",
            operand);
    append(&options->request.inputs, g_strdup(operand));
    return true;
}
