/* Sizes and times as people write them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* "4096", "0x1000", "64k", "1.5G", "2GiB", "512 MB". Every unit is a power of 1024. */
bool parse_size(const char *text, uint64_t *bytes);

/* "10", "0.5", "250ms", "30s", "5m", "2h". */
bool parse_duration(const char *text, uint64_t *nanoseconds);

/* "64 KiB", "1.5 MiB". */
struct size_text {
    char text[24];
};
struct size_text size_text(uint64_t bytes);

uint64_t monotonic_ns(void);

/* 0 once the monotonic clock has reached the deadline. */
uint64_t ns_until(uint64_t deadline_ns);
