/* voidseal-examine: the program of a quarantine VM. It does the job in /in/job on the outbox in
 * /in/outbox, every byte of which a hostile workload chose. The host does not trust it either. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "guest/quarantine/examine.h"
#include "guest/quarantine/rules.h"
#include "guest/quarantine/send.h"
#include "guest/wire/io.h"
#include "guest/wire/outbox.h"

/* The host cuts the zeroes off an outbox's end, though a file may have ended with them. */
#define MOST_ZEROES (UINT64_C(64) << 30)

typedef struct {
    const uint8_t *bytes;
    uint64_t size;
} Mapping;

static Mapping map(const char *path, uint64_t zeroes)
{
    vs_autofd int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    void *bytes = MAP_FAILED;

    if (fd >= 0 && fstat(fd, &status) == 0)
        bytes = mmap(NULL, status.st_size + zeroes, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (bytes == MAP_FAILED || (status.st_size && mmap(bytes, status.st_size, PROT_READ,
                                                       MAP_PRIVATE | MAP_FIXED, fd, 0) != bytes)) {
        perror(path);
        exit(EXIT_FAILURE);
    }
    return (Mapping){.bytes = bytes, .size = status.st_size + zeroes};
}

static VsFinding finding_of(const VsRecord *record)
{
    if (record->type == VS_RECORD_FILE)
        return VS_FOUND_FINE;
    if (record->type == VS_RECORD_LINK)
        return VS_FOUND_LINK;
    if (record->section == VS_SECTION_DROPPED)
        return record->reason == VS_LEFT_THE_REST ? VS_FOUND_TOO_MANY : VS_FOUND_LEFT_BEHIND;
    return record->reason <= VS_LEFT_SOCKET ? VS_FOUND_SPECIAL : VS_FOUND_LEFT_BEHIND;
}

/* Leaves in `next` the place of whatever it could not get to, and returns why. */
static VsFinding walk(VsExaminer *examiner, Mapping outbox, VsLocator *next)
{
    uint64_t offset = VS_OUTBOX_BLOCK;
    VsOutboxSuper super;
    VsRecord record;

    if (vs_outbox_decode_super(outbox.bytes, &super) != VS_SUPER_VALID ||
        super.format != VS_OUTBOX_FORMAT || super.length > outbox.size || super.count >= UINT32_MAX)
        return VS_FOUND_BAD_OUTBOX;
    for (; next->step[0] <= super.count; next->step[0]++) {
        const uint8_t *header = outbox.bytes + offset;
        char path[1 + VS_OUTBOX_MAX_PATH + 1] = "/";

        if (offset + VS_OUTBOX_HEADER_SIZE > super.length || !vs_record_decode(header, &record))
            return VS_FOUND_BAD_OUTBOX;
        uint64_t body = vs_record_body_offset(&record, offset);
        offset = body + vs_record_body_size(&record);
        if (offset > super.length || !vs_record_intact(&record, header))
            return VS_FOUND_BAD_OUTBOX;

        bool is_dropped = record.section == VS_SECTION_DROPPED;
        if ((record.section != VS_SECTION_OUT && !is_dropped) || record.type == VS_RECORD_FOLDER)
            continue;
        if (examiner->job.everything && examiner->job.room <= 1)
            return VS_FOUND_TOO_MANY;
        memcpy(path + is_dropped, header + VS_OUTBOX_HEADER_SIZE, record.path_size);
        vs_examine(examiner,
                   &(VsSpecimen){.locator = *next,
                                 .name = path,
                                 .size = record.size,
                                 .bytes = outbox.bytes + body,
                                 .finding = finding_of(&record)},
                   examiner->job.everything);
    }
    return offset == super.length ? VS_FOUND_FINE : VS_FOUND_BAD_OUTBOX;
}

int main(void)
{
    Mapping job = map("/in/job", 0);
    VsExaminer examiner = {.job = *(const VsDisarmJob *)job.bytes,
                           .wanted = (const VsLocator *)(job.bytes + sizeof(VsDisarmJob)),
                           .wanted_end = (const VsLocator *)(job.bytes + job.size)};
    VsDetail complaint = "";
    VsLocator next = {.step = {1}};

    if (examiner.job.rule_files && examiner.job.kit != VS_KIT_PLAIN &&
        !vs_compile_rules(examiner.job.rule_files, complaint)) {
        vs_make_printable(complaint);
        vs_send(VS_REPLY_FAILED, complaint, strlen(complaint));
        return EXIT_SUCCESS;
    }

    VsFinding rest = walk(&examiner, map("/in/outbox", MOST_ZEROES), &next);
    if (rest && examiner.job.everything)
        vs_examine(&examiner, &(VsSpecimen){.locator = next, .name = ".", .finding = rest}, true);
    vs_send(VS_REPLY_FINISHED, "", 0);
    return fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
