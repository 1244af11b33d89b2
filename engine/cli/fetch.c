/* voidseal fetch: runs the builder profile, and makes a bundle of what comes out. */
#include <string.h>

#include "engine/cli/bundle_verbs.h"
#include "engine/cli/cli.h"
#include "engine/cli/dry_run.h"
#include "engine/cli/own_stdio.h"
#include "engine/run/outcome.h"
#include "engine/spec/values.h"
#include "host/base/interrupt.h"
#include "host/base/say.h"
#include "host/base/units.h"
#include "host/bundle/shelf.h"
#include "host/stage/secret_shape.h"
#include "host/store/files.h"
#include "host/store/paths.h"

#define SHA1_DIGITS 40
#define SHA256_DIGITS (VS_SHA256_HEX_SIZE - 1)

/* Static, as the parser allocates values that last as long as the process. */
static struct {
    VsRunOptions run;
    char *name, *project, *file_name;
    GStrv requirements;
    gboolean as_json, sources;
    char **made; /* where the bundle's id goes, if the caller is not the operator */

    const char *kind, *pinned_sha256;
    GStrv command; /* the builder's */
    GStrv request; /* for the manifest */
} fetch;

#define COMMON_OPTIONS                                                                             \
    VS_TEXT_OPTION("name", &fetch.name, "NAME", "Name the bundle, for --bundle NAME"),             \
        VS_LIST_OPTION("allow", &fetch.run.request.allow, "HOST", "Grant a further host"),         \
        VS_LIST_OPTION("allow-local", &fetch.run.request.allow_local, "HOST:PORT",                 \
                       "Grant a local server"),                                                    \
        VS_TEXT_OPTION("release", &fetch.run.request.release, "NAME", VS_RELEASE_NAMES),           \
        VS_TEXT_OPTION("timeout", &fetch.run.request.timeout, "TIME", "30m unless given"),         \
        VS_TEXT_OPTION("memory", &fetch.run.request.memory, "SIZE", "Such as 2GiB"),               \
        VS_TEXT_OPTION("disk", &fetch.run.request.disk, "SIZE", "The most that the VM may write"), \
        VS_TEXT_OPTION("accel", &fetch.run.request.hypervisor.accel, "NAME", "auto, kvm or tcg"),  \
        VS_FLAG_OPTION("dry-run", &fetch.run.request.dry_run,                                      \
                       "Print what the VM would get, and stop"),                                   \
        VS_JSON_OPTION(&fetch.as_json)

static void append(GStrv *words, const char *word)
{
    guint count = *words ? g_strv_length(*words) : 0;

    *words = g_renew(char *, *words, count + 2);
    (*words)[count] = g_strdup(word);
    (*words)[count + 1] = NULL;
}

static void ask_for(const char *word)
{
    append(&fetch.command, word);
    append(&fetch.request, word);
}

static bool ask_for_packages(const char *pack, char *const *names, GError **error)
{
    append(&fetch.run.request.packs, pack);
    append(&fetch.command, "--");
    for (; *names; names++) {
        if (!**names || **names == '-')
            return vs_refuse(error, "\"%s\" is not a package\n  see voidseal fetch %s --help",
                             *names, fetch.kind);
        ask_for(*names);
    }
    return fetch.request ||
           vs_refuse(error,
                     "there is nothing to fetch\n  name a package; see voidseal fetch %s --help",
                     fetch.kind);
}

static bool add_file(const char *path, const char *name, GError **error)
{
    g_autofree char *input = g_strconcat(path, ":", name, NULL);

    if (!g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return vs_refuse(error, "there is no file %s\n  check the path", path);
    append(&fetch.run.request.inputs, input);
    append(&fetch.request, name);
    return true;
}

static bool prepare_pip(char **operands, GError **error)
{
    if (fetch.sources)
        append(&fetch.command, "--sources");
    for (char **path = fetch.requirements; path && *path; path++) {
        g_autofree char *name = g_path_get_basename(*path);
        g_autofree char *option = g_strconcat("--requirement=/in/", name, NULL);

        if (!add_file(*path, name, error))
            return false;
        append(&fetch.command, option);
    }
    return ask_for_packages("pypi", operands, error);
}

/* Adds the project's `list` of packages, and its `lock` if it has one. */
static bool add_project(const char *list, const char *lock, char *const *operands, GError **error)
{
    if (!fetch.project)
        return true;

    g_autofree char *list_path = g_build_filename(fetch.project, list, NULL);
    g_autofree char *lock_path = g_build_filename(fetch.project, lock, NULL);
    if (*operands)
        return vs_refuse(error, "--project takes its packages from %s\n  add %s there", list_path,
                         *operands);
    return add_file(list_path, list, error) &&
           (!g_file_test(lock_path, G_FILE_TEST_EXISTS) || add_file(lock_path, lock, error));
}

static bool prepare_npm(char **operands, GError **error)
{
    return add_project("package.json", "package-lock.json", operands, error) &&
           ask_for_packages("npm", operands, error);
}

static bool prepare_go(char **operands, GError **error)
{
    return add_project("go.mod", "go.sum", operands, error) &&
           ask_for_packages("go", operands, error);
}

static bool prepare_cargo(char **operands, GError **error)
{
    return add_project("Cargo.toml", "Cargo.lock", operands, error) &&
           ask_for_packages("rust", operands, error);
}

static bool prepare_apt(char **operands, GError **error)
{
    fetch.run.request.root = true;
    return ask_for_packages("apt", operands, error);
}

static bool is_granted_locally(const char *host)
{
    for (char **local = fetch.run.request.allow_local; local && *local; local++)
        if (g_str_has_prefix(*local, host) && (*local)[strlen(host)] == ':')
            return true;
    return false;
}

/* The URL is not quoted in errors: it may hold a password. */
static GUri *ask_for_url(const char *url, GError **error)
{
    g_autoptr(GUri) uri = g_uri_parse(url, G_URI_FLAGS_ENCODED, NULL);

    if (!uri || !g_strv_contains((const char *[]){"https", "http", NULL}, g_uri_get_scheme(uri)) ||
        !*(g_uri_get_host(uri) ?: ""))
        return vs_refuse(error, "that is not a web address\n  begin it with https://"), NULL;
    if (g_uri_get_userinfo(uri))
        return vs_refuse(error,
                         "no credential may enter the VM\n  leave out the part before the @"),
               NULL;

    const char *name = g_uri_get_host(uri);
    g_autofree char *host = strchr(name, ':') ? g_strconcat("[", name, "]", NULL) : g_strdup(name);
    g_autofree char *grant = g_uri_get_port(uri) > 0
                                 ? g_strdup_printf("%s:%d", host, g_uri_get_port(uri))
                                 : g_strdup(host);
    if (!is_granted_locally(host))
        append(&fetch.run.request.allow, grant);
    ask_for(url);
    return g_steal_pointer(&uri);
}

/* Also makes it lowercase. */
static bool is_hash(char *text, size_t digits)
{
    for (char *c = text; *c; c++)
        *c = g_ascii_tolower(*c);
    return strlen(text) == digits && !text[strspn(text, G_CSET_DIGITS "abcdef")];
}

static bool prepare_git(char **operands, GError **error)
{
    g_autoptr(GUri) uri = ask_for_url(operands[0], error);

    if (!uri)
        return false;
    if (!is_hash(operands[1], SHA1_DIGITS) && !is_hash(operands[1], SHA256_DIGITS))
        return vs_refuse(error,
                         "only a commit's whole id pins it, since a branch or a tag can move\n"
                         "  git ls-remote URL prints the ids");
    ask_for(operands[1]);
    return true;
}

static bool prepare_file(char **operands, GError **error)
{
    g_autoptr(GUri) uri = ask_for_url(operands[0], error);
    char *hash = operands[1] + (g_str_has_prefix(operands[1], "sha256:") ? strlen("sha256:") : 0);

    if (!uri)
        return false;
    if (!is_hash(hash, SHA256_DIGITS))
        return vs_refuse(error, "the file's SHA-256 must be 64 hex digits\n"
                                "  take it from the file's publisher");

    const char *slash = strrchr(g_uri_get_path(uri), '/');
    g_autofree char *last = g_uri_unescape_string(slash ? slash + 1 : "", NULL);
    const char *name = fetch.file_name ?: last ?: "";
    if (!vs_is_plain_name(name) || !g_utf8_validate(name, -1, NULL) || vs_secret_shape(name))
        return vs_refuse(error, "\"%s\" %s\n  choose a name with --as NAME", name,
                         vs_secret_shape(name) ? "is secret-shaped, so no run would let it in"
                                               : "is not a file name");
    ask_for(hash);
    append(&fetch.command, name);
    fetch.pinned_sha256 = hash;
    return true;
}

/* The host's own hash counts, and not the guest's word. */
static bool matches_pin(const VsBundle *bundle)
{
    const json_t *files = json_object_get(bundle->manifest, "files");
    const char *found = vs_json_string(json_array_get(files, 0), "sha256");

    if (!fetch.pinned_sha256 ||
        (json_array_size(files) == 1 && g_str_equal(found, fetch.pinned_sha256)))
        return true;
    vs_say("the file does not match its hash, so no bundle was made\n  pinned %s\n  found  %s",
           fetch.pinned_sha256, found);
    return false;
}

static void announce(const char *id)
{
    g_autoptr(json_t) description = vs_describe_bundle(id);
    g_autofree char *size = vs_format_size(vs_json_integer(description, "size"));
    g_autofree char *short_id = g_strndup(id, VS_BUNDLE_SHORT_ID);
    const char *reference = fetch.name ?: short_id;

    vs_say("made bundle %s (%s)\n  a run with --bundle %s %s /in/%s/%s", short_id, size, reference,
           fetch.pinned_sha256 ? "has the file in" : "installs it offline with", reference,
           fetch.pinned_sha256 ? "files" : "install");
    if (fetch.as_json)
        vs_json_print(description);
    else
        puts(id);
}

static int keep_results(const VsResults *results, const char *release)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(VsBundle) bundle = NULL;

    if (results->held->count)
        vs_fail(&error, "some of the files did not come out of the VM");
    else
        bundle = vs_bundle_make(fetch.run.out, fetch.kind, release, fetch.request, &error);
    if (bundle && !matches_pin(bundle))
        return VS_EXIT_NO;
    if (!bundle || !vs_bundle_publish(bundle, &error)) {
        g_prefix_error(&error, "no bundle was made: ");
        return vs_cli_fail(error);
    }
    if (fetch.name && !vs_bundle_set_name(bundle->id, fetch.name, &error))
        return vs_cli_fail(error);
    if (fetch.made)
        *fetch.made = g_strdup(bundle->id);
    else
        announce(bundle->id);
    return VS_EXIT_YES;
}

static int run_builder(const VsBundleDraft *draft)
{
    fetch.run.out = g_build_filename(draft->folder, "bundle", NULL);
    /* What strangers' build scripts run must not read the operator's input. */
    fetch.run.stdio = vs_own_stdio(false);

    g_autoptr(VsRun) run = vs_run_new(&fetch.run);
    int status = vs_run_execute(run);
    if (status == 0)
        return keep_results(&run->results, run->spec->release);
    if (vs_run_outcome(run) != VS_OUTCOME_WORKLOAD_FAILED)
        return status;

    const VsRefusals *refusals = vs_run_status(run)->network.refusals;
    vs_say(
        "the download failed, so no bundle was made\n  %s",
        refusals && refusals->listed->len
            ? "fetch heeds no stored grant: give it the refused hosts with --allow or --allow-local"
            : "the reason is above, and in voidseal logs last");
    return VS_EXIT_NO;
}

static void begin(const char *kind)
{
    fetch.kind = kind;
    fetch.command =
        g_strdupv((char *[]){"python3", "-B", "/in/builder/download.py", (char *)kind, NULL});
}

static int download(void)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(VsBundleDraft) draft = NULL;

    fetch.run.request.profile = vs_shipped_path("profiles/builder");
    fetch.run.request.command = fetch.command;
    fetch.run.own_results = true;
    fetch.run.request.own_grants = true;
    if (fetch.run.request.dry_run) {
        g_autoptr(VsRun) run = vs_run_new(&fetch.run);
        return vs_dry_run(run, fetch.as_json) ? VS_EXIT_YES : vs_cli_fail(run->error);
    }
    return (draft = vs_bundle_draft_new(&error)) ? run_builder(draft) : vs_cli_fail(error);
}

static int fetch_kind(const VsUsage *usage, bool (*prepare)(char **operands, GError **error),
                      int argc, char **argv)
{
    g_autoptr(GError) error = NULL;

    begin(argv[0]);
    vs_interrupt_install();
    if (!vs_cli_parse(usage, &argc, &argv, &error) ||
        (fetch.name && !vs_bundle_check_name(fetch.name, &error)) || !prepare(argv + 1, &error))
        return vs_cli_fail(error);
    return download();
}

bool vs_fetch_package(const VsPackage *package, const VsRequest *like, char **id, GError **error)
{
    char *operands[] = {package->requirement, NULL};

    begin(package->is_npm ? "npm" : "pip");
    fetch.made = id;
    fetch.sources = true;
    /* What then goes unvetted leads the report, which is more use than no report. */
    append(&fetch.command, "--or-alone");
    fetch.run.request.allow = like->allow;
    fetch.run.request.allow_local = like->allow_local;
    fetch.run.request.hypervisor = like->hypervisor;
    fetch.run.request.packages = like->packages;
    fetch.run.request.release = like->release;
    fetch.run.request.disk = like->disk;
    fetch.run.request.memory = like->memory;
    if (!(package->is_npm ? prepare_npm : prepare_pip)(operands, error))
        return false;
    return download() == VS_EXIT_YES ||
           (vs_interrupt_check(error) &&
            vs_fail(error, "%s could not be fetched, so it was not vetted", package->requirement));
}

static int fetch_pip(int argc, char **argv)
{
    static const GOptionEntry entries[] = {
        {"requirement", 'r', 0, G_OPTION_ARG_FILENAME_ARRAY, &fetch.requirements,
         "Take requirements from this file; repeatable", "FILE"},
        VS_FLAG_OPTION("sources", &fetch.sources, "For vet: keep source archives, and build none"),
        VS_LIST_OPTION("package", &fetch.run.request.packages, "DEB",
                       "Add a Debian package that a source package needs to build"),
        COMMON_OPTIONS,
        {NULL}};
    static const VsUsage usage = {"fetch pip", "[REQUIREMENT...]",
                                  "Bundle Python packages as wheels, from pip's configured index.",
                                  entries, .max_operands = G_MAXINT};

    return fetch_kind(&usage, prepare_pip, argc, argv);
}

static int fetch_npm(int argc, char **argv)
{
    static const GOptionEntry entries[] = {
        VS_TEXT_OPTION("project", &fetch.project, "DIR",
                       "Take the packages from its package.json and package-lock.json"),
        COMMON_OPTIONS,
        {NULL}};
    static const VsUsage usage = {"fetch npm", "[PACKAGE...]",
                                  "Bundle npm packages, from npm's configured registry.", entries,
                                  .max_operands = G_MAXINT};

    return fetch_kind(&usage, prepare_npm, argc, argv);
}

static int fetch_go(int argc, char **argv)
{
    static const GOptionEntry entries[] = {
        VS_TEXT_OPTION("project", &fetch.project, "DIR",
                       "Take the modules from its go.mod and go.sum"),
        COMMON_OPTIONS,
        {NULL}};
    static const VsUsage usage = {"fetch go", "[MODULE[@VERSION]...]",
                                  "Bundle Go modules, from go's configured proxy.", entries,
                                  .max_operands = G_MAXINT};

    return fetch_kind(&usage, prepare_go, argc, argv);
}

static int fetch_cargo(int argc, char **argv)
{
    static const GOptionEntry entries[] = {
        VS_TEXT_OPTION("project", &fetch.project, "DIR",
                       "Take the crates from its Cargo.toml and Cargo.lock"),
        COMMON_OPTIONS,
        {NULL}};
    static const VsUsage usage = {"fetch cargo", "[CRATE[@VERSION]...]",
                                  "Bundle Rust crates, from cargo's configured registry.", entries,
                                  .max_operands = G_MAXINT};

    return fetch_kind(&usage, prepare_cargo, argc, argv);
}

static const GOptionEntry common_entries[] = {COMMON_OPTIONS, {NULL}};

static int fetch_apt(int argc, char **argv)
{
    static const VsUsage usage = {"fetch apt", "PACKAGE...",
                                  "Bundle Debian packages, from apt's configured mirror.",
                                  common_entries, .max_operands = G_MAXINT};

    return fetch_kind(&usage, prepare_apt, argc, argv);
}

static int fetch_git(int argc, char **argv)
{
    static const VsUsage usage = {
        "fetch git", "URL COMMIT", "Bundle one commit of a repository.", common_entries, 2, 2};

    return fetch_kind(&usage, prepare_git, argc, argv);
}

static int fetch_file(int argc, char **argv)
{
    static const GOptionEntry entries[] = {
        VS_TEXT_OPTION("as", &fetch.file_name, "NAME", "The file's name, if not the URL's"),
        COMMON_OPTIONS,
        {NULL}};
    static const VsUsage usage = {
        "fetch file", "URL SHA256", "Bundle one file whose hash you know.", entries, 2, 2};

    return fetch_kind(&usage, prepare_file, argc, argv);
}

int vs_verb_fetch(int argc, char **argv)
{
    static const VsVerb verbs[] = {{"pip", fetch_pip, "Python packages, or a requirements file"},
                                   {"npm", fetch_npm, "npm packages, or those of a project"},
                                   {"go", fetch_go, "Go modules, or those of a project"},
                                   {"cargo", fetch_cargo, "Rust crates, or those of a project"},
                                   {"apt", fetch_apt, "Debian packages"},
                                   {"git", fetch_git, "One commit of a repository"},
                                   {"file", fetch_file, "One file whose hash you know"},
                                   {NULL}};

    return vs_cli_dispatch(verbs, argc, argv);
}
