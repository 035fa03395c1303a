#include "kernel/shared/format.h"
#include "kernel/user/user.h"

void print(const char *format, ...)
{
    void *page;
    if (map_anon(PAGE_SIZE, PERM_R | PERM_W, &page)) return;
    va_list args;
    va_start(args, format);
    console_request(CONSOLE_HANDLE, WIRE_STDOUT, page, format_list(page, PAGE_SIZE, format, args));
    va_end(args);
    unmap((word)page, PAGE_SIZE);
}
