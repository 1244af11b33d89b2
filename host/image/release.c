#include "host/image/release.h"

#include <glib.h>

const char *vs_release_find(const char *name)
{
    static const char *const releases[] = {VS_DEFAULT_RELEASE, VS_OLDER_RELEASE};

    for (size_t i = 0; i < G_N_ELEMENTS(releases); i++)
        if (g_strcmp0(name, releases[i]) == 0)
            return releases[i];
    return NULL;
}
