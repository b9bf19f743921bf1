# yaml-language-server: $schema=recipe.schema.json
# How much of a network does the sample need? Paths are relative to this file.
version: 1
jobs:
  - command: prune
    input: ../sample_data/pumps.csv
    target: state
    hidden: [64, 32]
    sweep: {keep: [0.02, 0.05, 0.2]}
    output: ["../out/pumps-{keep}.h5", "../out/pumps-{keep}.onnx"]
    plot: "../out/pumps-{keep}.png"
