#pragma once

#include "host/base/error.h"

/* Writes what an http or https address has to the descriptor `output`. */
bool vs_download(const char *url, int output, GError **error);
