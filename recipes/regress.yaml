# yaml-language-server: $schema=recipe.schema.json
# Sparse answers from tables. Paths are relative to this file.
version: 1
defaults:
  output: ["../out/{stem}.h5", "../out/{stem}.csv"]
  plot: "../out/{stem}.png"
jobs:
  # What sets the rent, and what should ten new flats cost?
  - command: regress
    input: ../sample_data/flats.csv
    target: rent
    predict: ../sample_data/new_flats.csv

  # An echo path of 256 taps, from 120 samples. The columns of x are the played signal at each delay.
  - command: regress
    input: ../sample_data/echo.h5
    no_intercept: true

  # Hourly counts, from their time stamps alone: the curves of the day and the week.
  - command: regress
    input: ../sample_data/traffic.csv
    target: vehicles

  # Which readings of a plant depend on each other directly?
  - command: graph
    input: ../sample_data/plant.csv
