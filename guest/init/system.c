#include "guest/init/system.h"

#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/stat.h>

#include "guest/init/failure.h"
#include "guest/wire/io.h"

#define SUDO_RULES "/etc/sudoers.d"

void vs_renew_machine_id(void)
{
    vs_autofd int fd = open("/etc/machine-id", O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0444);
    uint64_t id[2];

    if (fd >= 0 && getrandom(id, sizeof id, 0) == sizeof id)
        dprintf(fd, "%016jx%016jx\n", (uintmax_t)id[0], (uintmax_t)id[1]);
}

bool vs_allow_sudo(void)
{
    /* Without these variables, root's downloads would not trust an inspected host. */
    static const char rules[] =
        "Defaults env_keep += \"*_PROXY *_proxy SSL_CERT_FILE *_CA_BUNDLE GIT_SSL_CAINFO PIP_*\"\n"
        "Defaults env_keep += \"NODE_EXTRA_CA_CERTS JAVA_TOOL_OPTIONS NPM_CONFIG_* "
        "DEBIAN_FRONTEND\"\n"
        "ALL ALL=(ALL:ALL) NOPASSWD: ALL\n";

    mkdir(SUDO_RULES, 0755);

    vs_autofd int fd = open(SUDO_RULES "/voidseal", O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0440);
    return (fd >= 0 && vs_write_all(fd, rules, sizeof rules - 1)) || vs_cannot("write", SUDO_RULES);
}
