/* SHA-1, which is a Java key store's checksum. Init links no library that has it. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define VS_SHA1_SIZE 20

void vs_sha1(const uint8_t *bytes, size_t size, uint8_t digest[VS_SHA1_SIZE]);
