#include "engine/run/foreign.h"

#include "engine/spec/foreign.h"

bool vs_foreign_fetch(VsSpec *spec, bool again, GError **error)
{
    if (!spec->foreign)
        return true;

    VsOciPull pull = {.source = spec->foreign->reference, .again = again};
    VsImage *root = spec->dry_run ? vs_oci_find(&pull) : vs_oci_get(&pull, error);
    return root ? vs_spec_adopt_image(spec, root, error) : spec->dry_run;
}
