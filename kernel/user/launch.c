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

/* Maps `len` bytes, if the budget can pay for the first `filled`: touching a page that it cannot would be
 * fatal. */
static enum error map_to_fill(word len, word filled, void **out)
{
    struct usage usage;
    enum error error = map_anon(len, PERM_RW, out) ?: budget_usage(OWN_BUDGET, &usage);
    if (error) return error;
    if (usage.limit - usage.used >= page_up(filled) / PAGE_SIZE) return OK;
    return unmap((word)*out, len) ?: ERR_NO_MEMORY;
}

enum error launch_copy(handle process, word va, struct bytes bytes, word perms)
{
    for (word done = 0; done < bytes.len; done += COPY_CHUNK) {
        word len = min_word(COPY_CHUNK, bytes.len - done);
        void *pages;
        enum error error = map_to_fill(page_up(len), len, &pages);
        if (error) return error;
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

static word count_strings(struct bytes list)
{
    word count = 0;
    for (word i = 0; i < list.len; i++) count += !((const char *)list.data)[i];
    return count;
}

static enum error give_startup_block(handle process, const struct launch *request)
{
    word count = count_strings(request->args) + count_strings(request->env);
    uint64_t string_bytes = (uint64_t)request->args.len + request->env.len;
    if (!startup_args_fit(count, string_bytes, WORD_SIZE)) return ERR_LIMIT;

    void *pages;
    enum error error = map_to_fill(STARTUP_SIZE, startup_block_size(count, string_bytes, WORD_SIZE), &pages);
    if (error) return error;
    struct startup_block *block = pages;
    block->image_len = request->elf.len;
    block->stack_top = request->stack_top;
    block->stack_size = request->stack_size;
    if (request->host) block->host = *request->host;

    const struct bytes lists[] = { request->args, request->env };
    word *pointer = block->lists;
    char *strings = (char *)&block->lists[count + 2];
    for (int i = 0; i < 2; i++, pointer++) {
        memcpy(strings, lists[i].data, lists[i].len);
        for (word left = count_strings(lists[i]); left; left--, strings += strlen(strings) + 1)
            *pointer++ = STARTUP_AT + (strings - (char *)block);
    }
    return give(process, block, STARTUP_AT, STARTUP_SIZE, PERM_RW);
}

enum error launch(const struct launch *request)
{
    if (request->stub.len > STUB_MAX_SIZE || request->elf.len > MAX_IMAGE_LEN) return ERR_LIMIT;
    struct start start = {
        .entry = STUB_ENTRY,
        .reflect_entry = STUB_REFLECT_ENTRY,
        .exit_endpoint = request->exit_endpoint,
    };
    memcpy(start.handles, request->handles, sizeof start.handles);

    handle process;
    enum error error = process_create(request->budget, &process);
    if (error) return error;
    if ((error = launch_copy(process, STUB_ENTRY, request->stub, PERM_R | PERM_X)) ||
        (error = launch_copy(process, IMAGE_AT, request->elf, PERM_R)) ||
        (error = give_startup_block(process, request)) || (error = process_start(process, &start)))
        handle_close(process);
    return error;
}
