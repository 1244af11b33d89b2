/* Makes a range of IPv4 addresses the guest's own, with no device but loopback. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* `network` is in host order, and `table` is one of the kernel's RT_TABLE_ constants. */
bool vs_route_here(uint32_t network, uint8_t prefix_length, uint8_t table);
