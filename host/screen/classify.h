/* The sensitivity classifier: judges a text, as it is and Unicode-normalised, in linear time. */
#pragma once

#include <stddef.h>

#include "host/base/json.h"

typedef enum {
    VS_SCREEN_ERROR, /* it could not be judged; first, so that a zeroed verdict releases nothing */
    VS_SCREEN_HELD,
    VS_SCREEN_SAFE,
} VsScreenVerdict;

typedef enum {
    VS_FLAG_CLOUD_KEY = 1 << 0,
    VS_FLAG_CREDENTIAL = 1 << 1,
    VS_FLAG_PRIVATE_KEY = 1 << 2,
    VS_FLAG_TOKEN = 1 << 3,
    VS_FLAG_HIGH_ENTROPY = 1 << 4,
    VS_FLAG_EMAIL = 1 << 5,
    VS_FLAG_NATIONAL_ID = 1 << 6,
    VS_FLAG_ACCOUNT_NUMBER = 1 << 7,
    VS_FLAG_HEALTH = 1 << 8,
    VS_FLAG_HIDDEN_TEXT = 1 << 9,
    /* These come of the comparison with the inputs. */
    VS_FLAG_INPUT_ROW = 1 << 10,
    VS_FLAG_INPUT_PASSAGE = 1 << 11,
    VS_FLAG_INPUT_VALUE = 1 << 12,
    VS_FLAG_PATTERN = 1 << 13,
    VS_FLAG_NOT_COMPARED = 1 << 14,
} VsScreenFlag;

/* SAFE only when no flag is raised. ERROR for what is not UTF-8 or has a NUL. */
VsScreenVerdict vs_classify(const char *text, size_t size, unsigned *flags);

/* "SAFE", "HELD" or "ERROR". */
const char *vs_screen_verdict_name(VsScreenVerdict verdict);
/* An array of names, such as "cloud_key". */
json_t *vs_screen_flag_names(unsigned flags);
