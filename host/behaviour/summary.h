/* The report's "behaviour", made from a run's journal. docs/hostile.md describes it. */
#pragma once

#include "host/base/json.h"

/* What a run can be told to fail on, besides "incomplete". */
extern const char *const vs_behaviour_flags[];

/* NULL when the run was not traced. */
json_t *vs_behaviour_describe(const char *run_folder);

/* A few lines for people, with the guest's text not yet escaped. */
GStrv vs_behaviour_lines(const json_t *behaviour, size_t most_names);
/* Those of its flags that are `wanted`, with commas between; NULL if there is none. A run
 * that was not traced has a NULL `behaviour`, and is incomplete. */
char *vs_behaviour_matches(const json_t *behaviour, char *const *wanted);
