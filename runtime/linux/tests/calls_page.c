/* Prints docs/system-calls.md from the table. */
#include "linux/syscall.h"

#include <stdio.h>

int main(void)
{
    puts("# System calls\n\n"
         "<!-- Made from runtime/linux/syscall_table.h by `cmake --build build --target system-calls-page`. "
         "-->\n\n"
         "These are the Linux calls that a guest can make. Any other gives `ENOSYS`. [Linux "
         "programs](linux.md) says\n"
         "what they can reach and where they differ from a RISC-V machine's. A plugin gets only those in the "
         "last column.\n\n"
         "| Number | Call | Needs `--host` | In a plugin |\n"
         "|---:|---|---|---|");
    for (unsigned number = 0; number < CALL_COUNT; number++) {
        const struct call_row *row = call_row(number);
        if (row->name)
            printf("| %u | `%s` | %s | %s |\n", number, row->name, row->flags & ALL_RIGHTS ? "yes" : "",
                   plugin_personality.handlers[number] ? "yes" : "");
    }
    return 0;
}
