/* Sends connections to every port of the made-up addresses to one listener. It takes a VM's root,
 * but no kernel module, and leaves all ports free for the workload's own servers. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* For the /16 at `network`. It lasts until `listener` is closed. */
bool vs_steer_to(int listener, uint32_t network);
/* The same for every IPv4 address but those of 127.0.0.0/16, where the workload's servers are. */
bool vs_steer_all_to(int listener);
