#include "kernel/user/launch.h"

#include "kernel/shared/string.h"

enum { PERM_RW = PERM_R | PERM_W, COPY_CHUNK = 1 << 20 };

/* The pages leave this process either way. */
static enum error give(handle process, void *pages, word va, word len, word perms)
{
    enum error error = process_map(process, (word)pages, va, len, perms);
    if (error) unmap((word)pages, len);
    return error;
}

enum error launch_copy(handle process, word va, struct bytes bytes, word perms)
{
    for (word done = 0; done < bytes.len; done += COPY_CHUNK) {
        word len = min_word(COPY_CHUNK, bytes.len - done);
        struct usage usage;
        void *pages;
        enum error error = map_anon(page_up(len), PERM_RW, &pages) ?: budget_usage(OWN_BUDGET, &usage);
        if (error) return error;
        /* Touching a page that the budget cannot pay for would be fatal. */
        if (usage.limit - usage.used < page_up(len) / PAGE_SIZE)
            return unmap((word)pages, page_up(len)) ?: ERR_NO_MEMORY;
        memcpy(pages, (const char *)bytes.data + done, len);
        if ((error = give(process, pages, va + done, page_up(len), perms))) return error;
    }
    return OK;
}

enum error launch_reserve(handle process, word va, word len)
{
    void *pages;
    return map_anon(len, PERM_RW, &pages) ?: give(process, pages, va, len, PERM_RW);
}

static enum error give_startup_block(handle process, const struct launch *request, word stack_size)
{
    const char *args = request->args.data;
    word count = 0;
    for (word i = 0; i < request->args.len; i++) count += !args[i];
    if (!startup_args_fit(count, request->args.len, WORD_SIZE)) return ERR_LIMIT;

    void *pages;
    enum error error = map_anon(STARTUP_SIZE, PERM_RW, &pages);
    if (error) return error;
    struct startup_block *block = pages;
    block->image_len = request->elf.len;
    block->stack_size = stack_size;
    if (request->host) block->host = *request->host;
    char *strings = memcpy(&block->argv[count + 1], args, request->args.len);
    for (word i = 0; i < count; i++, strings += strlen(strings) + 1)
        block->argv[i] = STARTUP_AT + (strings - (char *)block);
    return give(process, block, STARTUP_AT, STARTUP_SIZE, PERM_RW);
}

enum error launch(const struct launch *request)
{
    word stack_size = request->stack_size ?: MAX_STACK_SIZE;
    if (stack_size > MAX_STACK_SIZE || request->stub.len > STUB_MAX_SIZE || request->elf.len > MAX_IMAGE_LEN)
        return ERR_LIMIT;
    struct start start = {
        .entry = STUB_ENTRY,
        .sp = request->stack_top ?: STACK_TOP,
        .reflect_entry = STUB_REFLECT_ENTRY,
        .exit_endpoint = request->exit_endpoint,
    };
    memcpy(start.handles, request->handles, sizeof start.handles);

    handle process;
    enum error error = process_create(request->budget, &process);
    if (error) return error;
    if ((error = launch_copy(process, STUB_ENTRY, request->stub, PERM_R | PERM_X)) ||
        (error = launch_copy(process, IMAGE_AT, request->elf, PERM_R)) ||
        (error = give_startup_block(process, request, stack_size)) ||
        (error = launch_reserve(process, start.sp - stack_size, stack_size)) ||
        (error = process_start(process, &start)))
        handle_close(process);
    return error;
}
