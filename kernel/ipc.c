#include "kernel/ipc.h"

#include "kernel/sched.h"
#include "kernel/shared/board.h"
#include "kernel/syscalls.h"

/* The arguments of `receive`, after the endpoint. */
enum { REG_TIMEOUT = REG_A0 + 1, REG_MAX_LEN, REG_ACCEPT };

static struct endpoint *endpoint_of(const struct handle *handle) { return (struct endpoint *)handle->object; }
static bool is_calling(const struct thread *sender) { return sender->context.x[REG_A7] == SYS_call; }

static void put_words(struct thread *to, const word *words)
{
    for (int i = 0; i < MESSAGE_WORDS; i++) to->context.x[REG_WORDS + i] = words[i];
}

word sys_endpoint_create(struct thread *caller, word *arg)
{
    struct process *maker = caller->process;
    word number = handle_find_free(maker, NO_HANDLE);
    if (!number) return ERR_LIMIT;
    struct endpoint *endpoint = frame_alloc(maker->space.account);
    if (!endpoint) return ERR_NO_MEMORY;
    object_init(&endpoint->object, TYPE_ENDPOINT, &maker->object);
    list_init(&endpoint->senders);
    list_init(&endpoint->receivers);
    handle_bind(&maker->handles[number], &endpoint->object, RIGHT_SEND | RIGHT_RECEIVE, 0);
    arg[1] = number;
    return OK;
}

static void cancel_loan(struct thread *sender)
{
    if (sender->loan.len) loan_cancel(&sender->process->space, &sender->loan);
    sender->loan.len = 0;
}

bool endpoint_reap(struct endpoint *endpoint)
{
    struct thread *thread = thread_first_in(&endpoint->senders) ?: thread_first_in(&endpoint->receivers);
    if (!thread) return true;
    cancel_loan(thread);
    sched_wake(thread, ERR_DEAD);
    return false;
}

/* Gives the receiver the sender's message, or changes nothing. A failure is the sender's to hear of: a server
 * goes on waiting, whatever its clients send. */
static enum error deliver(struct thread *sender, struct thread *receiver)
{
    const word *from = sender->context.x;
    word *to = receiver->context.x;
    struct process *server = receiver->process;
    struct loan *loan = &sender->loan;
    word call = NO_HANDLE;
    word copy = NO_HANDLE;
    word va = 0;
    struct handle *gift = NULL;
    enum error error;

    if (is_calling(sender) && !(call = handle_find_free(server, NO_HANDLE))) return ERR_LIMIT;
    if (from[REG_HANDLE]) {
        if (!(to[REG_ACCEPT] & ACCEPT_HANDLE)) return ERR_REFUSED;
        if ((error = handle_lookup_shareable(sender->process, from[REG_HANDLE], &gift))) return error;
        if (!(copy = handle_find_free(server, call))) return ERR_LIMIT;
    }
    if (loan->len) {
        if (loan->len > to[REG_MAX_LEN]) return ERR_REFUSED;
        if (loan->mode == PAGES_TRANSFER && !(to[REG_ACCEPT] & ACCEPT_TRANSFER)) return ERR_REFUSED;
        if ((error = loan_deliver(&sender->process->space, loan, &server->space, &va))) return error;
    }

    put_words(receiver, &from[REG_WORDS]);
    to[REG_PAGES] = va;
    to[REG_LEN] = loan->len;
    to[REG_MODE] = va ? loan->mode : 0;
    to[REG_HANDLE] = copy;
    to[REG_BADGE] = sender->badge;
    to[REG_KIND] = call ? MESSAGE_CALL : MESSAGE_SEND;
    to[REG_CALL] = call;
    if (loan->mode == PAGES_TRANSFER) loan->len = 0;
    if (gift) handle_copy(&server->handles[copy], gift);
    if (call) {
        struct handle *duty = sender->call = &server->handles[call];
        duty->client = sender;
        duty->loan_va = va;
        duty->loan_len = loan->len;
        duty->type = TYPE_CALL;
    }
    return OK;
}

word sys_send(struct thread *caller, word *arg)
{
    const word *x = caller->context.x;
    struct handle *handle;
    enum error error = handle_lookup(arg[0], TYPE_ENDPOINT, RIGHT_SEND, &handle);
    if (error) return error;
    if (x[REG_LEN]) {
        if (!is_calling(caller) && x[REG_MODE] != PAGES_TRANSFER)
            return ERR_INVALID; /* only a reply ends a loan */
        error = loan_open(&caller->process->space, x[REG_PAGES], x[REG_LEN], x[REG_MODE], &caller->loan);
        if (error) return error;
    }
    caller->badge = handle->badge;

    struct thread *receiver = thread_first_in(&endpoint_of(handle)->receivers);
    if (!receiver) {
        sched_block(&endpoint_of(handle)->senders);
    } else if ((error = deliver(caller, receiver))) {
        cancel_loan(caller);
    } else {
        sched_unlink(receiver);
        sched_hand_over(receiver, OK);
        if (caller->call) sched_block(NULL);
    }
    return error;
}

word sys_call(struct thread *caller, word *arg) { return sys_send(caller, arg); }

static void take_notice(struct endpoint *endpoint, struct thread *receiver)
{
    const struct notice *notice = &endpoint->notices[endpoint->first_notice];
    endpoint->first_notice = (endpoint->first_notice + 1) % MAX_NOTICES;
    endpoint->notice_count--;
    word *to = receiver->context.x;
    put_words(receiver, notice->words);
    to[REG_PAGES] = to[REG_LEN] = to[REG_MODE] = to[REG_HANDLE] = to[REG_CALL] = 0;
    to[REG_BADGE] = notice->badge;
    to[REG_KIND] = notice->kind;
}

/* Any number of senders may have to be refused, so each gets a step of its own. */
static __attribute__((noinline)) word take_message(struct thread *sender, struct thread *receiver)
{
    enum error error = deliver(sender, receiver);
    if (error) cancel_loan(sender);
    if (sender->call)
        list_remove(&sender->queue);
    else
        sched_wake(sender, error);
    if (!error) return OK;
    receiver->context.x[REG_A7] = SYS_receive; /* a reply_receive has replied by now */
    return syscall_again(receiver);
}

word sys_receive(struct thread *caller, word *arg)
{
    struct handle *handle;
    enum error error = handle_lookup(arg[0], TYPE_ENDPOINT, RIGHT_RECEIVE, &handle);
    if (error) return error;
    struct endpoint *endpoint = endpoint_of(handle);
    if (endpoint->notice_count) {
        take_notice(endpoint, caller);
        return OK;
    }
    struct thread *sender = thread_first_in(&endpoint->senders);
    if (sender) return take_message(sender, caller);
    word timeout = caller->context.x[REG_TIMEOUT];
    if (timeout == 0) return ERR_TIMEOUT;
    sched_wait(&endpoint->receivers, timeout);
    return OK;
}

/* Settles the loan and frees the handle. Returns the client, if it lives. */
static struct thread *end_call(struct process *server, struct handle *call)
{
    struct thread *client = call->client;
    call->type = TYPE_NONE;
    if (!client) {
        if (call->loan_len) loan_discard(&server->space, call->loan_va, call->loan_len);
        return NULL;
    }
    if (call->loan_len) {
        loan_return(&client->process->space, &client->loan, &server->space, call->loan_va);
        client->loan.len = 0;
    }
    client->call = NULL;
    return client;
}

void ipc_fail_call(struct process *server, struct handle *call)
{
    struct thread *client = end_call(server, call);
    if (client) sched_wake(client, ERR_DEAD);
}

word sys_reply(struct thread *caller, word *arg)
{
    struct handle *call;
    enum error error = handle_lookup(arg[0], TYPE_CALL, 0, &call);
    if (error) return error;
    struct thread *client = end_call(caller->process, call);
    if (!client) return ERR_DEAD;
    put_words(client, &caller->context.x[REG_WORDS]);
    sched_hand_over(client, OK);
    return OK;
}

/* A server's whole loop in one call. A client that has died is no reason to stop serving. */
word sys_reply_receive(struct thread *caller, word *arg)
{
    word *x = caller->context.x;
    if (sys_reply(caller, arg) == ERR_HANDLE) return ERR_HANDLE;
    arg[0] = x[REG_PAGES];
    x[REG_TIMEOUT] = TIMEOUT_NEVER;
    x[REG_MAX_LEN] = x[REG_LEN];
    x[REG_ACCEPT] = x[REG_MODE];
    return sys_receive(caller, arg);
}

void ipc_settle_loan(struct thread *thread)
{
    if (!thread->call)
        cancel_loan(thread);
    else if (thread->loan.len)
        loan_abandon(&thread->process->space, &thread->loan);
}

enum error notice_lookup(word number, struct handle **out)
{
    enum error error = handle_lookup(number, TYPE_ENDPOINT, RIGHT_RECEIVE, out);
    if (error) return error;
    return endpoint_of(*out)->subscribers + endpoint_of(*out)->notice_count < MAX_NOTICES ? OK : ERR_LIMIT;
}

void notice_subscribe(struct handle *subscription, const struct handle *endpoint)
{
    handle_copy(subscription, endpoint);
    endpoint_of(subscription)->subscribers++;
}

bool notice_has_interrupt(const struct handle *subscription, word irq)
{
    const struct endpoint *endpoint = endpoint_of(subscription);
    for (unsigned i = 0; endpoint && i < endpoint->notice_count; i++) {
        const struct notice *notice = &endpoint->notices[(endpoint->first_notice + i) % MAX_NOTICES];
        if (notice->kind == MESSAGE_INTERRUPT && notice->words[0] == irq) return true;
    }
    return false;
}

void notice_post(const struct handle *subscription, enum message_kind kind, const word words[MESSAGE_WORDS])
{
    struct endpoint *endpoint = endpoint_of(subscription);
    if (!endpoint) return;
    ASSERT(endpoint->notice_count < MAX_NOTICES);
    struct notice *notice =
        &endpoint->notices[(endpoint->first_notice + endpoint->notice_count++) % MAX_NOTICES];
    *notice = (struct notice){ subscription->badge, kind, { words[0], words[1], words[2], words[3] } };
    struct thread *receiver = thread_first_in(&endpoint->receivers);
    if (!receiver) return;
    take_notice(endpoint, receiver);
    sched_wake(receiver, OK);
}

void notice_unsubscribe(struct handle *subscription)
{
    if (endpoint_of(subscription)) endpoint_of(subscription)->subscribers--;
    handle_unbind(subscription);
}
