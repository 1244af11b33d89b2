# A profile to copy from. Try it:
#
#   voidseal --profile example --in README.md
#
# Save your copy as ~/.config/voidseal/profiles/NAME.yaml to run it by name, or anywhere to run it
# by path. `voidseal check NAME` lists every mistake. tier-profiles/SCHEMA.md is the reference.

# Only name and tier are required.
name: example
tier: 1  # 0 trusted tools, 1 agents and services, 2 semi-trusted, 3 presumed hostile
description: Lists the guest's view and the checksums of its inputs in /out/result.txt.

# A string runs under sh. A list, such as [python3, /in/tool.py], is an argv with no shell between.
# Whatever the command leaves in /out comes back.
entrypoint: |
  set -e
  {
    echo "$GREETING"
    echo "kernel: $(uname -r)"
    echo "network interfaces: $(ls /sys/class/net)"
    find /in -type f -exec sha256sum {} +
  } > /out/result.txt
  cat /out/result.txt

# No variable of the host goes in.
env:
  GREETING: Hello from the sandbox.

# Each limit that is left out comes from the tier.
memory: 512MiB
cpus: 1
disk: 1GiB
timeout: 5m

# Files and folders, read-only at /in/NAME. --in adds more.
# inputs:
#   - source: ./tool.py  # relative to this file
#     name: tool.py      # optional
#     sha256: "..."      # optional; a mismatch refuses the run

# Debian packages, built into a cached image before the seal.
# packages: [python3-lz4]

# A writable copy of the current folder at /work, and a script to run there first.
# workspace: true
# setup: make deps

# A script that runs once, in a VM of its own, and again when it or these files change.
# build: {run: make deps, files: [Makefile]}

# Run as root in the guest, not as the user sandbox.
# root: true

# Hosts to reach through the proxy (tiers 0 and 1), and names of secrets to inject (tier 1).
# allow: [api.example.com, "*.example.org"]
# secrets: [EXAMPLE_TOKEN]
# packs: [github]
