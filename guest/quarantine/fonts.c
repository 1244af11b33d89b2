/* A fontconfig cache names its folder's time to the nanosecond, and squashfs keeps only seconds. So
 * every cache looks stale, and each document would wait many seconds for all fonts to be read. */
#include "guest/quarantine/fonts.h"

#include <fcntl.h>
#include <glob.h>

#include "guest/wire/io.h"

/* The names give the layout's version. */
#define CACHES "/var/cache/fontconfig/*-le64.cache-9"
#define NANOSECONDS_OFFSET 56

void vs_revive_font_caches(void)
{
    static bool done;
    glob_t caches;

    if (done || glob(CACHES, 0, NULL, &caches) != 0)
        return;
    for (size_t i = 0; i < caches.gl_pathc; i++) {
        vs_autofd int fd = open(caches.gl_pathv[i], O_WRONLY | O_CLOEXEC);
        vs_pwrite_all(fd, &(int64_t){0}, sizeof(int64_t), NANOSECONDS_OFFSET);
    }
    globfree(&caches);
    done = true;
}
