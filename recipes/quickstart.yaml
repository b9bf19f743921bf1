# yaml-language-server: $schema=recipe.schema.json
# What `make demo` runs. Paths are relative to this file.
version: 1
jobs:
  - command: forecast
    input: [../sample_data/sales.csv, ../sample_data/traffic.csv]
    output: ["../out/{stem}.h5", "../out/{stem}.csv"]
    plot: "../out/{stem}.png"
    backtest: 3

  - command: reconstruct
    input: ../sample_data/phantom.h5
    reference: ../sample_data/phantom_reference.h5
    output: ../out/phantom.h5
    plot: ../out/phantom.png
