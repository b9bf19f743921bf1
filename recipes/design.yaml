# yaml-language-server: $schema=recipe.schema.json
# Design a mask on one full scan, and try it on another. Paths are relative to this file.
version: 1
jobs:
  - command: design
    input: ../sample_data/full_train.h5
    acceleration: 4
    output: [../out/lines.h5, ../out/lines.csv]
    plot: ../out/lines.png

  - command: reconstruct
    input: ../sample_data/full_test.h5
    mask: ../out/lines.h5  # this job waits for the first
    reference: ../sample_data/full_test.h5
    uncertainty: true
    output: ../out/designed.h5
    plot: ../out/designed.png
