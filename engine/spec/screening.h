/* The keys that only a screened profile has: what comes out by name, and what is not private. */
#pragma once

#include "engine/spec/spec.h"
#include "host/yaml/fields.h"

/* Each is of VsNode. */
typedef struct {
    GPtrArray *outputs, *public_inputs, *public_columns, *patterns;
} VsScreeningKeys;

VsScreeningKeys vs_screening_keys_new(void);
void vs_screening_keys_clear(VsScreeningKeys *keys);

bool vs_accept_output(const VsNode *name, VsProblems *problems);
bool vs_accept_pattern(const VsNode *pattern, VsProblems *problems);
VsDecoder vs_decode_public; /* VsScreeningKeys */

/* An object with an array for each of the keys. Outputs are relative to /out, and inputs absolute.
 */
json_t *vs_screening_keys_describe(const VsScreeningKeys *keys);

/* Those, and what else a comparison with the bound spec's inputs needs. */
json_t *vs_spec_screening_terms(const VsSpec *spec);
