# yaml-language-server: $schema=recipe.schema.json
# One picture, damaged in two ways and scored against the original. Paths are relative to this file.
version: 1
defaults:
  reference: ../sample_data/cat.png
  output: ["../out/{stem}.h5", "../out/{stem}.png"]
  plot: "../out/{stem}-plot.png"
jobs:
  - command: restore
    input: ../sample_data/cat_noisy.png
    uncertainty: true

  - command: restore
    input: ../sample_data/cat_shaken.png
    blur: ../sample_data/shake.png  # or: blind
