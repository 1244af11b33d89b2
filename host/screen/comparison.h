/* Compares a screened run's results with its inputs, by way of voidseal-compare in a cell. Each
 * message to that is a 64-bit size and a text: the terms as JSON, and then each result, which it
 * answers with a VsComparisonReply. */
#pragma once

#include <stdint.h>

#include "host/base/json.h"

#define VS_COMPARISON_VOLUME_FD 3
#define VS_COMPARISON_STDIN_FD 4

typedef struct {
    uint32_t flags;    /* of VsScreenFlag */
    char problem[384]; /* why it could not be compared; or empty */
    char note[512];    /* where it matched. This may quote the input, and is for the operator. */
} VsComparisonReply;

typedef struct VsComparison VsComparison;

/* `folder` has the run's copies of its input volume and its stdin; docs/formats.md has `terms`,
 * which must outlive it. Nothing is read until a text is offered. */
VsComparison *vs_comparison_new(const char *folder, const json_t *terms);
void vs_comparison_free(VsComparison *comparison);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VsComparison, vs_comparison_free)

/* `text` is UTF-8. The reply's texts are safe to print. */
VsComparisonReply vs_compare(VsComparison *comparison, const char *text, size_t size);
