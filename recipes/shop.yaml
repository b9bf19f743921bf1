# yaml-language-server: $schema=recipe.schema.json
# A shop's next four weeks. The upper bound of a total at level 90 is the reorder level for 95% service.
version: 1
jobs:
  - command: forecast
    input: ../sample_data/shop.csv
    regressor: promotion
    future: ../sample_data/shop_plan.csv
    events: ../sample_data/shop_events.csv
    available: in_stock
    level: [50, 90]
    backtest: 2
    output: [../out/shop.h5, ../out/shop.csv]
    plot: ../out/shop.png
