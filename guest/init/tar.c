#include "guest/init/tar.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/xattr.h>
#include <tar.h>

#include "guest/wire/io.h"

#define BLOCK 512
#define EXTENDED 'x'
#define LARGEST_ID 07777777
#define LARGEST_NUMBER 077777777777

typedef struct {
    char name[100], mode[8], uid[8], gid[8], size[12], mtime[12], checksum[8];
    char type, link[100], magic[6], version[2], rest[247];
} Header;
_Static_assert(sizeof(Header) == BLOCK, "a header is one block");

static const char zeroes[2 * BLOCK];

static bool put(FILE *archive, const void *bytes, size_t size)
{
    return fwrite(bytes, 1, size, archive) == size;
}

static bool pad(FILE *archive, uint64_t size)
{
    return put(archive, zeroes, -size % BLOCK);
}

static void set_number(char *field, size_t size, uint64_t value)
{
    for (size_t i = size - 1; i--; value /= 8)
        field[i] = (char)('0' + value % 8);
}

static bool put_header(FILE *archive, const VsTarMember *member, char type, uint64_t size)
{
    const struct stat *status = member->status;
    Header header = {.type = type, .magic = TMAGIC, .version = {'0', '0'}};
    unsigned sum = 0;

    memcpy(header.name, member->path, strnlen(member->path, sizeof header.name));
    if (member->link)
        memcpy(header.link, member->link, strnlen(member->link, sizeof header.link));
    set_number(header.mode, sizeof header.mode, status->st_mode & 07777);
    set_number(header.uid, sizeof header.uid, status->st_uid);
    set_number(header.gid, sizeof header.gid, status->st_gid);
    set_number(header.size, sizeof header.size, size);
    set_number(header.mtime, sizeof header.mtime, MAX(status->st_mtime, 0));
    memset(header.checksum, ' ', sizeof header.checksum);
    for (size_t i = 0; i < sizeof header; i++)
        sum += ((const unsigned char *)&header)[i];
    set_number(header.checksum, sizeof header.checksum, sum);
    return put(archive, &header, sizeof header);
}

/* A record begins with its own length, digits and all. */
static void add_record(FILE *records, const char *key, const void *value, size_t size)
{
    size_t rest = strlen(key) + size + strlen(" =\n"), length = rest;

    while (length != rest + snprintf(NULL, 0, "%zu", length))
        length++;
    fprintf(records, "%zu %s=", length, key);
    put(records, value, size);
    fputc('\n', records);
}

static void add_number(FILE *records, const char *key, uint64_t value, uint64_t largest)
{
    char text[24];

    if (value > largest)
        add_record(records, key, text, snprintf(text, sizeof text, "%ju", (uintmax_t)value));
}

/* For what the plain header has no room for. */
static bool put_extension(FILE *archive, const VsTarMember *member, uint64_t size)
{
    char *text = NULL, capability[64];
    size_t length = 0;
    FILE *records = open_memstream(&text, &length);
    ssize_t capable = member->content < 0 ? 0
                                          : fgetxattr(member->content, "security.capability",
                                                      capability, sizeof capability);

    if (!records)
        return false;
    if (strlen(member->path) >= sizeof((Header *)NULL)->name)
        add_record(records, "path", member->path, strlen(member->path));
    if (member->link && strlen(member->link) >= sizeof((Header *)NULL)->link)
        add_record(records, "linkpath", member->link, strlen(member->link));
    add_number(records, "uid", member->status->st_uid, LARGEST_ID);
    add_number(records, "gid", member->status->st_gid, LARGEST_ID);
    add_number(records, "size", size, LARGEST_NUMBER);
    if (capable > 0)
        add_record(records, "SCHILY.xattr.security.capability", capability, capable);

    bool ok =
        fclose(records) == 0 && (!length || (put_header(archive, member, EXTENDED, length) &&
                                             put(archive, text, length) && pad(archive, length)));
    free(text);
    return ok;
}

static bool put_content(FILE *archive, int file, uint64_t size)
{
    static char bytes[256 * 1024];

    for (uint64_t left = size; left;) {
        size_t part = MIN(left, sizeof bytes);

        errno = EIO;
        if (vs_read_full(file, bytes, part) != (ssize_t)part || !put(archive, bytes, part))
            return false;
        left -= part;
    }
    return pad(archive, size);
}

bool vs_tar_add(FILE *archive, const VsTarMember *member)
{
    mode_t mode = member->status->st_mode;
    char type = member->is_hard_link ? LNKTYPE
                : S_ISLNK(mode)      ? SYMTYPE
                : S_ISDIR(mode)      ? DIRTYPE
                : S_ISFIFO(mode)     ? FIFOTYPE
                                     : REGTYPE;
    uint64_t size = member->content < 0 ? 0 : member->status->st_size;

    return put_extension(archive, member, size) && put_header(archive, member, type, size) &&
           put_content(archive, member->content, size);
}

bool vs_tar_end(FILE *archive)
{
    return put(archive, zeroes, sizeof zeroes) && fflush(archive) == 0;
}
