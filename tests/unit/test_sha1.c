/* Init's SHA-1 against GLib's, at every length of the last blocks. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <glib.h>

#include "guest/init/sha1.h"

static void it_agrees_with_glib(G_GNUC_UNUSED void **state)
{
    uint8_t bytes[200], ours[VS_SHA1_SIZE], theirs[VS_SHA1_SIZE];

    for (size_t size = 0; size < sizeof bytes; size++) {
        g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA1);

        bytes[size] = size * 151 + 7;
        g_checksum_update(checksum, bytes, size);
        g_checksum_get_digest(checksum, theirs, &(gsize){sizeof theirs});
        vs_sha1(bytes, size, ours);
        assert_memory_equal(ours, theirs, sizeof ours);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(it_agrees_with_glib)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
