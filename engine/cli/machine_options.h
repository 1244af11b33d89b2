/* The options that decide what machine a VsRequest gets, which runs and standby pools share. */
#pragma once

#include "backends/registry/registry.h"
#include "engine/cli/cli.h"
#include "engine/spec/spec.h"

#define VS_FOREIGN_OPTIONS(o)                                                                      \
    VS_TEXT_OPTION("image", &(o).image, "REF", "On this OCI image, such as python:3.13"),          \
        VS_TEXT_OPTION("dockerfile", &(o).dockerfile, "FILE", "On what this builds, in a VM"),     \
        VS_TEXT_OPTION("context", &(o).context, "DIR",                                             \
                       "What it copies from; by default its folder"),                              \
        VS_TEXT_OPTION("target", &(o).target, "STAGE", "The stage to build; by default its last"), \
        VS_LIST_OPTION("build-arg", &(o).build_args, "NAME=VALUE", "Set one of its ARGs"),         \
        VS_FLAG_OPTION("devcontainer", &(o).devcontainer, "In the workspace's dev container"),     \
        VS_TEXT_OPTION("devcontainer-file", &(o).devcontainer_file, "FILE",                        \
                       "In the one that this file describes")

#define VS_MACHINE_OPTIONS(o)                                                                      \
    VS_TEXT_OPTION("tier", &(o).tier, "N", "0 to 3; without it or a profile, 1"),                  \
        VS_TEXT_OPTION("profile", &(o).profile, "NAME|FILE", "The workload's profile"),            \
        VS_TEXT_OPTION("memory", &(o).memory, "SIZE", "Such as 2GiB"),                             \
        VS_TEXT_OPTION("cpus", &(o).cpus, "N", "Virtual CPUs"),                                    \
        VS_TEXT_OPTION("disk", &(o).disk, "SIZE", "The most that the guest may write"),            \
        VS_TEXT_OPTION("release", &(o).release, "NAME", VS_RELEASE_NAMES), VS_FOREIGN_OPTIONS(o),  \
        VS_LIST_OPTION("package", &(o).packages, "DEB", "Add a Debian package to the image"),      \
        VS_FLAG_OPTION("sudo", &(o).sudo, "Add sudo, which asks for no password"),                 \
        VS_LIST_OPTION("pack", &(o).packs, "NAME|FILE", "Add an agent, provider or registry"),     \
        VS_LIST_OPTION("no-pack", &(o).no_packs, "NAME",                                           \
                       "Leave out a pack that would be brought"),                                  \
        VS_TEXT_OPTION("backend", &(o).hypervisor.backend, "NAME", VS_BACKEND_NAMES),              \
        VS_TEXT_OPTION("connect", &(o).hypervisor.connect, "URI",                                  \
                       "A libvirt daemon, such as qemu:///system"),                                \
        VS_TEXT_OPTION("accel", &(o).hypervisor.accel, "NAME", "auto, kvm or tcg")
