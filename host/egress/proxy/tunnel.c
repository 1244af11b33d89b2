/* Carries bytes both ways once all has been judged: through the kernel where both sides are plain,
 * and through memory where they are not. Only a guarded WebSocket's bytes are looked at. */
#include "host/egress/proxy/connection.h"
#include "host/egress/proxy/vault.h"

static void pass_queued(Connection *connection, Stream *from, Stream *to)
{
    Exchange *exchange = &connection->exchange;
    Slice bytes = buffer_slice(&from->in);

    if (!connection->guarded || from == &connection->guest) {
        buffer_add(&to->out, bytes);
        bytes.size = 0;
    } else if (!websocket_filter(&exchange->websocket, vault_patterns(), &exchange->held, &bytes,
                                 &to->out)) {
        log_refusal(connection, VS_REASON_ENCODED_REPLY, (Slice){0});
        from->ended = from->read_failed = true;
        bytes.size = 0;
    }
    buffer_consume(&from->in, from->in.size - bytes.size);
}

static bool carry(Connection *connection, Stream *from, Stream *to, Pipe *pipe)
{
    bool changed = stream_flush(to);

    if (to->out.size || to->write_failed)
        return changed;
    if (pipe->size)
        return pipe_drain(pipe, to) || changed;
    if (from->in.size)
        pass_queued(connection, from, to);
    if (to->out.size) {
        stream_flush(to);
        return true;
    }
    if (from->ended)
        return stream_shut(to, !from->read_failed) || changed;
    if (connection->guest.tls || connection->guarded)
        return stream_fill(from, STREAM_STEP) || changed;
    changed |= pipe_fill(pipe, from, SIZE_MAX);
    return pipe_drain(pipe, to) || changed;
}

bool tunnel_downward(Connection *connection)
{
    return carry(connection, &connection->origin, &connection->guest, &connection->downward);
}

bool step_tunnel(Connection *connection)
{
    Stream *guest = &connection->guest, *origin = &connection->origin;
    bool changed = carry(connection, guest, origin, &connection->upward);

    changed |= tunnel_downward(connection);
    bool upward_over = origin->shut || origin->write_failed;
    /* A guest that has gone is not waited for, but what it sent is still delivered. */
    if (upward_over && (guest->write_failed || (guest->hung_up && !guest->shut)))
        return connection_enter(connection, PHASE_DONE, 0);
    if (guest->shut && origin->shut)
        return connection_enter(connection, PHASE_DONE, 0);
    if (guest->shut && (origin->write_failed || origin->read_failed)) {
        leave_destination(connection);
        return connection_enter(connection, PHASE_CLOSING, HEAD_DEADLINE_MS);
    }
    return changed;
}
