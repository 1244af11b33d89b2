/* The kernel's modules, which come on a volume of their own so that any image has them. */
#pragma once

#include <stdbool.h>

/* The name under which the kernel starts us when it wants a module. */
#define VS_MODPROBE "/proc/1/exe"

/* Mounts them at /lib/modules, and has the kernel load them on demand. */
bool vs_modules_attach(const char *device);

/* From now on only root's modprobe loads one. */
bool vs_modules_stop_loading(void);

/* Becomes the volume's modprobe. Returns only on failure. */
void vs_modules_probe(char **argv);
