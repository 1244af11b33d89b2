/* A guest is one instance of a backend together with its volumes, which live in one folder. */
#pragma once

#include "engine/launch/config.h"
#include "engine/seal/gate.h"

typedef struct {
    bool is_restored; /* or else the guest boots */
    VsFileId pages;   /* the template that it maps, or zero */
} VsMemorySource;

typedef struct {
    const VsLaunchConfig *config;
    VsMachine machine;
    VsInstance *instance; /* NULL until it is created, and once it is destroyed */
    char *input, *scratch, *outbox;
    char *kept, *variables; /* the config's kept volume, and the firmware's settings; or NULL */
    /* The files that we made, as opposed to whatever has their names later. */
    VsPlannedFile volumes[VS_MAX_VOLUMES], boot_files[3];
    size_t volume_count, boot_file_count;
    VsMemorySource memory;
    VsFileId mapper;
} VsGuest;

/* Only names things. */
VsGuest *vs_guest_new(const VsLaunchConfig *config, const char *folder);
/* Destroy its instance first. */
void vs_guest_free(VsGuest *guest);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VsGuest, vs_guest_free)

/* Makes them empty. A VM's scratch volume still needs a filesystem. */
bool vs_guest_make_volumes(VsGuest *guest, GError **error);
/* Instead, for a VM whose input and scratch volumes are there already. */
bool vs_guest_complete_volumes(VsGuest *guest, GError **error);

/* These fix the plan that the gate will hold the sandbox to. */
bool vs_guest_create(VsGuest *guest, GError **error);
/* `memory` is from the plan of the guest that hands over. */
bool vs_guest_adopt(VsGuest *guest, const VsHandle *handle, VsMemorySource memory, GError **error);

/* Has the backend report on the paused sandbox, and the gate judge it. If there is no report, the
 * verdict is a refusal. */
VsVerdict *vs_guest_judge(VsGuest *guest, int tier);
