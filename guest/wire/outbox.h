/* The outbox format, for both sides; docs/formats.md has it. Outboxes are stored, so no number
 * here may change its meaning. Decoding trusts nothing. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define VS_OUTBOX_FORMAT 1
/* The superblock has the first block to itself. */
#define VS_OUTBOX_BLOCK 4096
#define VS_OUTBOX_SUPER_SIZE 32
#define VS_OUTBOX_HEADER_SIZE 32
/* A body of this size or more begins on a block boundary. */
#define VS_OUTBOX_LARGE_BODY (256 << 10)
/* In bytes, for a path and for a link's target. */
#define VS_OUTBOX_MAX_PATH 4095
/* In path segments. */
#define VS_OUTBOX_MAX_DEPTH 128
/* In bytes, for a commit's author and message. */
#define VS_OUTBOX_MAX_COMMIT (64 << 10)
#define VS_OUTBOX_MAX_COMMITS 2000

typedef enum {
    VS_SECTION_OUT = 1,
    VS_SECTION_CHANGES = 2, /* to the workspace */
    VS_SECTION_COMMITS = 3, /* as messages and files; only in stored outboxes */
    VS_SECTION_GIT = 4,     /* the files of the workspace's git directories */
    VS_SECTION_IGNORED = 5, /* new in the workspace, and ignored by the guest's rules */
    VS_SECTION_DROPPED = 6, /* what a traced workload wrote anywhere; paths are from the root */
} VsOutboxSection;

typedef enum {
    VS_RECORD_FILE = 1,
    VS_RECORD_FOLDER = 2,
    VS_RECORD_LINK = 3,
    VS_RECORD_LEFT_BEHIND = 4,
    VS_RECORD_REMOVED = 5, /* what was at the path is gone; later records may put something there */
    VS_RECORD_COMMIT = 6,  /* the records that follow are its changes */
} VsRecordType;

typedef enum {
    VS_LEFT_DEVICE = 1,
    VS_LEFT_FIFO = 2,
    VS_LEFT_SOCKET = 3,
    VS_LEFT_UNREADABLE = 4,
    VS_LEFT_NO_ROOM = 5,
    VS_LEFT_TOO_DEEP = 6,
    VS_LEFT_TOO_LONG = 7,
    VS_LEFT_THE_REST = 8,
    VS_LEFT_IGNORED = 9,
    VS_LEFT_GIT = 10,
} VsLeftReason;

typedef struct {
    uint32_t format;
    uint64_t length; /* up to the end of the last record, superblock included */
    uint64_t count;
} VsOutboxSuper;

typedef struct {
    uint8_t section, type, reason;
    uint16_t mode, path_size;
    uint32_t mtime_nanoseconds;
    int64_t mtime;
    uint64_t size;
} VsRecord;

typedef enum {
    VS_SUPER_VALID,
    VS_SUPER_ABSENT,
    VS_SUPER_DAMAGED
} VsSuperState;

void vs_outbox_encode_super(const VsOutboxSuper *super, uint8_t *bytes);
VsSuperState vs_outbox_decode_super(const uint8_t *bytes, VsOutboxSuper *super);

/* Writes the header and, after it, the path. */
void vs_record_encode(const VsRecord *record, const char *path, uint8_t *bytes);
/* Reads the header alone. False when a field is out of range. */
bool vs_record_decode(const uint8_t *bytes, VsRecord *record);
/* Checks the CRC; `bytes` holds the header and the path. */
bool vs_record_intact(const VsRecord *record, const uint8_t *bytes);

uint64_t vs_record_body_size(const VsRecord *record);
/* Where the body begins, for a record that begins at `offset`. */
uint64_t vs_record_body_offset(const VsRecord *record, uint64_t offset);
