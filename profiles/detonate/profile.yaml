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
