/* A first-in, first-out buffer of bytes. Its users bound its size. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#define VS_PORT_PAGE_SIZE 4096

/* Zero it to begin. */
typedef struct {
    uint8_t *bytes;
    size_t start, size, capacity;
} VsQueue;

static inline uint8_t *vs_queue_front(const VsQueue *queue)
{
    return queue->bytes + queue->start;
}

/* Room for `count` more bytes, or NULL. Add to `size` what you put there. */
uint8_t *vs_queue_reserve(VsQueue *queue, size_t count);
bool vs_queue_append(VsQueue *queue, const void *data, size_t count);
/* Appends from `fd` at most `wanted` bytes, rounded up to pages. Returns what read(2) would. */
ssize_t vs_queue_read(VsQueue *queue, int fd, size_t wanted);
/* Returns what write(2) would, and drops nothing. */
ssize_t vs_queue_write(const VsQueue *queue, int fd);
void vs_queue_drop(VsQueue *queue, size_t count);
void vs_queue_clear(VsQueue *queue);
