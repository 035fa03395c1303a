/* Makes artifacts as an attacker would, with the checksums right. */
#pragma once

#include "core/artifact.h"

struct forgery {
    struct buffer file; /* whose last blob is the program's unit, not compressed */
    uint8_t *unit;
    size_t unit_size;
    struct artifact_record *record;
};

/* Exits on a failure. */
struct forgery forgery_open(const char *path);

/* Call it after each change to the unit or the record. */
void forgery_seal(const struct forgery *f);

/* Exits with the last error unless something has succeeded. */
void must_succeed(bool succeeded);
