#include "host/devcontainer/jsonc.h"

#include <string.h>

/* Returns the last character of the comment at `at`, or NULL if none begins and ends. */
static char *blank_comment(char *at)
{
    char *end = at[1] == '/' ? strchrnul(at, '\n') : at[1] == '*' ? strstr(at + 2, "*/") : NULL;

    if (!end)
        return NULL;
    for (end += at[1] == '*' ? 2 : 0; at < end; at++)
        if (*at != '\n')
            *at = ' ';
    return end - 1;
}

/* Its closing quote, or the text's last character. */
static char *end_of_string(char *at)
{
    while (at[1] && *++at != '"')
        at += *at == '\\' && at[1];
    return at;
}

/* What JSON lacks becomes blanks, so that Jansson's lines are the file's. */
json_t *vs_jsonc_parse(const char *text, json_error_t *why)
{
    g_autofree char *plain = g_strdup(text);
    char *last = NULL, *comma = NULL; /* the last token's end; a comma that follows a value */

    for (char *at = plain; *at; at++) {
        if (*at == '/') {
            if (!(at = blank_comment(at)))
                break;
        } else if (!g_ascii_isspace(*at)) {
            if (comma && strchr("]}", *at))
                *comma = ' ';
            comma = *at == ',' && last && !strchr("[{,:", *last) ? at : NULL;
            last = at = *at == '"' ? end_of_string(at) : at;
        }
    }
    return json_loads(plain, 0, why);
}
