/* A text as a Dockerfile, as a .dockerignore, and as the name of an image. */
#include "host/dockerfile/patterns.h"
#include "host/dockerfile/scan.h"
#include "host/oci/reference.h"
#include "tests/fuzz/fuzz.h"

static void check_name(const char *name)
{
    g_autoptr(VsOciReference) reference = vs_oci_reference_parse(name, "/nonexistent", NULL);

    if (!reference || reference->path)
        return;
    /* Its registry becomes a path on the host, and the rest goes to skopeo. */
    require(!strchr(reference->registry, '/') && *reference->registry != '.');
    require(!strstr(reference->text, "..") || !strstr(reference->repository, ".."));

    g_autoptr(VsOciReference) again = vs_oci_reference_parse(reference->text, "/nonexistent", NULL);
    require(!again || again->path || g_str_equal(again->text, reference->text));
}

bool fuzz(const char *data, size_t size)
{
    g_autofree char *text = g_strndup(data, size);
    g_autoptr(VsDockerfileNeeds) needs =
        vs_dockerfile_scan(text, (char *[]){"A=a", NULL}, NULL, NULL);
    g_autoptr(GPtrArray) rules = vs_dockerignore_parse(text);
    bool may_except;

    /* What is below an ignored folder is not looked at, unless a rule could let it in. */
    if (vs_dockerignore_has(rules, "a/b", &may_except) && !may_except && !strchr(text, '!'))
        require(vs_dockerignore_has(rules, "a/b/c", &may_except));
    for (guint i = 0; needs && i < needs->images->len; i++)
        check_name(g_array_index(needs->images, VsBaseImage, i).name);
    for (guint i = 0; needs && i < needs->sources->len; i++) {
        g_auto(GStrv) pattern = vs_pattern_parse(needs->sources->pdata[i]);
        require(!g_strv_contains((const char *const *)pattern, ".."));
    }
    return needs;
}
