/* A screened run's input, and a result that is a copy of it. */
#include "host/screen/compare/readers.h"
#include "host/screen/compare/search.h"
#include "tests/fuzz/fuzz.h"

bool fuzz(const char *data, size_t size)
{
    g_autoptr(VsIndex) index = vs_index_new((char *[]){"public", NULL});
    g_autoptr(GString) text = g_string_new_len(data, (gssize)size);
    g_autoptr(GPtrArray) patterns = g_ptr_array_new();
    g_autoptr(GArray) words = g_array_new(false, false, sizeof(VsWord));

    /* A script is not validated. */
    if (size % 3 == 0)
        vs_index_add_script(index, text);
    if (vs_read_input(index, size % 2 ? "/in/a.csv" : "/in/a", text))
        return false;
    vs_words_split(text->str, text->len, VS_COMMAS_JOIN, words);
    require(vs_search(index, patterns, text).flags || !words->len);
    return true;
}
