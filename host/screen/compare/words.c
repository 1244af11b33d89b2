#include "host/screen/compare/words.h"

#include <math.h>
#include <string.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "host/screen/normalise.h"

#define MOST_GROUPS 8
#define LONGEST_WORD 255
#define MOST_SHIFT 40
/* From here on, digits are one value however they are grouped. */
#define LONG_NUMBER 9

/* Runs of digits, each joined to the next by one mark. */
typedef struct {
    const char *start[MOST_GROUPS];
    size_t length[MOST_GROUPS];
    char mark[MOST_GROUPS]; /* after it; 0 for the last */
    unsigned count;
} Groups;

typedef struct {
    char bytes[LONGEST_WORD];
    size_t size;
} Spelling;

static void spell(Spelling *spelling, const char *text, size_t size)
{
    for (size_t i = 0; i < size && spelling->size < LONGEST_WORD; i++)
        spelling->bytes[spelling->size++] = g_ascii_tolower(text[i]);
}

static void spell_digits(Spelling *spelling, const Groups *groups, unsigned count)
{
    for (unsigned group = 0; group < count; group++)
        for (size_t i = 0; i < groups->length[group]; i++)
            if (spelling->size || groups->start[group][i] != '0')
                spell(spelling, groups->start[group] + i, 1);
}

static uint64_t hash(const Spelling *spelling)
{
    return XXH3_64bits(spelling->bytes, spelling->size);
}

static unsigned small_value(const char *digits, size_t length)
{
    unsigned value = 0;

    for (size_t i = 0; length <= 4 && i < length; i++)
        value = value * 10 + (digits[i] - '0');
    return value;
}

static bool is_year(unsigned value)
{
    return value >= 1850 && value <= 2100;
}

static bool is_day(unsigned value)
{
    return value >= 1 && value <= 31;
}

/* Day and month in either order, since 03/04 does not say which is which. */
static VsWord date_word(unsigned year, unsigned a, unsigned b)
{
    const uint32_t parts[] = {year, MIN(a, b), MAX(a, b)};

    return (VsWord){XXH3_64bits(parts, sizeof parts), .kind = VS_WORD_CODE, .length = 8, true};
}

/* The first `whole` groups, and a fraction in the next if there `is_fraction`. */
static VsWord number_word(const Groups *groups, unsigned whole, bool is_fraction)
{
    Spelling spelling = {.size = 0};
    size_t decimals = is_fraction ? groups->length[whole] : 0, round = 0;

    spell_digits(&spelling, groups, whole);
    while (decimals && groups->start[whole][decimals - 1] == '0')
        decimals--;

    size_t digits = spelling.size + decimals;
    unsigned small = decimals ? 0 : small_value(spelling.bytes, spelling.size);
    unsigned first = spelling.size ? *spelling.bytes - '0' : 0;
    while (!decimals && round < digits && spelling.bytes[digits - 1 - round] == '0')
        round++;
    if (decimals) {
        spell(&spelling, ".", 1);
        spell(&spelling, groups->start[whole], decimals);
    }

    size_t size = MIN(digits, VS_SHAPE_DIGITS - 1) * VS_SHAPE_DIGITS;
    return (VsWord){hash(&spelling),
                    .shape = (size + MIN(decimals, VS_SHAPE_DIGITS - 1)) * 10 + first,
                    .small = small,
                    .kind = VS_WORD_NUMBER,
                    .length = MIN(digits, LONGEST_WORD),
                    .is_telling = digits >= 4 && digits - round > 1 && !is_year(small)};
}

double vs_shape_room(unsigned shape)
{
    unsigned digits = shape / 10 / VS_SHAPE_DIGITS;

    return pow(10, digits - (shape % 10 ? 1.0 : 0.0));
}

static VsWord code_word(const Groups *groups, unsigned count)
{
    Spelling spelling = {.size = 0};
    size_t digits = 0;

    for (unsigned i = 0; i < count; i++)
        digits += groups->length[i];
    if (digits >= LONG_NUMBER)
        spell_digits(&spelling, groups, count);
    for (unsigned i = 0; digits < LONG_NUMBER && i < count; i++) {
        spell(&spelling, groups->start[i], groups->length[i]);
        spell(&spelling, "-", 1);
    }

    /* These head the lines of a summary by the hour or the month. */
    bool is_hour = *groups->mark == ':' && memmem(spelling.bytes, spelling.size, "-00-00-", 7);
    bool is_month = count == 2 && digits == 6 && is_year(small_value(*groups->start, 4));
    return (VsWord){hash(&spelling), .kind = VS_WORD_CODE, .length = MIN(digits, LONGEST_WORD),
                    .is_telling = digits >= 5 && !is_hour && !is_month};
}

static Groups read_groups(const char *at, const char *end, VsCommas commas)
{
    const char *marks = commas == VS_COMMAS_JOIN ? "-./:," : "-./:";
    Groups groups = {.count = 0};

    for (;; at++) {
        unsigned i = groups.count++;

        for (groups.start[i] = at; at < end && g_ascii_isdigit(*at);)
            at++;
        groups.length[i] = at - groups.start[i];
        if (groups.count == MOST_GROUPS || end - at < 2 || !*at || !strchr(marks, *at) ||
            !g_ascii_isdigit(at[1]))
            return groups;
        groups.mark[i] = *at;
    }
}

static bool read_date(const Groups *groups, VsWord *word)
{
    unsigned value[3];

    for (unsigned i = 0; i < 3; i++)
        value[i] = small_value(groups->start[i], groups->length[i]);

    unsigned year = is_year(value[0]) ? 0 : 2;
    if (!is_year(value[year]) || !is_day(value[1]) || !is_day(value[2 - year]))
        return false;
    *word = date_word(value[year], value[1], value[2 - year]);
    return true;
}

/* Returns how many groups the word takes. */
static unsigned read_figure(const Groups *groups, VsWord *word)
{
    char mark = *groups->mark, other = mark == ',' ? '.' : ',';
    unsigned alike = 1, thousands = 1;

    while (mark && groups->mark[alike - 1] == mark)
        alike++;
    while (thousands < alike && *groups->length <= 3 && groups->length[thousands] == 3)
        thousands++;

    bool has_fraction = groups->mark[thousands - 1] == other;
    if (alike == 3 && mark != ',' && mark != ':' && read_date(groups, word))
        return 3;
    if (thousands > 1 && (mark == ',' || (mark == '.' && has_fraction))) {
        *word = number_word(groups, thousands, has_fraction);
        return thousands + has_fraction;
    }
    if (mark && mark != ',' && (mark != '.' || alike > 2)) {
        *word = code_word(groups, alike);
        return alike;
    }

    bool is_decimal = alike == 2 && (mark == '.' || groups->count == 2);
    *word = number_word(groups, 1, is_decimal);
    return 1 + is_decimal;
}

/* 0 for what is no part of a word. Scripts that have no spaces are taken a character at a time. */
static size_t letter_size(const char *at, const char *end, bool *stands_alone)
{
    *stands_alone = false;
    if (at == end || !(*at & 0x80))
        return at < end && g_ascii_isalnum(*at);

    gunichar c = g_utf8_get_char(at);
    *stands_alone =
        g_unichar_iswide(c) || g_unichar_break_type(c) == G_UNICODE_BREAK_COMPLEX_CONTEXT;
    return g_unichar_isalnum(c) ? g_utf8_next_char(at) - at : 0;
}

static unsigned find_month(const Spelling *spelling)
{
    static const char *const months[] = {"january",   "february", "march",    "april",
                                         "may",       "june",     "july",     "august",
                                         "september", "october",  "november", "december"};

    for (unsigned i = 0; spelling->size >= 3 && i < G_N_ELEMENTS(months); i++)
        if (*spelling->bytes == *months[i] && !strncmp(months[i], spelling->bytes, spelling->size))
            return i + 1;
    return 0;
}

static const char *read_letters(const char *at, const char *end, VsWord *word)
{
    Spelling spelling = {.size = 0};
    bool alone;

    for (size_t size; (size = letter_size(at, end, &alone)) && !(alone && spelling.size);) {
        spell(&spelling, at, size);
        at += size;
        if (alone)
            break;
    }

    /* As in "3rd". */
    size_t digits = g_ascii_isdigit(*spelling.bytes) ? 1 + g_ascii_isdigit(spelling.bytes[1]) : 0;
    *word = (VsWord){hash(&spelling),
                     .small = spelling.size == digits + 2 ? small_value(spelling.bytes, digits) : 0,
                     .month = find_month(&spelling),
                     .kind = VS_WORD_LETTERS,
                     .length = spelling.size,
                     .is_telling = g_utf8_strlen(spelling.bytes, (gssize)spelling.size) >= 3};
    return at;
}

/* As in 1.5e+03, which becomes the number written out. Returns its end, or NULL. */
static const char *read_scientific(const Groups *groups, const char *end, VsWord *word)
{
    const char *at = groups->start[groups->count - 1] + groups->length[groups->count - 1];

    if (groups->count > 2 || (groups->count == 2 && !strchr(".,", *groups->mark)) ||
        *groups->length != 1 || end - at < 2 || g_ascii_tolower(*at) != 'e')
        return NULL;

    const char *sign = at + 1, *digits = sign + (*sign == '+' || *sign == '-');
    for (at = digits; at < end && g_ascii_isalnum(*at);)
        if (!g_ascii_isdigit(*at++) || at - digits > 2)
            return NULL;

    size_t shift = small_value(digits, at - digits), decimals = groups->length[1];
    char padded[3 * MOST_SHIFT + 1];
    if (at == digits || decimals >= MOST_SHIFT || shift >= MOST_SHIFT)
        return NULL;
    memset(padded, '0', sizeof padded);
    padded[MOST_SHIFT] = **groups->start;
    if (decimals)
        memcpy(padded + MOST_SHIFT + 1, groups->start[1], decimals);

    size_t point = *sign == '-' ? MOST_SHIFT + 1 - shift : MOST_SHIFT + 1 + shift;
    *word =
        number_word(&(Groups){{padded, padded + point}, {point, sizeof padded - point}}, 1, true);
    return at;
}

static const char *read_word(const char *at, const char *end, VsCommas commas, VsWord *word)
{
    if (!g_ascii_isdigit(*at))
        return read_letters(at, end, word);

    Groups groups = read_groups(at, end, commas);
    const char *after = read_scientific(&groups, end, word);
    if (after)
        return after;

    unsigned last = read_figure(&groups, word) - 1;
    after = groups.start[last] + groups.length[last];
    if (!last && after < end && g_ascii_isalpha(*after))
        return read_letters(at, end, word);
    /* Between a date and its time. */
    return after + (end - after > 1 && g_ascii_tolower(*after) == 't' && g_ascii_isdigit(after[1]));
}

/* "12 March 1984" and "Mar 12, 1984" become the date that they spell. */
static void join_date(GArray *words)
{
    if (words->len < 3)
        return;

    VsWord *three = &g_array_index(words, VsWord, words->len - 3);
    const VsWord *month = three->month ? three : three + 1;
    const VsWord *day = three->month ? three + 1 : three;
    uint32_t line = three->line;
    if (!month->month || !is_day(day->small) || !is_year(three[2].small) || three[2].line != line)
        return;
    *three = date_word(three[2].small, month->month, day->small);
    three->line = line;
    g_array_set_size(words, words->len - 2);
}

static void split_folded(const char *at, const char *end, VsCommas commas, GArray *words)
{
    g_array_set_size(words, 0);
    for (uint32_t line = 1; at < end;) {
        VsWord word;

        if (!letter_size(at, end, &(bool){false})) {
            line += *at == '\n';
            at = g_utf8_next_char(at);
            continue;
        }
        at = read_word(at, end, commas, &word);
        word.line = line;
        g_array_append_val(words, word);
        join_date(words);
    }
}

void vs_words_split(const char *text, size_t size, VsCommas commas, GArray *words)
{
    size_t ascii = 0;

    while (ascii < size && !(text[ascii] & 0x80))
        ascii++;
    if (ascii == size) {
        split_folded(text, text + size, commas, words);
        return;
    }

    /* Case first, or a letter whose capital alone looks like a Latin one would have two forms. */
    g_autofree char *valid = g_utf8_make_valid(text, (gssize)size);
    g_autofree char *lower = g_utf8_casefold(valid, -1);
    g_autoptr(GString) folded = vs_screen_fold(&(GString){lower, strlen(lower)}, &(bool){false});
    split_folded(folded->str, folded->str + folded->len, commas, words);
}
