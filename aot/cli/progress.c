#include "aot/cli/progress.h"

#include "support/quantity.h"
#include "support/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { QUIET_NS = 200 * 1000 * 1000 };

static char name[48]; /* short enough that the line does not wrap */
static uint64_t started_ns;
static bool enabled;
static int shown_percent;

void progress_begin(const char *path)
{
    const char *terminal = getenv("TERM");
    enabled = isatty(STDERR_FILENO) && !(terminal && !strcmp(terminal, "dumb"));
    text_escape(name, sizeof name, basename(path));
    started_ns = monotonic_ns();
    shown_percent = -1;
}

void progress_update(uint64_t done, uint64_t total)
{
    int percent = total ? (int)(100 * done / total) : 100;
    if (!enabled || percent == shown_percent || monotonic_ns() - started_ns < QUIET_NS) return;
    shown_percent = percent;
    fprintf(stderr, "\rrvbox: translating %s: %d%%\033[K", name, percent);
}

void progress_end(void)
{
    if (shown_percent >= 0) fputs("\r\033[K", stderr);
}
