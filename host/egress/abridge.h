/* Shortens the prose in a guest's JSON. Jansson takes about 16 ms for each MiB of it, during which
 * the proxy serves no one else. */
#pragma once

#include <stddef.h>

/* Copies `json` to `out`, which has room for `size` bytes, and returns the new size. In a string,
 * each long run of printable ASCII and two-byte escapes becomes \u0000. All else stays, so what
 * was not valid JSON does not become so. */
size_t vs_abridge_json(const char *json, size_t size, char *out);
