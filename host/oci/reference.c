#include "host/oci/reference.h"

#include <string.h>

#include "host/base/sha256.h"
#include "host/base/typed_path.h"

#define LONGEST_REFERENCE 512
#define DOCKER_HUB "docker.io"

/* From the grammar of the distribution specification. */
#define LABEL "[a-zA-Z0-9](?:[a-zA-Z0-9-]*[a-zA-Z0-9])?"
#define HOST "(?:" LABEL "(?:\\." LABEL ")+|localhost|\\[[0-9a-fA-F:]+\\])"
#define PORT ":[0-9]{1,5}"
#define COMPONENT "[a-z0-9]++(?:(?:[._]|__|-+)[a-z0-9]++)*"
#define GRAMMAR                                                                                    \
    "^(?:(" HOST "(?:" PORT ")?|" LABEL PORT ")/)?(" COMPONENT "(?:/" COMPONENT ")*)"              \
    "(?::(\\w[\\w.-]{0,127}))?(?:@(sha256:[0-9a-f]{64}))?\\z"

static const char *const transports[] = {[VS_OCI_REGISTRY] = "docker",
                                         [VS_OCI_LAYOUT] = "oci",
                                         [VS_OCI_ARCHIVE] = "oci-archive",
                                         [VS_OCI_DOCKER_ARCHIVE] = "docker-archive"};

const char *vs_oci_transport_name(VsOciTransport transport)
{
    return transports[transport];
}

const char *vs_oci_digest_hex(const char *digest)
{
    const char *hex = g_str_has_prefix(digest, VS_OCI_SHA256) ? digest + strlen(VS_OCI_SHA256) : "";
    size_t digits = strspn(hex, G_CSET_DIGITS "abcdef");

    return digits == VS_SHA256_HEX_SIZE - 1 && !hex[digits] ? hex : NULL;
}

static bool parse_remote(VsOciReference *reference, const char *text, GError **error)
{
    g_autoptr(GRegex) grammar = g_regex_new(GRAMMAR, G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;

    if (strlen(text) > LONGEST_REFERENCE || !g_str_is_ascii(text) ||
        !g_regex_match(grammar, text, 0, &match))
        return vs_refuse(error,
                         "\"%.200s\" is not the name of an image\n"
                         "  write [HOST/]name[:TAG][@sha256:DIGEST], oci:DIR, oci-archive:FILE or "
                         "docker-archive:FILE",
                         text);

    g_autofree char *host = g_match_info_fetch(match, 1), *name = g_match_info_fetch(match, 2);
    g_autofree char *tag = g_match_info_fetch(match, 3), *digest = g_match_info_fetch(match, 4);
    bool on_hub = !*host || g_str_equal(host, DOCKER_HUB) || g_str_equal(host, "index." DOCKER_HUB);

    reference->registry = g_ascii_strdown(on_hub ? DOCKER_HUB : host, -1);
    reference->repository = g_strconcat(
        reference->registry, on_hub && !strchr(name, '/') ? "/library/" : "/", name, NULL);
    reference->digest = digest && *digest ? g_strdup(digest) : NULL;
    /* Beside a digest, a tag is only a comment. */
    reference->text = reference->digest ? g_strconcat(reference->repository, "@", digest, NULL)
                                        : g_strconcat(reference->repository, ":",
                                                      tag && *tag ? tag : "latest", NULL);
    return true;
}

/* PATH or PATH:MEMBER, and either may have colons. */
static bool parse_local(VsOciReference *reference, const char *text, const char *folder,
                        GError **error)
{
    const char *transport = transports[reference->transport];

    if (!*text || *text == ':')
        return vs_refuse(error, "\"%s:%s\" has no path\n  write %s:PATH", transport, text,
                         transport);
    if (!folder && !vs_check_relative(text, error))
        return false;
    for (const char *end = strchrnul(text, ':');; end = strchrnul(end + 1, ':')) {
        g_autofree char *written = g_strndup(text, end - text);
        g_autofree char *path = vs_typed_path(written, folder);
        bool exists = vs_path_is_taken(path);

        if (exists || !reference->path) {
            g_free(reference->path);
            g_free(reference->member);
            reference->path = g_steal_pointer(&path);
            reference->member = *end && end[1] ? g_strdup(end + 1) : NULL;
        }
        if (!*end)
            break;
    }
    reference->text = g_strjoin(":", transport, reference->path, reference->member, NULL);
    return true;
}

VsOciReference *vs_oci_reference_parse(const char *text, const char *folder, GError **error)
{
    g_autoptr(VsOciReference) reference = g_new0(VsOciReference, 1);

    for (VsOciTransport each = VS_OCI_LAYOUT; each < G_N_ELEMENTS(transports); each++) {
        size_t length = strlen(transports[each]);

        if (strncmp(text, transports[each], length) != 0 || text[length] != ':')
            continue;
        reference->transport = each;
        return parse_local(reference, text + length + 1, folder, error)
                   ? g_steal_pointer(&reference)
                   : NULL;
    }
    if (g_str_has_prefix(text, "docker://"))
        text += strlen("docker://");
    return parse_remote(reference, text, error) ? g_steal_pointer(&reference) : NULL;
}

void vs_oci_reference_free(VsOciReference *reference)
{
    if (!reference)
        return;
    g_free(reference->text);
    g_free(reference->registry);
    g_free(reference->repository);
    g_free(reference->digest);
    g_free(reference->path);
    g_free(reference->member);
    g_free(reference);
}
