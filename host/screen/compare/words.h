/* Splits any text into words, so that a value is the same however it is cased, quoted or spaced. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef enum {
    VS_WORD_LETTERS, /* and any digits among them; an ideograph is a word by itself */
    VS_WORD_NUMBER,
    VS_WORD_CODE, /* a date, or groups of digits such as a time or an address */
} VsWordKind;

/* Numbers of one shape have the same first digit, and as many digits in all and after the point. */
#define VS_SHAPE_DIGITS 16
#define VS_SHAPES (VS_SHAPE_DIGITS * VS_SHAPE_DIGITS * 10)

typedef struct {
    uint64_t hash;
    uint32_t line;
    uint16_t shape;  /* of a number */
    uint16_t small;  /* its value, if it could be a day or a year */
    uint8_t month;   /* if it names one */
    uint8_t kind;    /* VsWordKind */
    uint8_t length;  /* in bytes or digits, up to 255 */
    bool is_telling; /* enough of a value to be judged alone */
} VsWord;

/* "12,345" is one number or two, and only a table's reader knows which. */
typedef enum {
    VS_COMMAS_JOIN,
    VS_COMMAS_SPLIT,
} VsCommas;

/* Replaces the contents of `words`. `text` is UTF-8. */
void vs_words_split(const char *text, size_t size, VsCommas commas, GArray *words);

/* How many different numbers have that shape. */
double vs_shape_room(unsigned shape);
