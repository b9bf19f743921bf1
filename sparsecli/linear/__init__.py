"""The sparse linear model y = Xu + noise, s = Bu: operators, penalties and ADMM."""
