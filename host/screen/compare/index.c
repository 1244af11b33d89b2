#include "host/screen/compare/index.h"

#include <string.h>

#include "host/screen/normalise.h"

#define FIRST_SLOTS 1024
#define PASSAGE_STRIDE 4
#define LEAST_SURPRISES 6
#define LEAST_TURNS 10
#define LONGEST_PAIRED 3
#define SHORTEST_DIGIT_VALUE 7
/* A longer file has blocks, or few words. */
#define SHORT_FILE 65536

/* What tools print around their figures, and the small words of a sentence. */
static const char stock_words[] =
    "all and any are for from had has have its not per than that the their there this was were "
    "with yes no of in on at to by is it as or an average avg bool column columns count csv data "
    "date dict dtype empty false float float64 freq index inf int int64 json jsonl length line "
    "lines list log max mean median min missing na name nan none null number object other row "
    "rows size std str string sum top total true tsv txt type unique unknown value values "
    "jan feb mar apr may jun jul aug sep oct nov dec january february march april june july "
    "august september october november december mon tue wed thu fri sat sun monday tuesday "
    "wednesday thursday friday saturday sunday";

typedef struct {
    char *origin;
    int64_t pairs, rare_pairs; /* in rows, of it and the column before it */
    uint64_t strip[VS_STRIP_ROWS];
    uint16_t numbers[VS_STRIP_ROWS];
    unsigned strip_rows;
} ColumnFacts;

struct VsIndex {
    VsIndexEntry *slots;
    size_t capacity, used;
    GArray *columns;     /* of ColumnFacts */
    GHashTable *numbers; /* of columns, by origin */
    GHashTable *public_columns;
    GArray *words; /* of the value in hand */
    uint32_t rows;
    uint64_t row_lengths; /* a bit for each */
    VsBag block;
    int64_t rare_numbers[VS_SHAPES];
};

static VsIndexEntry *find_slot(const VsIndex *index, uint64_t key)
{
    size_t at = (unsigned __int128)(key * VS_ORDER_FACTOR) * index->capacity >> 64;

    while (index->slots[at].key != key && index->slots[at].key)
        at = at + 1 < index->capacity ? at + 1 : 0;
    return &index->slots[at];
}

/* A GHashTable would need an allocation for each entry, of which there are tens of millions. */
static VsIndexEntry *claim(VsIndex *index, uint64_t key)
{
    if (index->used >= index->capacity / 5 * 4) {
        g_autofree VsIndexEntry *old = index->slots;
        size_t count = index->capacity;

        index->capacity += count / 2;
        index->slots = g_new0(VsIndexEntry, index->capacity);
        for (size_t i = 0; i < count; i++)
            if (old[i].key)
                *find_slot(index, old[i].key) = old[i];
    }

    VsIndexEntry *entry = find_slot(index, key ?: 1);
    index->used += !entry->key;
    entry->key = key ?: 1;
    return entry;
}

static char *column_key(const char *name)
{
    return g_strstrip(g_utf8_casefold(name, -1));
}

VsIndex *vs_index_new(char *const *public_columns)
{
    VsIndex *index = g_new0(VsIndex, 1);

    index->capacity = FIRST_SLOTS;
    index->slots = g_new0(VsIndexEntry, FIRST_SLOTS);
    index->columns = g_array_new(false, false, sizeof(ColumnFacts));
    index->numbers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    index->public_columns = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    index->words = g_array_new(false, false, sizeof(VsWord));
    for (; *public_columns; public_columns++)
        g_hash_table_add(index->public_columns, column_key(*public_columns));
    /* For those past the last number. */
    vs_index_column(index, "an input", NULL);
    vs_index_mark_words(index, stock_words, strlen(stock_words), VS_MARK_KNOWN);
    return index;
}

void vs_index_free(VsIndex *index)
{
    g_free(index->slots);
    g_array_unref(index->columns);
    g_hash_table_unref(index->numbers);
    g_hash_table_unref(index->public_columns);
    g_array_unref(index->words);
    g_free(index);
}

bool vs_index_is_public(const VsIndex *index, const char *name)
{
    g_autofree char *key = g_hash_table_size(index->public_columns) ? column_key(name) : NULL;

    return key && g_hash_table_contains(index->public_columns, key);
}

VsColumn vs_index_column(VsIndex *index, const char *input, const char *name)
{
    g_autofree char *origin =
        name ? g_strdup_printf("column \"%.100s\" of %s", name, input) : g_strdup(input);
    void *number = NULL;

    if (!g_hash_table_lookup_extended(index->numbers, origin, NULL, &number) &&
        index->columns->len <= UINT16_MAX) {
        number = GUINT_TO_POINTER(index->columns->len);
        g_array_append_vals(index->columns, &(ColumnFacts){origin}, 1);
        g_hash_table_insert(index->numbers, g_steal_pointer(&origin), number);
    }
    return (VsColumn){GPOINTER_TO_UINT(number), name && vs_index_is_public(index, name)};
}

static const VsWord *split(VsIndex *index, const char *text, size_t size)
{
    vs_words_split(text, size, VS_COMMAS_JOIN, index->words);
    return (const VsWord *)index->words->data;
}

static void mark_each(VsIndex *index, unsigned marks)
{
    for (guint i = 0; i < index->words->len; i++)
        claim(index, g_array_index(index->words, VsWord, i).hash)->marks |= marks;
}

void vs_index_mark_words(VsIndex *index, const char *text, size_t size, unsigned marks)
{
    split(index, text, size);
    mark_each(index, marks);
}

void vs_index_add_script(VsIndex *index, const GString *text)
{
    g_autoptr(GString) unescaped = vs_screen_unescape(text);

    vs_index_mark_words(index, unescaped->str, unescaped->len, VS_MARK_KNOWN);
    vs_words_split(text->str, text->len, VS_COMMAS_SPLIT, index->words);
    mark_each(index, VS_MARK_KNOWN);
}

/* Returns how many rows have the key, if this one is new to it and it was rare; or else 0. */
static unsigned count(VsIndex *index, uint64_t key, uint32_t row, VsColumn column, unsigned marks)
{
    VsIndexEntry *entry = claim(index, key);

    entry->marks |= marks;
    if (entry->row == row || entry->rows == VS_COMMON_ROWS)
        return 0;
    if (!entry->rows)
        entry->column = column.number;
    entry->row = row;
    return ++entry->rows;
}

static uint64_t sum_of(const VsWord *words, size_t length)
{
    uint64_t sum = 0;

    for (size_t i = 0; i < length; i++)
        sum += words[i].hash;
    return sum;
}

static void add_words(VsIndex *index, uint32_t row, VsColumn column)
{
    for (guint i = 0; i < index->words->len; i++) {
        const VsWord *word = &g_array_index(index->words, VsWord, i);
        bool is_short_value =
            index->words->len == 1 && word->kind == VS_WORD_LETTERS && word->length > 1;
        unsigned marks = word->is_telling || is_short_value ? VS_MARK_TELLING : 0;
        unsigned rows = count(index, word->hash, row, column, marks);

        if (word->kind == VS_WORD_NUMBER)
            index->rare_numbers[word->shape] += (rows == 1) - (rows == VS_COMMON_ROWS);
    }
}

static void add_passages(VsIndex *index, uint32_t row, VsColumn column)
{
    size_t last = index->words->len - VS_PASSAGE_WORDS;

    for (size_t start = 0; start < last + PASSAGE_STRIDE; start += PASSAGE_STRIDE) {
        uint64_t key = 0;

        for (size_t i = 0; i < VS_PASSAGE_WORDS; i++)
            key = key * VS_ORDER_FACTOR +
                  g_array_index(index->words, VsWord, MIN(start, last) + i).hash;
        count(index, key, row, column, VS_MARK_TELLING);
    }
}

/* Returns how many digits it has, if it has no letter. */
static size_t add_private(VsIndex *index, uint32_t row, VsColumn column)
{
    const VsWord *words = (const VsWord *)index->words->data;
    size_t length = index->words->len, digits = 0;
    bool has_letters = false;

    add_words(index, row, column);
    if (length > VS_LONGEST_VALUE) {
        add_passages(index, row, column);
        return 0;
    }
    for (size_t i = 0; i < length; i++) {
        has_letters |= words[i].kind == VS_WORD_LETTERS;
        digits += words[i].length;
    }
    if (length > 1 && (has_letters || digits >= SHORTEST_DIGIT_VALUE))
        count(index, sum_of(words, length), row, column, VS_MARK_TELLING);
    return has_letters ? 0 : digits;
}

/* A telephone number is printed without its spaces, or without its country. */
static void add_dialled(VsIndex *index, uint32_t row, VsColumn column, const char *text,
                        size_t size)
{
    char digits[32];
    size_t length = 0, country = 1;

    for (size_t i = 0; i < size; i++) {
        if (!text[i] || !strchr(G_CSET_DIGITS "+-() ", text[i]) || length == sizeof digits)
            return;
        if (g_ascii_isdigit(text[i]))
            digits[length++] = text[i];
    }
    split(index, digits, length);
    add_words(index, row, column);
    while (country < size && g_ascii_isdigit(text[country]))
        country++;
    if (*text != '+' || country == size)
        return;
    split(index, text + country, size - country);
    add_private(index, row, column);
    split(index, digits + country - 1, length - (country - 1));
    add_words(index, row, column);
}

/* A first and a last name may each be common, and together be one person's. */
static void add_pair(VsIndex *index, VsRow *row, VsColumn column, uint64_t sum)
{
    if (row->neighbour && sum) {
        ColumnFacts *facts = &g_array_index(index->columns, ColumnFacts, column.number);
        unsigned rows = count(index, row->neighbour + sum, row->id, column, VS_MARK_PAIR);

        facts->pairs++;
        facts->rare_pairs += rows == VS_COMMON_ROWS ? 1 - VS_COMMON_ROWS : rows > 0;
    }
    row->neighbour = sum;
}

static void add_to_block(VsIndex *index, const VsRow *row, uint64_t hash)
{
    index->block.sum = index->block.sum * VS_ORDER_FACTOR + hash;
    if (++index->block.words < VS_BLOCK_WORDS)
        return;
    if (row->has_private)
        count(index, index->block.sum, row->id, row->column, VS_MARK_TELLING);
    index->block = (VsBag){0};
}

/* How often a strip goes back to an earlier value, by a step other than the last one from there.
 * The headings of a summary, which are sorted or go round, never do. */
static unsigned count_surprises(const uint64_t *strip)
{
    unsigned surprises = 0;

    for (size_t at = 2; at < VS_STRIP_ROWS; at++) {
        bool goes_back = false, is_new_step = false;

        for (size_t before = 0; strip[at] != strip[at - 1] && before < at - 1; before++) {
            goes_back |= strip[before] == strip[at];
            if (strip[before] == strip[at - 1])
                is_new_step = strip[before + 1] != strip[at];
        }
        surprises += goes_back && is_new_step;
    }
    return surprises;
}

/* For a column of small numbers, such as ages, which seldom repeat so soon. */
static unsigned count_turns(const uint16_t *numbers)
{
    unsigned turns = 0;

    for (size_t at = 2; at < VS_STRIP_ROWS; at++)
        turns += (numbers[at] - numbers[at - 1]) * (numbers[at - 1] - numbers[at - 2]) < 0;
    return turns;
}

static size_t count_distinct(const uint16_t *numbers)
{
    size_t distinct = 0;

    for (size_t at = 0, first; at < VS_STRIP_ROWS; at++) {
        for (first = 0; numbers[first] != numbers[at];)
            first++;
        distinct += first == at;
    }
    return distinct;
}

/* Columns cut from a table may have only common values, and still be a line for each person. */
static void add_to_strip(VsIndex *index, uint32_t row, VsColumn column, const VsWord *word)
{
    ColumnFacts *facts = &g_array_index(index->columns, ColumnFacts, column.number);
    uint64_t key = 0;

    facts->strip[facts->strip_rows] = word->hash;
    facts->numbers[facts->strip_rows++] = word->small;
    if ((facts->strip_rows %= VS_STRIP_ROWS))
        return;

    bool zigzags =
        count_turns(facts->numbers) >= LEAST_TURNS && count_distinct(facts->numbers) >= LEAST_TURNS;
    if (!zigzags && count_surprises(facts->strip) < LEAST_SURPRISES)
        return;
    for (size_t i = 0; i < VS_STRIP_ROWS; i++)
        key = key * VS_ORDER_FACTOR + facts->strip[i];
    count(index, key + VS_STRIP_SALT, row, column, VS_MARK_TELLING);
}

static void add_split(VsIndex *index, uint32_t row, VsColumn column, const char *text, size_t size)
{
    const VsWord *words = (const VsWord *)index->words->data;
    size_t length = index->words->len;

    if (!column.is_public) {
        if (add_private(index, row, column) >= SHORTEST_DIGIT_VALUE && length > 1)
            add_dialled(index, row, column, text, size);
        return;
    }
    /* Not a number, which a private column can have by chance. */
    for (size_t i = 0; i < length; i++)
        if (words[i].kind != VS_WORD_NUMBER)
            claim(index, words[i].hash)->marks |= VS_MARK_PUBLIC;
    if (length > 1)
        claim(index, sum_of(words, length))->marks |= VS_MARK_PUBLIC;
}

void vs_index_add_value(VsIndex *index, VsRow *row, VsColumn column, const char *text, size_t size)
{
    const VsWord *words = split(index, text, size);
    VsBag bag = {sum_of(words, index->words->len), index->words->len};
    size_t letters = 0;

    if (!bag.words)
        return;
    row->has_private |= !column.is_public;
    for (size_t i = 0; i < bag.words; i++) {
        letters += words[i].kind == VS_WORD_LETTERS;
        add_to_block(index, row, words[i].hash);
    }
    if (!column.is_public)
        add_to_strip(index, row->id, column, words);
    row->has_letters |= letters > 0;
    row->first = row->all.words ? row->first : bag;
    row->all = (VsBag){row->all.sum + bag.sum, row->all.words + bag.words};

    bool pairs = letters == bag.words && letters <= LONGEST_PAIRED && !column.is_public;
    add_pair(index, row, column, pairs ? bag.sum : 0);
    add_split(index, row->id, column, text, size);
}

void vs_index_add_aside(VsIndex *index, const VsRow *row, VsColumn column, const char *text,
                        size_t size, unsigned marks)
{
    split(index, text, size);
    if (marks)
        mark_each(index, marks);
    add_split(index, row->id, column, text, size);
}

void vs_index_begin_file(VsIndex *index, VsColumn column, const GString *text)
{
    index->block = (VsBag){0};
    if (text->len > SHORT_FILE)
        return;
    vs_words_split(text->str, text->len, VS_COMMAS_SPLIT, index->words);
    if (index->words->len)
        count(index, sum_of((const VsWord *)index->words->data, index->words->len) + VS_FILE_SALT,
              ++index->rows, column, VS_MARK_TELLING);
}

VsRow vs_index_begin_row(VsIndex *index, VsColumn column)
{
    return (VsRow){++index->rows, column};
}

/* A few bare numbers would turn up in any table of counts. */
static void add_row(VsIndex *index, const VsRow *row, VsBag bag, unsigned shortest)
{
    if (bag.words < shortest + (row->has_letters ? 0 : 2) || bag.words > VS_LONGEST_ROW)
        return;
    index->row_lengths |= UINT64_C(1) << bag.words;
    count(index, bag.sum + VS_ROW_SALT, row->id, row->column, VS_MARK_TELLING);
}

void vs_index_end_row(VsIndex *index, const VsRow *row)
{
    if (!row->has_private)
        return;
    add_row(index, row, row->all, 3);
    /* Dropping the id does not make a row anonymous. */
    add_row(index, row, (VsBag){row->all.sum - row->first.sum, row->all.words - row->first.words},
            4);
}

VsIndexEntry vs_index_find(const VsIndex *index, uint64_t key)
{
    return *find_slot(index, key ?: 1);
}

bool vs_index_is_rare(const VsIndex *index, VsIndexEntry entry)
{
    if (!entry.rows || entry.rows == VS_COMMON_ROWS ||
        entry.marks & (VS_MARK_KNOWN | VS_MARK_PUBLIC))
        return false;

    /* Two columns name a person only if they single out a good part of the rows. */
    const ColumnFacts *facts = &g_array_index(index->columns, ColumnFacts, entry.column);
    return entry.marks & VS_MARK_TELLING ||
           (entry.marks & VS_MARK_PAIR && facts->rare_pairs * 4 > facts->pairs);
}

bool vs_index_has_rows_of(const VsIndex *index, unsigned words)
{
    return index->row_lengths >> words & 1;
}

double vs_index_density(const VsIndex *index, unsigned shape)
{
    return CLAMP((double)index->rare_numbers[shape] / vs_shape_room(shape), 0, 1);
}

const char *vs_index_origin(const VsIndex *index, VsIndexEntry entry)
{
    return g_array_index(index->columns, ColumnFacts, entry.column).origin;
}
