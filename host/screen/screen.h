/* The sensitivity gate of one run: the classifier, the comparison with its inputs and the governor
 * together decide which texts leave. No reason that it gives quotes a text. */
#pragma once

#include <stdint.h>

#include "host/base/error.h"
#include "host/base/sha256.h"
#include "host/screen/classify.h"
#include "host/screen/comparison.h"

/* What it points to must outlive it, and the last three members start as zero. */
typedef struct {
    const char *profile, *run_id;
    int64_t file_bytes, files_per_run, runs_per_day;
    VsComparison *comparison;
    const json_t *outputs; /* the paths that the profile declares; or NULL */
    bool run_failed;
    int64_t released, released_undeclared;
    bool charged;
} VsScreen;

typedef struct {
    VsScreenVerdict verdict;
    unsigned flags;
    bool released;                                 /* SAFE, and paid for in the ledger */
    char name[VS_SHA256_HEX_SIZE + sizeof ".txt"]; /* if released and undeclared: "SHA256.txt" */
    char reason[640];                              /* if not released */
    char note[sizeof(((VsComparisonReply *)0)->note)]; /* for the operator alone; or empty */
} VsScreening;

bool vs_screen_declares(const json_t *outputs, const char *path);

/* The caller writes `text`, unchanged, if and only if `released` is set: under `name`, or under
 * `path`, its place in /out, if that is declared. A text of more than `file_bytes` is held unread,
 * so `text` may be NULL then. */
VsScreening vs_screen_text(VsScreen *screen, const char *path, const char *text, uint64_t size);

/* For a result that is not text or could not be read: ERROR. */
VsScreening vs_screen_unreadable(void);

/* Sets "verdict" and "flags" in a report's entry. */
void vs_screening_describe(const VsScreening *screening, json_t *entry);
