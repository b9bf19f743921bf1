# Written for release 0.1, whose results are in results/. Neither ever changes.
version: 1
defaults:
  seed: 1
  output: "results/{stem}.h5"
jobs:
  - {command: forecast, input: sales.csv, horizon: 3, level: [80, 95], backtest: 1}
  - {command: design, input: scan.h5, acceleration: 2, output: results/lines.h5}
  - {command: reconstruct, input: scan.h5, mask: results/lines.h5, reference: scan.h5, uncertainty: true}
  - {command: restore, input: cat.png, prior: student-t, uncertainty: true}
  - {command: regress, input: flats.csv, target: rent, predict: flats.csv}
  - {command: graph, input: plant.csv, method: glasso}
  - command: complete
    input: sensors.csv
    output: "results/{stem}-{model}.h5"
    sweep: {model: [cp, tucker, tt]}
  - {command: prune, input: flats.csv, target: rent, hidden: [6, 4], keep: 0.5, epochs: 5, output: results/network.h5}
