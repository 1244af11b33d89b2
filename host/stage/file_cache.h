/* A large workspace's small files, kept in one file from run to run: opening each costs more than
 * all the rest of staging. Like git's index, it trusts a file whose inode, size and times are the
 * same. Whatever goes wrong with it only makes a run slower. */
#pragma once

#include <stdint.h>
#include <sys/stat.h>

#include "host/base/error.h"
#include "host/base/sha256.h"

#define VS_CACHED_FILE_MAX 8192

typedef struct VsFileCache VsFileCache;

/* About how much disk the workspace took when it was cached; 0 if it never was. */
uint64_t vs_file_cache_space(const char *source);

VsFileCache *vs_file_cache_open(const char *source);
void vs_file_cache_free(VsFileCache *cache);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VsFileCache, vs_file_cache_free)

/* The content of the file at `path` in the workspace, which is in the open `folder`, with its
 * status and hash; or NULL. */
const void *vs_file_cache_find(VsFileCache *cache, int folder, const char *path,
                               struct stat *status, char sha256[VS_SHA256_HEX_SIZE]);
/* `status` was taken before the content was read. */
void vs_file_cache_add(VsFileCache *cache, const char *path, const struct stat *status,
                       const void *content, const char *sha256);
/* After a whole walk. */
void vs_file_cache_save(VsFileCache *cache, uint64_t space);
