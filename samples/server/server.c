/* server PLUGIN.rvbox PORT THREADS: answers each HTTP request on the loopback address from a fresh instance.
 * A picture that crashes the decoder, hangs it or makes it greedy costs one request. */
#include <rvbox.h>

#include <arpa/inet.h>
#include <err.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    MAX_UPLOAD = 16 << 20,
    MAX_RESPONSE = 64 << 10,
    MAX_HEADERS = 100,
    TIMEOUT_SECONDS = 5,
    TAG_RESPONSE = 1
};

struct response {
    size_t length;
    char bytes[MAX_RESPONSE];
};

static rvbox_snapshot *snapshot;
static uint64_t draw;
static int listener;

/* The plugin's `respond(handle, bytes, length)`. */
static void respond(rvbox_instance *instance, rvbox_cpu *cpu, void *user)
{
    (void)user;
    void *object;
    if (rvbox_handle_get(instance, rvbox_arg(cpu, 0), TAG_RESPONSE, TAG_RESPONSE, &object))
        return rvbox_raise(instance, rvbox_last_error());
    struct response *response = object;
    uint64_t length = rvbox_arg(cpu, 2);
    if (length > MAX_RESPONSE - response->length) return rvbox_raise(instance, "the response is too long");
    if (rvbox_copy_from(instance, response->bytes + response->length, rvbox_arg(cpu, 1), length))
        return rvbox_raise(instance, rvbox_last_error());
    response->length += length;
}

/* Gives the HTTP status. */
static int run_plugin(const void *upload, size_t size, struct response *response)
{
    rvbox_instance *instance = NULL;
    rvbox_handle handle;
    rvbox_result drawn;
    bool failed =
        rvbox_instance_take(snapshot, &instance) ||
        rvbox_handle_new(instance, TAG_RESPONSE, response, NULL, &handle) ||
        rvbox_call(instance, draw,
                   (rvbox_value[]){ rvbox_int(handle), rvbox_in(upload, size), rvbox_int(size) }, 3, &drawn);
    if (failed) {
        char frames[1024];
        fprintf(stderr, "%s\n%s", rvbox_last_error(),
                instance ? rvbox_backtrace(instance, frames, sizeof frames) : "");
        response->length = 0;
    }
    rvbox_instance_free(instance); /* resets it, for the next request */
    return failed ? 500 : drawn.i ? 200 : 422;
}

static void serve(FILE *request)
{
    static const char length_header[] = "content-length:", expect_header[] = "expect: 100-continue";
    int client = fileno(request);
    char line[1024];
    size_t size = 0;
    for (int k = 0; k < MAX_HEADERS && fgets(line, sizeof line, request) && *line != '\r'; k++) {
        if (!strncasecmp(line, length_header, strlen(length_header)))
            size = strtoull(line + strlen(length_header), NULL, 10);
        if (!strncasecmp(line, expect_header, strlen(expect_header)))
            dprintf(client, "HTTP/1.1 100 Continue\r\n\r\n");
    }
    struct response response;
    response.length = 0;
    char *upload = size && size <= MAX_UPLOAD ? malloc(size) : NULL;
    int status = upload && fread(upload, size, 1, request) ? run_plugin(upload, size, &response) : 400;
    free(upload);
    dprintf(client,
            "HTTP/1.1 %d \r\ncontent-type: text/plain\r\ncontent-length: %zu\r\nconnection: close\r\n\r\n",
            status, response.length);
    send(client, response.bytes, response.length, 0);
}

static void *work(void *unused)
{
    for (;;) {
        int client = accept(listener, NULL, NULL);
        if (client < 0) continue;
        struct timeval patience = { .tv_sec = TIMEOUT_SECONDS };
        setsockopt(client, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
        setsockopt(client, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
        FILE *request = fdopen(client, "r");
        if (!request) err(1, "fdopen");
        serve(request);
        fclose(request);
    }
    return unused;
}

/* Initialises the plugin once. The snapshot keeps what it needs of the other two. */
static void load_plugin(const char *path, size_t pool_size)
{
    rvbox_import imports[] = { { "respond", respond, NULL } };
    rvbox_config config = { .imports = imports,
                            .import_count = 1,
                            .system = rvbox_linux_system(),
                            .memory_limit = 256 << 20,
                            .timeout_ns = TIMEOUT_SECONDS * UINT64_C(1000000000) };
    rvbox_module *module;
    rvbox_instance *first;
    if (rvbox_module_open(path, &module) || rvbox_module_find(module, "draw", &draw) ||
        rvbox_instance_new(module, &config, &first) || rvbox_snapshot_new(first, pool_size, &snapshot))
        errx(1, "%s", rvbox_last_error());
    rvbox_instance_free(first);
    rvbox_module_free(module);
}

int main(int argc, char **argv)
{
    long threads = argc == 4 ? strtol(argv[3], NULL, 10) : 0;
    if (threads < 1) errx(2, "usage: server PLUGIN.rvbox PORT THREADS");
    load_plugin(argv[1], threads);

    struct sockaddr_in address = { .sin_family = AF_INET,
                                   .sin_port = htons(strtol(argv[2], NULL, 10)),
                                   .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
    listener = socket(AF_INET, SOCK_STREAM, 0);
    if (listener < 0 || bind(listener, (struct sockaddr *)&address, sizeof address) ||
        listen(listener, SOMAXCONN) ||
        getsockname(listener, (struct sockaddr *)&address, &(socklen_t){ sizeof address }))
        err(1, "port %s", argv[2]);
    signal(SIGPIPE, SIG_IGN);
    printf("listening on 127.0.0.1:%d\n", ntohs(address.sin_port));
    fflush(stdout);
    while (--threads)
        if (pthread_create(&(pthread_t){ 0 }, NULL, work, NULL)) errx(1, "cannot start a thread");
    work(NULL);
}
