/* Devices, which user-mode drivers run. The kernel hands a driver its registers and DMA memory, turns
 * interrupts into notices, and stops the device when the driver ends. */
#pragma once

#include "kernel/process.h"

/* Maps the PLIC and the devices in their windows, after which the kernel can print. */
void device_init(const struct handoff *boot);

/* Gives the first process a handle to each device. */
void device_grant_all(struct process *first);

/* Serves the PLIC, which interrupts the boot hart alone. */
void device_interrupt(void);

void device_release_all(const struct process *driver);
