# yaml-language-server: $schema=recipe.schema.json
# Three uses of a low rank. Paths are relative to this file.
version: 1
jobs:
  # Fill the outages of twelve meters, after a check on a tenth of the readings.
  - command: complete
    input: ../sample_data/sensors.csv
    holdout: 0.1
    output: [../out/sensors.h5, ../out/sensors.csv]
    plot: ../out/sensors.png

  # Find the groups in a table of who wrote to whom. A pair without a row exchanged nothing.
  - command: complete
    input: ../sample_data/mail.csv
    absent: zero
    output: ../out/mail.h5
    plot: ../out/mail.png

  # Mend a picture whose lost pixels are transparent.
  - command: complete
    input: ../sample_data/cat_damaged.png
    output: [../out/cat_mended.h5, ../out/cat_mended.png]
