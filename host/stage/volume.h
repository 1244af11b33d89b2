/* Reads back an input volume that staging wrote, at a cost that does not grow with its size. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "host/base/error.h"

typedef struct VsVolumeReader VsVolumeReader;

VsVolumeReader *vs_volume_open(const char *path, GError **error);
/* `path` is only for messages. */
VsVolumeReader *vs_volume_map(int fd, const char *path, GError **error);
void vs_volume_close(VsVolumeReader *volume);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VsVolumeReader, vs_volume_close)

/* A file, folder or link. Its content is the two parts, which last as long as the reader. */
typedef struct {
    mode_t mode; /* 0 when there is no such thing */
    struct timespec mtime;
    struct {
        const char *bytes;
        size_t size;
    } parts[2];
} VsVolumeNode;

/* Follows no link. `path` is relative to `folder`, or to the top if that is NULL. */
VsVolumeNode vs_volume_find(const VsVolumeReader *volume, const VsVolumeNode *folder,
                            const char *path);
/* The names in a folder, sorted; none for anything else. */
GStrv vs_volume_list(const VsVolumeNode *folder);

/* Copies the contents of `folder` into the existing, empty `target`, and gives them its owner. */
bool vs_volume_unpack(const VsVolumeReader *volume, const VsVolumeNode *folder, const char *target,
                      GError **error);
