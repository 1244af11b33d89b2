/* What the private inputs hold, as hashes, each with the number of rows that have it. */
#pragma once

#include "host/screen/compare/words.h"

/* What this many rows have is common. */
#define VS_COMMON_ROWS 5

/* In words. A value or a row is the sum of their hashes, so that their order does not count. */
#define VS_LONGEST_VALUE 8
#define VS_LONGEST_ROW 63
/* These are in order. A passage is a part of a longer value, a block runs across rows, and a strip
 * runs down a column, with the first word of each value. */
#define VS_PASSAGE_WORDS 8
#define VS_BLOCK_WORDS 32
#define VS_STRIP_ROWS 32
#define VS_ORDER_FACTOR UINT64_C(0x9e3779b97f4a7c15)
/* Added to a sum, to keep these apart from values. */
#define VS_ROW_SALT UINT64_C(0x524f57)
#define VS_STRIP_SALT UINT64_C(0x5354524950)
#define VS_FILE_SALT UINT64_C(0x46494c45)

enum {
    VS_MARK_TELLING = 1 << 0,
    VS_MARK_PAIR = 1 << 1,   /* two neighbouring values */
    VS_MARK_KNOWN = 1 << 2,  /* a word that a result may have from elsewhere */
    VS_MARK_LABEL = 1 << 3,  /* a word of a column's name */
    VS_MARK_PUBLIC = 1 << 4, /* a public column has it */
};

typedef struct {
    uint64_t key;
    uint32_t row;    /* the last that had it */
    uint16_t column; /* the first */
    uint8_t rows, marks;
} VsIndexEntry;

typedef struct {
    uint16_t number;
    bool is_public;
} VsColumn;

typedef struct {
    uint64_t sum, words;
} VsBag;

/* Zero but for `id` and `column`, to begin with. */
typedef struct {
    uint32_t id;
    VsColumn column; /* stands for the whole input */
    VsBag all, first;
    uint64_t neighbour;
    bool has_private, has_letters;
} VsRow;

typedef struct VsIndex VsIndex;

VsIndex *vs_index_new(char *const *public_columns);
void vs_index_free(VsIndex *index);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VsIndex, vs_index_free)

/* All texts are UTF-8. `name` is NULL for the input as a whole. */
VsColumn vs_index_column(VsIndex *index, const char *input, const char *name);
bool vs_index_is_public(const VsIndex *index, const char *name);
void vs_index_mark_words(VsIndex *index, const char *text, size_t size, unsigned marks);
void vs_index_add_script(VsIndex *index, const GString *text);
void vs_index_begin_file(VsIndex *index, VsColumn column, const GString *text);

VsRow vs_index_begin_row(VsIndex *index, VsColumn column);
void vs_index_add_value(VsIndex *index, VsRow *row, VsColumn column, const char *text, size_t size);
/* A value that is no part of its row, such as a key. */
void vs_index_add_aside(VsIndex *index, const VsRow *row, VsColumn column, const char *text,
                        size_t size, unsigned marks);
void vs_index_end_row(VsIndex *index, const VsRow *row);

/* Empty if there is none. */
VsIndexEntry vs_index_find(const VsIndex *index, uint64_t key);
/* Whether it is private, and few rows have it. */
bool vs_index_is_rare(const VsIndex *index, VsIndexEntry entry);
bool vs_index_has_rows_of(const VsIndex *index, unsigned words);
/* The share of the numbers of that shape that are rare values. */
double vs_index_density(const VsIndex *index, unsigned shape);
const char *vs_index_origin(const VsIndex *index, VsIndexEntry entry);
