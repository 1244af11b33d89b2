#include "guest/init/sha1.h"

#include <endian.h>
#include <string.h>

#define BLOCK 64

static uint32_t rotate(uint32_t word, int bits)
{
    return word << bits | word >> (32 - bits);
}

static void add_block(uint32_t state[5], const uint8_t *block)
{
    uint32_t w[80], a = state[0], b = state[1], c = state[2], d = state[3], e = state[4];

    memcpy(w, block, BLOCK);
    for (int i = 0; i < 80; i++) {
        uint32_t mixed = i < 20   ? ((b & c) | (~b & d)) + 0x5a827999
                         : i < 40 ? (b ^ c ^ d) + 0x6ed9eba1
                         : i < 60 ? ((b & c) | (b & d) | (c & d)) + 0x8f1bbcdc
                                  : (b ^ c ^ d) + 0xca62c1d6;

        w[i] = i < 16 ? be32toh(w[i]) : rotate(w[i - 3] ^ w[i - 8] ^ w[i - 14] ^ w[i - 16], 1);
        mixed += rotate(a, 5) + e + w[i];
        e = d;
        d = c;
        c = rotate(b, 30);
        b = a;
        a = mixed;
    }
    state[0] += a;
    state[1] += b;
    state[2] += c;
    state[3] += d;
    state[4] += e;
}

void vs_sha1(const uint8_t *bytes, size_t size, uint8_t digest[VS_SHA1_SIZE])
{
    uint32_t state[] = {0x67452301, 0xefcdab89, 0x98badcfe, 0x10325476, 0xc3d2e1f0};
    uint64_t bits = htobe64(8 * (uint64_t)size);
    uint8_t tail[2 * BLOCK] = {0};

    for (; size >= BLOCK; bytes += BLOCK, size -= BLOCK)
        add_block(state, bytes);
    memcpy(tail, bytes, size);
    tail[size] = 0x80;

    size_t end = size < BLOCK - sizeof bits ? BLOCK : 2 * BLOCK;
    memcpy(tail + end - sizeof bits, &bits, sizeof bits);
    for (size_t at = 0; at < end; at += BLOCK)
        add_block(state, tail + at);
    for (int i = 0; i < 5; i++)
        state[i] = htobe32(state[i]);
    memcpy(digest, state, VS_SHA1_SIZE);
}
