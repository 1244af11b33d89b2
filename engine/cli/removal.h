/* What rm and gc share. */
#pragma once

#include "host/store/runs.h"

/* Erases a run. With `tells`, prints its id and name, and what of its work went with it. */
bool vs_remove_run(const VsRunStore *store, bool tells, GError **error);
