#include "guest/init/processors.h"

#include <fcntl.h>
#include <stdio.h>

#include "guest/init/failure.h"
#include "guest/wire/io.h"

bool vs_start_processors(void)
{
    for (unsigned number = 1;; number++) {
        char path[64];

        snprintf(path, sizeof path, "/sys/devices/system/cpu/cpu%u/online", number);
        vs_autofd int fd = open(path, O_WRONLY | O_CLOEXEC);
        if (fd < 0 && errno == ENOENT)
            return true;
        if (fd < 0 || !vs_write_all(fd, "1", 1))
            return vs_cannot("set", path);
    }
}
