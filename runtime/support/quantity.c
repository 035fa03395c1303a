#include "support/quantity.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <time.h>

static const char prefixes[] = "KMGTPE";

/* Returns the unit that follows the number, or NULL. */
static const char *parse_number(const char *text, double *number)
{
    char *end;
    if (!isdigit((unsigned char)*text) && *text != '.') return NULL;
    *number = strtod(text, &end);
    return end == text ? NULL : end + (*end == ' ');
}

bool parse_size(const char *text, uint64_t *bytes)
{
    double number;
    const char *unit = parse_number(text, &number);
    if (!unit) return false;
    const char *prefix = *unit ? strchr(prefixes, toupper((unsigned char)*unit)) : NULL;
    if (prefix) {
        number *= (double)(UINT64_C(1024) << 10 * (prefix - prefixes));
        unit += strcasecmp(unit + 1, "iB") && strcmp(unit + 1, "i") ? 1 : 2;
    }
    if ((*unit && strcasecmp(unit, "B")) || number >= 0x1p63) return false;
    *bytes = (uint64_t)number;
    return true;
}

bool parse_duration(const char *text, uint64_t *nanoseconds)
{
    static const struct {
        char name[4];
        double nanoseconds;
    } units[] = { { "", 1e9 }, { "ms", 1e6 }, { "s", 1e9 }, { "m", 60e9 }, { "h", 3600e9 } };
    double number;
    const char *unit = parse_number(text, &number);
    for (size_t i = 0; unit && i < sizeof units / sizeof *units; i++) {
        double scaled = number * units[i].nanoseconds;
        if (strcmp(unit, units[i].name) != 0 || scaled >= 0x1p62) continue;
        *nanoseconds = scaled > 0 && scaled < 1 ? 1 : (uint64_t)scaled; /* 0 would mean no limit */
        return true;
    }
    return false;
}

struct size_text size_text(uint64_t bytes)
{
    struct size_text out;
    int power = bytes ? (63 - __builtin_clzll(bytes)) / 10 : 0;
    uint64_t unit = UINT64_C(1) << 10 * power;
    if (power)
        snprintf(out.text, sizeof out.text, "%.*f %ciB", bytes % unit != 0, (double)bytes / (double)unit,
                 prefixes[power - 1]);
    else
        snprintf(out.text, sizeof out.text, "%u B", (unsigned)bytes);
    return out;
}

uint64_t monotonic_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * UINT64_C(1000000000) + now.tv_nsec;
}

uint64_t ns_until(uint64_t deadline_ns)
{
    uint64_t now = monotonic_ns();
    return deadline_ns > now ? deadline_ns - now : 0;
}
