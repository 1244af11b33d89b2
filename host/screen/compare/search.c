#include "host/screen/compare/search.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "host/screen/classify.h"
#include "host/screen/normalise.h"

/* Numbers are held when fewer results than this would match so many by chance. */
#define LEAST_CHANCE 0.05
#define NEARBY_WORDS 8
/* From each end of a line. Further in, values of several words have shifted the columns. */
#define STRIP_PLACES 4

typedef struct {
    const VsIndex *index;
    VsComparisonReply reply;
} Search;

/* Words, with running totals that give any stretch's hash in one step. */
typedef struct {
    uint64_t sum, ordered;
    uint32_t unknown, line; /* the line is the next word's */
} Prefix;

/* A result's numbers of one shape. */
typedef struct {
    double density;
    unsigned numbers, matches;
    VsIndexEntry first;
    uint32_t line;
} Tally;

static void raise_flag(Search *search, VsScreenFlag flag, uint32_t line, VsIndexEntry entry)
{
    const char *what = flag == VS_FLAG_INPUT_ROW       ? "a row"
                       : flag == VS_FLAG_INPUT_PASSAGE ? "a passage"
                                                       : "a rare value";

    if (!search->reply.flags)
        g_snprintf(search->reply.note, sizeof search->reply.note, "line %u has %s from %s", line,
                   what, vs_index_origin(search->index, entry));
    search->reply.flags |= flag;
}

/* Leaves out the words, but not the numbers, that have any of the marks `dropped`. */
static GArray *accumulate(const Search *search, const GArray *words, unsigned dropped)
{
    GArray *prefixes = g_array_sized_new(false, false, sizeof(Prefix), words->len + 1);
    Prefix prefix = {0};

    for (guint i = 0; i < words->len; i++) {
        const VsWord *word = &g_array_index(words, VsWord, i);
        unsigned marks = vs_index_find(search->index, word->hash).marks;

        if (marks & dropped && word->kind == VS_WORD_LETTERS)
            continue;
        prefix.line = word->line;
        g_array_append_val(prefixes, prefix);
        prefix.sum += word->hash;
        prefix.ordered = prefix.ordered * VS_ORDER_FACTOR + word->hash;
        prefix.unknown += !(marks & VS_MARK_KNOWN);
    }
    return g_array_append_val(prefixes, prefix);
}

static uint64_t order_power(unsigned length)
{
    uint64_t power = 1;

    while (length--)
        power *= VS_ORDER_FACTOR;
    return power;
}

static void look_for(Search *search, const GArray *prefixes, unsigned length, VsScreenFlag flag,
                     bool in_order)
{
    uint64_t power = order_power(length), salt = flag == VS_FLAG_INPUT_ROW ? VS_ROW_SALT : 0;

    for (guint i = 0; i + length < prefixes->len && !(search->reply.flags & flag); i++) {
        const Prefix *from = &g_array_index(prefixes, Prefix, i), *to = from + length;
        uint64_t key = in_order ? to->ordered - from->ordered * power : to->sum - from->sum + salt;
        VsIndexEntry entry = vs_index_find(search->index, key);

        if (to->unknown > from->unknown && vs_index_is_rare(search->index, entry))
            raise_flag(search, flag, from->line, entry);
    }
}

/* Goes down the word at `place` in each line; a negative one counts from the line's end. */
static void look_for_strip(Search *search, const GArray *prefixes, int place)
{
    const Prefix *all = (const Prefix *)prefixes->data;
    uint64_t strip[VS_STRIP_ROWS] = {0}, key = 0, power = order_power(VS_STRIP_ROWS);
    size_t count = prefixes->len - 1;

    for (size_t start = 0, end = 0, rows = 0; start < count; start = end) {
        while (end < count && all[end].line == all[start].line)
            end++;

        size_t at = (place < 0 ? end : start) + place;
        if (at < start || at >= end)
            continue;

        uint64_t hash = all[at + 1].sum - all[at].sum, *oldest = &strip[rows++ % VS_STRIP_ROWS];
        key = key * VS_ORDER_FACTOR + hash - *oldest * power;
        *oldest = hash;

        VsIndexEntry entry = vs_index_find(search->index, key + VS_STRIP_SALT);
        if (vs_index_is_rare(search->index, entry))
            raise_flag(search, VS_FLAG_INPUT_ROW, all[at].line, entry);
    }
}

/* A row may be printed with its columns' names, or the script's own labels, among its values. */
static void look_for_rows(Search *search, const GArray *words)
{
    static const unsigned dropped[] = {0, VS_MARK_LABEL, VS_MARK_LABEL | VS_MARK_KNOWN};
    guint searched = 0;

    for (size_t i = 0; i < G_N_ELEMENTS(dropped); i++) {
        g_autoptr(GArray) prefixes = accumulate(search, words, dropped[i]);

        if (prefixes->len == searched)
            continue;
        searched = prefixes->len;
        look_for(search, prefixes, VS_BLOCK_WORDS, VS_FLAG_INPUT_ROW, true);
        for (int place = -STRIP_PLACES; place < STRIP_PLACES; place++)
            look_for_strip(search, prefixes, place);
        for (unsigned length = 1; length <= VS_LONGEST_ROW; length++)
            if (vs_index_has_rows_of(search->index, length))
                look_for(search, prefixes, length, VS_FLAG_INPUT_ROW, false);
    }
}

static void look_for_phrases(Search *search, const GArray *words)
{
    g_autoptr(GArray) prefixes = accumulate(search, words, 0);
    const Prefix *all = &g_array_index(prefixes, Prefix, words->len);
    VsIndexEntry file = vs_index_find(search->index, all->sum + VS_FILE_SALT);

    if (file.rows)
        raise_flag(search, VS_FLAG_INPUT_ROW, 1, file);
    look_for(search, prefixes, VS_PASSAGE_WORDS, VS_FLAG_INPUT_PASSAGE, true);
    for (unsigned length = VS_LONGEST_VALUE; length > 1; length--)
        look_for(search, prefixes, length, VS_FLAG_INPUT_VALUE, false);
}

/* Poisson's chance of `matches` or more. */
static double chance(unsigned matches, double expected)
{
    double sum = 0, term = exp(matches * log(expected) - expected - lgamma(matches + 1.0));

    if (matches <= expected)
        return 1;
    for (unsigned next = matches + 1; term > sum * 1e-6; next++) {
        sum += term;
        term *= expected / next;
    }
    return sum;
}

static int by_density(const void *a, const void *b)
{
    double left = ((const Tally *)a)->density, right = ((const Tally *)b)->density;

    return (left > right) - (left < right);
}

/* Among a million amounts, some row has any total that a summary could print. So a match counts by
 * how unlikely it is, given the result's other numbers that had no better chance. */
static void weigh_numbers(Search *search, Tally *tallies)
{
    double expected = 0;
    unsigned matches = 0;

    for (unsigned shape = 0; shape < VS_SHAPES; shape++)
        if (tallies[shape].numbers)
            tallies[shape].density = vs_index_density(search->index, shape);
    qsort(tallies, VS_SHAPES, sizeof *tallies, by_density);
    for (const Tally *tally = tallies; tally < tallies + VS_SHAPES; tally++) {
        expected += tally->density * tally->numbers;
        matches += tally->matches;
        if (tally->matches && chance(matches, expected) < LEAST_CHANCE)
            raise_flag(search, VS_FLAG_INPUT_VALUE, tally->line, tally->first);
    }
}

static void look_for_words(Search *search, const GArray *words)
{
    g_autofree Tally *tallies = g_new0(Tally, VS_SHAPES);
    g_autoptr(GHashTable) seen = g_hash_table_new(g_int64_hash, g_int64_equal);
    uint32_t nearby_rows[NEARBY_WORDS] = {0};

    for (guint i = 0; i < words->len; i++) {
        VsWord *word = &g_array_index(words, VsWord, i);
        VsIndexEntry entry = vs_index_find(search->index, word->hash);
        bool is_rare = vs_index_is_rare(search->index, entry);
        Tally *tally = &tallies[word->shape];

        nearby_rows[i % NEARBY_WORDS] = 0;
        if (is_rare && word->kind != VS_WORD_NUMBER)
            raise_flag(search, VS_FLAG_INPUT_VALUE, word->line, entry);
        if (word->kind != VS_WORD_NUMBER || !word->is_telling ||
            !g_hash_table_add(seen, &word->hash))
            continue;
        tally->numbers++;
        if (!is_rare)
            continue;
        if (!tally->matches++) {
            tally->first = entry;
            tally->line = word->line;
        }
        /* Two numbers of one row are no chance. */
        for (size_t before = 0; before < NEARBY_WORDS; before++)
            if (nearby_rows[before] == entry.row)
                raise_flag(search, VS_FLAG_INPUT_VALUE, word->line, entry);
        nearby_rows[i % NEARBY_WORDS] = entry.row;
    }
    weigh_numbers(search, tallies);
}

static void look_for_patterns(Search *search, const GPtrArray *patterns, const GString *text)
{
    VsComparisonReply *reply = &search->reply;

    for (guint i = 0; i < patterns->len; i++) {
        const char *pattern = g_regex_get_pattern(patterns->pdata[i]);
        g_autoptr(GError) error = NULL;

        if (g_regex_match_full(patterns->pdata[i], text->str, (gssize)text->len, 0,
                               G_REGEX_MATCH_NOTEMPTY, NULL, &error)) {
            if (!reply->flags)
                snprintf(reply->note, sizeof reply->note, "it matches %s", pattern);
            reply->flags |= VS_FLAG_PATTERN;
        } else if (error) {
            g_snprintf(reply->problem, sizeof reply->problem,
                       "the search for pattern %u could not be finished", i + 1);
        }
    }
}

static bool are_same_words(const GArray *a, const GArray *b)
{
    for (guint i = 0; i < MIN(a->len, b->len); i++)
        if (g_array_index(a, VsWord, i).hash != g_array_index(b, VsWord, i).hash)
            return false;
    return a->len == b->len;
}

static void search_words(Search *search, const GArray *words)
{
    look_for_rows(search, words);
    look_for_phrases(search, words);
    look_for_words(search, words);
}

static void search_reading(Search *search, const GPtrArray *patterns, const GString *text)
{
    g_autoptr(GArray) joined = g_array_new(false, false, sizeof(VsWord));
    g_autoptr(GArray) split = g_array_new(false, false, sizeof(VsWord));

    vs_words_split(text->str, text->len, VS_COMMAS_JOIN, joined);
    vs_words_split(text->str, text->len, VS_COMMAS_SPLIT, split);
    search_words(search, joined);
    if (!are_same_words(joined, split))
        search_words(search, split);
    if (patterns->len) {
        g_autoptr(GString) folded = vs_screen_fold(text, &(bool){false});
        look_for_patterns(search, patterns, text);
        look_for_patterns(search, patterns, folded);
    }
}

VsComparisonReply vs_search(const VsIndex *index, const GPtrArray *patterns, const GString *text)
{
    g_autoptr(GString) reading = g_string_new(text->str);
    Search search = {index};

    for (int layer = 0; layer <= VS_ESCAPE_LAYERS; layer++) {
        g_autoptr(GString) unescaped = vs_screen_unescape(reading);

        search_reading(&search, patterns, reading);
        if (g_string_equal(unescaped, reading))
            break;
        g_string_assign(reading, unescaped->str);
    }
    return search.reply;
}
