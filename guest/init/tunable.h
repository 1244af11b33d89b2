/* Writes a setting to a file that exists, such as one in /proc/sys. */
#pragma once

#include <fcntl.h>
#include <string.h>

#include "guest/init/failure.h"
#include "guest/wire/io.h"

static inline bool vs_set_tunable(const char *path, const char *value)
{
    vs_autofd int fd = open(path, O_WRONLY | O_CLOEXEC);

    return (fd >= 0 && vs_write_all(fd, value, strlen(value))) || vs_cannot("set", path);
}
