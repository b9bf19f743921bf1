"""The eight series of the published GSM-GP table: the rows to train on, and the MSE of the next 20.

The errors are from Cheng, Yin, Theodoridis, Chatzis and Chang, "Rethinking Bayesian Learning for Data
Analysis", IEEE Signal Processing Magazine 39(6), 2022. The split is that of the authors' later code.
"""

PUBLISHED = {
    "ecg": (680, 0.013),
    "co2": (481, 1.5),
    "electricity": (86, 4700),
    "employment": (158, 110),
    "hotel": (148, 890),
    "passenger": (98, 190),
    "clay": (450, 190),
    "unemployment": (380, 3600),
}
