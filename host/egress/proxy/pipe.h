/* Moves bytes that nobody looks at from one plain socket to another, through the kernel. The
 * functions that return bool say whether anything changed. */
#pragma once

#include "host/egress/proxy/http_body.h"
#include "host/egress/proxy/stream.h"

typedef struct {
    int fds[2];
    size_t size; /* the descriptors are held only while this is not 0 */
} Pipe;

/* Reads into an empty pipe; or into `from->in`, where a pipe will not do. */
bool pipe_fill(Pipe *pipe, Stream *from, size_t most);
bool pipe_drain(Pipe *pipe, Stream *to);
void pipe_discard(Pipe *pipe);

/* Reads more of a body, once all before it has been written to `to`. The bulk of a long one of
 * known length goes through the pipe, and all else into `from->in`. */
bool pipe_fill_with_body(Pipe *pipe, Stream *from, Stream *to, BodyReader *reader);
