/* What a run sets up for the whole guest, as an installed system's administrator would have. */
#pragma once

#include <stdbool.h>

/* A fresh one, where /etc can be written. The random pool must be this run's own by now. */
void vs_renew_machine_id(void);

/* Lets every user run sudo without a password. */
bool vs_allow_sudo(void);
