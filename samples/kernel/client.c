/* Lends each of its arguments to the sample server, and prints what comes back. */
#include "kernel/user/user.h"
#include "shout.h"

int main(int argc, char **argv)
{
    static _Alignas(PAGE_SIZE) char page[PAGE_SIZE];
    for (int i = 1; i < argc; i++) {
        word len = min_word(strlen(argv[i]), PAGE_SIZE - 1);
        memcpy(page, argv[i], len);
        page[len] = 0;

        struct message request = {
            .words[SHOUT_LEN] = len, .pages = page, .len = PAGE_SIZE, .mode = PAGES_LEND
        };
        enum error error = call(SERVICE_HANDLE, &request);
        if (error) {
            print("the call failed with error %d; is there a --server?\n", error);
            return 1;
        }
        print("call %lu changed %lu letters: %s\n", request.words[SHOUT_CALLS], request.words[SHOUT_CHANGED],
              page);
    }
    return 0;
}
