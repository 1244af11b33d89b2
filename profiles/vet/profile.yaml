# voidseal --profile vet --in package.tgz [--bundle DEPENDENCIES]
name: vet
tier: 2
description: Installs and exercises the npm or Python package given with --in.
prepare: python3 -B /in/voidseal-vet/vet.py --prepare
entrypoint: [python3, -B, /in/voidseal-vet/vet.py]
inputs:
  - source: ./vetter
    name: voidseal-vet
packs: [npm, pypi]  # their programs only: at this tier a pack grants no host
timeout: 30m

parameters:
  wait:
    description: How long the package's children may go on after the last step
    type: duration
    default: 20s
  fail-on:
    description: Exit with 3 if the trace has one of these, such as any or writes,unvetted, or is incomplete
    type: findings
