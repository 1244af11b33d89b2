/* The names of images, as Docker and skopeo write them. */
#pragma once

#include "host/base/error.h"

typedef enum {
    VS_OCI_REGISTRY,
    VS_OCI_LAYOUT,
    VS_OCI_ARCHIVE,
    VS_OCI_DOCKER_ARCHIVE,
} VsOciTransport;

typedef struct {
    VsOciTransport transport;
    char *text;       /* in full, such as docker.io/library/debian:latest or oci:/srv/app:v1 */
    char *registry;   /* HOST or HOST:PORT */
    char *repository; /* with its registry */
    char *digest;     /* or NULL */
    char *path;       /* absolute; in place of those three */
    char *member;     /* which of the images at that path; or NULL */
} VsOciReference;

/* A relative path counts from `folder`, or from the current one if that is NULL. */
VsOciReference *vs_oci_reference_parse(const char *text, const char *folder, GError **error);
void vs_oci_reference_free(VsOciReference *reference);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VsOciReference, vs_oci_reference_free)

/* skopeo's name for it. */
const char *vs_oci_transport_name(VsOciTransport transport);

#define VS_OCI_SHA256 "sha256:"
/* The hex digits of a SHA-256 digest, or NULL if it is none. */
const char *vs_oci_digest_hex(const char *digest);
