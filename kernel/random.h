/* Random bytes: ChaCha20, keyed by the machine's seed. */
#pragma once

#include "kernel/shared/handoff.h"

/* Takes the seed and erases it. */
void random_init(uint8_t seed[SEED_BYTES]);
