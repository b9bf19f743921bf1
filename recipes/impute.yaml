# yaml-language-server: $schema=recipe.schema.json
# Fill the blanks of a table. Paths are relative to this file.
version: 1
jobs:
  # The best guess for each blank, in the table as it was saved.
  - command: impute
    input: ../sample_data/clinic.csv
    output: [../out/clinic.h5, ../out/clinic.csv]
    plot: ../out/clinic.png

  # Five plausible tables, to carry the uncertainty into a later analysis.
  - command: impute
    input: ../sample_data/clinic.csv
    samples: 5
    holdout: 0
    output: [../out/clinic_draws.h5, ../out/clinic_draws.csv]
