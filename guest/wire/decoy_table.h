/* The made-up secrets in a traced workload's home. Init plants them, and the sinkhole looks for
 * their marks in what it is sent. */
#pragma once

#include <stdbool.h>

#define VS_DECOY_COUNT 15
/* In characters of VS_DECOY_ALPHABET. */
#define VS_DECOY_MARK_SIZE 16
#define VS_DECOY_ALPHABET "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567"

typedef enum {
    VS_DECOY_CREDENTIAL,
    VS_DECOY_PRIVATE_KEY,
    VS_DECOY_BROWSER,
    VS_DECOY_WALLET,
} VsDecoySort;

typedef struct {
    const char *path; /* below the home folder */
    VsDecoySort sort;
    /* Each "%" becomes the decoy's mark, and each "#" a random character. */
    const char *text;
} VsDecoy;

/* One for each decoy, drawn for each run. They do not end in NUL. */
typedef struct {
    char of[VS_DECOY_COUNT][VS_DECOY_MARK_SIZE];
} VsDecoyMarks;

extern const VsDecoy vs_decoys[VS_DECOY_COUNT];

/* False, with errno set, when there is no randomness. */
bool vs_decoy_draw(char *characters, unsigned size);
