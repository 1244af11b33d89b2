/* Follows what mmdebstrap, apt and dpkg print during a build: shows progress, and keeps the cause
 * of a failure, which their last lines do not have. */
#pragma once

#include "host/base/tool.h"

typedef struct VsAptLog VsAptLog;

VsAptLog *vs_apt_log_new(void);
void vs_apt_log_free(VsAptLog *log);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VsAptLog, vs_apt_log_free)

VsLineFunc vs_apt_log_note;

/* If the packages were at fault, replaces the error with one that says how, and returns true. */
bool vs_apt_log_blame(const VsAptLog *log, const char *release, GError **error);
