/* Stacks the layers of a run's image: its root, the packages, the packs, and the profile's build.
 * Those that a guest has to make come from a builder VM. */
#pragma once

#include "engine/spec/spec.h"
#include "host/egress/egress.h"

/* Builds what is not cached. `spec` is bound, and `egress` is as in VsBuilderJob. */
VsImage *vs_layers_image(const VsSpec *spec, VsEgress *egress, bool rebuild, GError **error);
