/* The operator's login to a registry, from where docker login and skopeo login keep it. */
#pragma once

#include "host/base/error.h"
#include "host/base/json.h"

/* An auth.json that has the login for `registry` alone, or none. */
json_t *vs_oci_login(const char *registry, GError **error);
