/* Looks in a result for what the index has, and for a profile's patterns. */
#pragma once

#include "host/screen/compare/index.h"
#include "host/screen/comparison.h"

/* `text` is UTF-8, and `patterns` is of GRegex. */
VsComparisonReply vs_search(const VsIndex *index, const GPtrArray *patterns, const GString *text);
