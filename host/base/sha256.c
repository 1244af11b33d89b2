/* The direct SHA256 calls skip OpenSSL 3's provider start-up, which every run would pay for. */
#define OPENSSL_SUPPRESS_DEPRECATED
#include "host/base/sha256.h"

#include <fcntl.h>
#include <string.h>

#include "guest/wire/io.h"

void vs_sha256_begin(VsSha256 *hash)
{
    SHA256_Init(&hash->context);
}

void vs_sha256_add(VsSha256 *hash, const void *data, size_t size)
{
    SHA256_Update(&hash->context, data, size);
}

void vs_sha256_end(VsSha256 *hash, char hex[VS_SHA256_HEX_SIZE])
{
    static const char digits[] = "0123456789abcdef";
    unsigned char digest[SHA256_DIGEST_LENGTH];

    SHA256_Final(digest, &hash->context);
    for (size_t i = 0; i < sizeof digest; i++) {
        hex[2 * i] = digits[digest[i] >> 4];
        hex[2 * i + 1] = digits[digest[i] & 15];
    }
    hex[VS_SHA256_HEX_SIZE - 1] = '\0';
}

bool vs_sha256_file(const char *path, char hex[VS_SHA256_HEX_SIZE], GError **error)
{
    vs_autofd int fd = open(path, O_RDONLY | O_CLOEXEC);
    char block[1 << 16];
    VsSha256 hash;
    ssize_t count = -1;

    vs_sha256_begin(&hash);
    while (fd >= 0 && (count = vs_read_full(fd, block, sizeof block)) > 0)
        vs_sha256_add(&hash, block, count);
    if (count < 0)
        return vs_fail_errno(error, "cannot read %s", path);
    vs_sha256_end(&hash, hex);
    return true;
}

char *vs_long_cache_key(const char *text)
{
    char hex[VS_SHA256_HEX_SIZE];
    VsSha256 hash;

    vs_sha256_begin(&hash);
    vs_sha256_add(&hash, text, strlen(text));
    vs_sha256_end(&hash, hex);
    return g_strndup(hex, 32);
}

char *vs_cache_key(const char *text)
{
    g_autofree char *key = vs_long_cache_key(text);

    return g_strndup(key, 16);
}
