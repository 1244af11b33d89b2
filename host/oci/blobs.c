#include "host/oci/blobs.h"

#include <fcntl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include "guest/wire/io.h"
#include "host/base/interrupt.h"
#include "host/base/sha256.h"
#include "host/image/blank.h"
#include "host/store/files.h"
#include "host/store/paths.h"

#define BLOB "layer"
#define COPY_STEP (16 << 20)

typedef struct {
    const char *hex;
    int64_t size;
    int file;
    bool ours;
} Arrival;

char *vs_oci_blob_path(const VsCacheEntry *entry)
{
    return g_build_filename(entry->path, BLOB, NULL);
}

VsCacheEntry *vs_oci_blob_find(const char *cache, const char *hex)
{
    return vs_cache_find(cache, hex);
}

static bool copy(const Arrival *arrival, const char *path, GError **error)
{
    vs_autofd int to = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

    if ((uint64_t)arrival->size > vs_free_space(path) / 2)
        return vs_refuse(error, "the layer %.12s would take over half of the free disk space",
                         arrival->hex);
    for (off_t done = 0; done < arrival->size;) {
        if (!vs_interrupt_check(error))
            return false;
        if (sendfile(to, arrival->file, &done, MIN(arrival->size - done, COPY_STEP)) <= 0)
            return vs_fail_errno(error, "cannot copy the layer %.12s to %s", arrival->hex, path);
    }
    return true;
}

/* What gets hashed is the stored file, so the source cannot change in between. */
static bool store(const char *folder, G_GNUC_UNUSED char **name, void *data, GError **error)
{
    const Arrival *arrival = data;
    g_autofree char *path = g_build_filename(folder, BLOB, NULL);
    g_autofree char *source = g_strdup_printf("/proc/self/fd/%d", arrival->file);
    bool has_size = lseek(arrival->file, 0, SEEK_END) == arrival->size;
    char found[VS_SHA256_HEX_SIZE] = "";

    if (has_size) {
        bool linked =
            arrival->ours && linkat(AT_FDCWD, source, AT_FDCWD, path, AT_SYMLINK_FOLLOW) == 0;
        if ((!linked && !copy(arrival, path, error)) || !vs_sha256_file(path, found, error))
            return false;
    }
    if (!g_str_equal(found, arrival->hex))
        return vs_refuse(error,
                         "the layer %.12s does not match its digest\n"
                         "  it was damaged or replaced; get the image afresh",
                         arrival->hex);

    vs_autofd int fd = open(path, O_RDONLY | O_CLOEXEC);
    return (fd >= 0 && fchown(fd, geteuid(), getegid()) == 0 && fchmod(fd, 0444) == 0 &&
            fsync(fd) == 0) ||
           vs_fail_errno(error, "cannot finish %s", path);
}

VsCacheEntry *vs_oci_blob_store(const char *cache, const char *hex, int64_t size, int file,
                                bool ours, GError **error)
{
    return vs_cache_get(
        &(VsCacheRequest){
            .cache = cache, .key = hex, .build = store, .data = &(Arrival){hex, size, file, ours}},
        error);
}

bool vs_oci_blobs_stand_in(const char *cache, const char *folder, GError **error)
{
    g_auto(GStrv) names = vs_cache_list(cache);
    g_autofree char *entries = vs_cache_path(cache);

    for (char **hex = names; *hex; hex++) {
        g_autofree char *real = g_build_filename(entries, *hex, BLOB, NULL);
        g_autofree char *stand_in = g_build_filename(folder, *hex, NULL);
        struct stat status;

        if (stat(real, &status) == 0 && !vs_blank_volume(stand_in, status.st_size, error))
            return false;
    }
    return true;
}
