# voidseal --profile detonate --in sample
name: detonate
tier: 3
description: Runs the file given with --in, according to what it is.
prepare: python3 -B /in/voidseal-detonate.py --prepare
entrypoint: [python3, -B, /in/voidseal-detonate.py]
inputs:
  - source: ./detonate.py
    name: voidseal-detonate.py
  - source: ../vet/vetter
    name: voidseal-vet
env:
  PYTHONPATH: /in/voidseal-vet
timeout: 5m

# What droppers expect to find, besides the base image's curl, python3 and perl.
packages: [wget, busybox, netcat-openbsd, socat, bind9-dnsutils, iputils-ping, net-tools, openssh-client,
           cron, systemd-standalone-sysusers, psmisc, file, xxd, xz-utils, bzip2, zip, unzip]

parameters:
  wait:
    description: How long the sample's children may go on once it has exited
    type: duration
    default: 20s
  fail-on:
    description: Exit with 3 if the trace has one of these findings, or is incomplete
    type: findings
