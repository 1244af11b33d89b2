/* How much a link lets its peer send on busy connections. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <sys/socket.h>

#include <cmocka.h>

#include "guest/wire/io.h"
#include "guest/wire/link.h"

#define KIB 1024
#define PART_SIZE (16 * KIB)

typedef struct {
    VsLink *link;
    int channel;
} Peer;

static void send_frame(const Peer *peer, VsFrameType type, uint32_t id, uint32_t size)
{
    static uint32_t frame[2 + PART_SIZE / sizeof(uint32_t)];

    frame[0] = type | size << 8;
    frame[1] = id;
    assert_true(vs_write_all(peer->channel, frame, VS_FRAME_HEADER_SIZE + size));
    assert_true(vs_link_turn(peer->link, NULL, 0, 0));
}

/* Opens a connection, and passes 3 MiB to a quick reader. Returns the credit that is left. */
static uint32_t keep_busy(const Peer *peer, uint32_t id)
{
    static char room[PART_SIZE];
    uint32_t credit = VS_CONNECTION_WINDOW, frame[3];
    int ends[2];

    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends), 0);
    assert_true(vs_link_open_connection(peer->link, id, ends[0]));
    for (int sent = 0; sent < 3072 * KIB; sent += PART_SIZE) {
        send_frame(peer, VS_FRAME_DATA, id, PART_SIZE);
        assert_int_equal(read(ends[1], room, sizeof room), PART_SIZE);
        credit -= PART_SIZE;
        while (read(peer->channel, frame, sizeof frame) == sizeof frame)
            credit += frame[2];
    }
    return credit;
}

static void test_wide_windows_share_8_mib(void **state)
{
    uint32_t id = VS_STREAM_FIRST_CONNECTION, wide = 0, total = 0, header[2];
    int ends[2];

    (void)state;
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends), 0);
    Peer peer = {vs_link_new(ends[0], NULL, NULL), ends[1]};

    assert_in_range(total = keep_busy(&peer, id++), 768 * KIB, 1024 * KIB);
    for (uint32_t credit; id < 30 && (credit = keep_busy(&peer, id++)) > VS_CONNECTION_WINDOW;
         wide++)
        total += credit;
    assert_in_range(wide, 8, 15);
    assert_in_range(total, 6144 * KIB, 8192 * KIB);

    send_frame(&peer, VS_FRAME_DECLINE, VS_STREAM_FIRST_CONNECTION, 0);
    send_frame(&peer, VS_FRAME_END, VS_STREAM_FIRST_CONNECTION, 0);
    assert_int_equal(read(peer.channel, header, sizeof header), sizeof header);
    assert_true(keep_busy(&peer, id) > VS_CONNECTION_WINDOW);
    vs_link_free(peer.link);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_wide_windows_share_8_mib)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
