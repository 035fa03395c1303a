/* Turns text to upper case, in the client's own page.
 *
 *     rvbox boot --server server.elf client.elf 'Hello, world'
 */
#include "kernel/user/user.h"
#include "shout.h"

static word shout(char *text, word len)
{
    word changed = 0;
    for (char *c = text; c < text + len; c++) {
        if (*c < 'a' || *c > 'z') continue;
        *c += 'A' - 'a';
        changed++;
    }
    return changed;
}

int main(int argc, char **argv)
{
    (void)argc, (void)argv;
    struct message request;
    enum error error = receive(SERVICE_HANDLE, TIMEOUT_NEVER, PAGE_SIZE, 0, &request);
    for (word calls = 1; !error; calls++) {
        /* The client chose the length and the mode, so neither is trusted. */
        word len = request.mode == PAGES_LEND ? min_word(request.words[SHOUT_LEN], request.len) : 0;
        request.words[SHOUT_CHANGED] = shout(request.pages, len);
        request.words[SHOUT_CALLS] = calls;
        error = request.call ? reply_receive(SERVICE_HANDLE, PAGE_SIZE, 0, &request)
                             : receive(SERVICE_HANDLE, TIMEOUT_NEVER, PAGE_SIZE, 0, &request);
    }
    return error;
}
