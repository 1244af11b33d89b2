/* Binds a spec to this host: its backend, its bundles and its packs' keys. Nothing is started. */
#pragma once

#include "engine/spec/spec.h"

/* Refuses options that the policy or the backend rules out. After this the spec is final. */
bool vs_spec_bind(VsSpec *spec, GError **error);

/* Only the backend and the accelerator, for a spec that no command will be run on. */
bool vs_spec_bind_backend(VsSpec *spec, GError **error);
/* Only what a builder VM needs, where an image is wanted and no run follows. */
bool vs_spec_bind_build(VsSpec *spec, GError **error);
