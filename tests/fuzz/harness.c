#include "harness.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "daemon/loop/lifecycle.h"
#include "daemon/server.h"
#include "store/read.h"

#define MAX_MESSAGE (256 * TD_KIB)
#define RING_FILE_SIZE (TD_RING_HEADER_SIZE + TD_RING_LEAST_SIZE)

static td_config config;
static td_server server;
static int client;
static td_scanner responses;
static void (*listener)(td_str bytes);

void harness_require(bool condition, const char *what)
{
    if (!condition) {
        fprintf(stderr, "expected %s\n", what);
        abort();
    }
}

void harness_start(const char *data_dir, void (*on_response)(td_str bytes))
{
    listener = on_response;
    snprintf(config.data_dir, sizeof config.data_dir, "%s", data_dir ? data_dir : "");
    config.no_persist = !data_dir;
    config.no_spin = true;
    config.compact_slack = 64 * TD_MIB;
    config.idle_seconds = 30;
    config.limits = TD_DEFAULT_LIMITS;
    config.limits.max_memory = 16 * TD_MIB;
    config.limits.max_message = MAX_MESSAGE;
    config.limits.max_buffers = 64;

    int ends[2];
    td_error err;
    harness_require(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0 &&
                        td_server_open(&server, &config, &err) == TD_OK &&
                        td_server_recover(&server, &err) == TD_OK &&
                        td_connection_open(&server, ends[0], &(td_address){0}, false, &err) ==
                            TD_OK,
                    "a daemon");
    client = ends[1];
    td_scanner_start_response(&responses, MAX_MESSAGE);
}

td_store *harness_store(void)
{
    return server.store;
}

bool harness_receive(td_str bytes)
{
    static char response[MAX_MESSAGE];
    for (size_t at = 0, used = 0; at < bytes.size; at += used) {
        td_error err;
        size_t known = responses.size;
        harness_require(
            td_scanner_feed(&responses, bytes.data + at, bytes.size - at, &used, &err) == TD_OK,
            "responses of MessagePack, within max_message");
        memcpy(response + known, bytes.data + at, used);
        if (responses.complete && listener) {
            listener((td_str){response, responses.size});
        }
        if (responses.complete) {
            td_scanner_start_response(&responses, MAX_MESSAGE);
        }
    }
    return responses.size == 0;
}

void harness_turn(void)
{
    static char bytes[1 << 16];
    uv_run(&server.loop, UV_RUN_NOWAIT);
    for (ssize_t size = 0; (size = read(client, bytes, sizeof bytes)) > 0;) {
        harness_receive((td_str){bytes, (size_t)size});
    }
}

void harness_watch_mailbox(bool spinning)
{
    server.spin = (td_spin){.allowed = spinning};
    TD_LIST_FOREACH (link, &server.connections) {
        td_connection *connection = TD_OWNER(link, td_connection, link);
        server.mailbox_owner = connection->mailbox ? connection : NULL;
        while (spinning && !td_spin_lone_client(&server.spin)) {
            td_spin_on_reply(&server.spin, connection);
        }
        server.spin.until = spinning ? INFINITY : 0; /* so that a slow machine gets there too */
    }
}

void harness_send(const void *data, size_t size, int fd)
{
    struct iovec whole = {(void *)data, size}, *rest = &whole;
    for (size_t count = size > 0; count > 0 && !server.stopping;) {
        if (td_send_pieces(client, &rest, &count, &fd, fd >= 0) >= 0) {
            fd = -1;
        } else if (errno != EAGAIN) {
            return;
        }
        harness_turn();
    }
}

static void check_arrays(const td_value *value)
{
    td_error err;
    harness_require(value->structure != TD_ARRAY || td_array_check(&value->array, &err) == TD_OK,
                    "stored rows to be well formed");
    for (size_t i = 0; value->structure != TD_ARRAY && i < value->count; i++) {
        check_arrays(&value->members[i]);
    }
}

static void check_store(void)
{
    td_arena arena = {0};
    td_entry **entries = NULL;
    size_t count = 0;
    td_error err;
    harness_require(td_store_list(server.store, &(td_page){.limit = INT64_MAX}, &arena, &entries,
                                  &count, &err) == TD_OK,
                    "a list");
    for (size_t i = 0; i < count; i++) {
        td_info info;
        td_view view;
        td_entry_info(entries[i], &info);
        if (info.kind != TD_KIND_ACCUMULATOR) {
            harness_require(td_entry_view(entries[i], &arena, &view, &err) == TD_OK, "a view");
            harness_require(td_value_row_count(&view.rows) == info.size,
                            "as many rows as info says");
            check_arrays(&view.rows);
            td_pin_release(view.pin);
        }
    }
    td_arena_free(&arena);
}

void harness_finish(void)
{
    td_error err;
    shutdown(client, SHUT_WR);
    while (server.connection_count && !server.stopping) {
        harness_turn();
    }
    check_store();
    close(client);
    harness_require(td_server_close(&server, &err) == TD_OK, "a clean stop");
    harness_require(server.memory.used == 0, "every byte to be refunded");
}

harness_memory harness_memory_new(size_t size)
{
    int fd = memfd_create("harness", MFD_ALLOW_SEALING);
    harness_require(ftruncate(fd, (off_t)size) == 0 &&
                        fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0,
                    "a sealed memfd");
    return (harness_memory){fd, mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0), size};
}

void harness_memory_free(harness_memory memory)
{
    munmap(memory.data, memory.size);
    close(memory.fd);
}

harness_ring harness_ring_new(void)
{
    harness_memory memory = harness_memory_new(RING_FILE_SIZE);
    return (harness_ring){memory.fd, memory.data};
}

void harness_ring_free(harness_ring ring)
{
    harness_memory_free((harness_memory){ring.fd, ring.header, RING_FILE_SIZE});
}

void harness_ring_write(harness_ring ring, const void *data, size_t size)
{
    char *records = (char *)ring.header + TD_RING_HEADER_SIZE;
    uint64_t head = ring.header->head;
    for (size_t i = 0; i < size; i++) {
        records[(head + i) % TD_RING_LEAST_SIZE] = ((const char *)data)[i];
    }
    ring.header->head = head + size;
}
