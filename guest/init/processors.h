/* A guest's kernel may be told to boot on one processor, and to leave the others to init. While it
 * boots it patches its own code, and an emulator that translates that code on a second processor at
 * that moment can keep the half-patched form for good, which hangs the guest or panics it. */
#pragma once

#include <stdbool.h>

/* Needs /sys and loopback. Call it after the last module or BPF program is loaded, since those
 * patch too. */
bool vs_start_processors(void);
