/* The names and URLs in a trace, which are a guest's text. */
#pragma once

#include "host/base/json.h"

/* So that no terminal or mail program makes a link of a name: example[.]com. */
char *vs_defang_name(const char *name);
char *vs_refang_name(const char *name);
/* The same for each URL in a text: https[://]example[.]com/a.sh. */
char *vs_defang_urls(const char *text);
GStrv vs_find_urls(const char *text);

/* The report's `network` with one entry for each host, whatever its case: `name`, `ports`
 * and `source`. */
json_t *vs_hosts_of(const json_t *network);
