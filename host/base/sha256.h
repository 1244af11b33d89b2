/* Streaming SHA-256, as lowercase hex. */
#pragma once

#include <openssl/sha.h>
#include <stddef.h>

#include "host/base/error.h"

#define VS_SHA256_HEX_SIZE 65

typedef struct {
    SHA256_CTX context;
} VsSha256;

void vs_sha256_begin(VsSha256 *hash);
void vs_sha256_add(VsSha256 *hash, const void *data, size_t size);
void vs_sha256_end(VsSha256 *hash, char hex[VS_SHA256_HEX_SIZE]);

bool vs_sha256_file(const char *path, char hex[VS_SHA256_HEX_SIZE], GError **error);

/* A short name for a cache entry: the first 16 digits of the text's hash. */
char *vs_cache_key(const char *text);
/* The first 32, where a stranger chooses the text and could search for another entry's name. */
char *vs_long_cache_key(const char *text);
