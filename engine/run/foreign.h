/* Gets a run's foreign root. It comes before the sandbox, as it settles the user and the command.
 */
#pragma once

#include "engine/spec/spec.h"

/* Does nothing without one. For a Dockerfile the spec has its backend. A dry run takes only what is
 * cached. */
bool vs_foreign_fetch(VsSpec *spec, bool again, GError **error);
