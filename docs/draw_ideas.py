"""Redraws the figure of ideas.md: python docs/draw_ideas.py"""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from scipy import stats

figure = Figure(figsize=(11, 3.3), layout="constrained")
priors, evidence, shrinkage = figure.subplots(1, 3)
values = np.linspace(-4, 4, 801)

for name, density in (
    ("Gaussian", stats.norm),
    ("Laplace", stats.laplace(0, 0.7)),
    ("Student's t", stats.t(1, 0, 0.2)),
):
    priors.semilogy(values, density.pdf(values), label=name)
priors.set(
    title="Scale mixtures: a peak, and heavy tails", xlabel="component s", ylabel="density", ylim=(1e-3, 3)
)

variances = np.linspace(0, 8, 401)
for measured, colour in (0.7, "C3"), (2, "C4"):
    curve = stats.norm.pdf(measured, 0, np.sqrt(variances + 1))
    evidence.plot(variances, curve, colour, marker="o", markevery=[curve.argmax()], label=f"y = {measured}")
evidence.set(title="A small y is likeliest at γ = 0", xlabel="prior variance γ", ylabel="evidence p(y | γ)")

best = np.maximum(values**2 - 1, 0)
shrinkage.plot(values, values / 2, label="Gaussian")
shrinkage.plot(values, np.sign(values) * np.maximum(np.abs(values) - 1, 0), label="Lasso")
shrinkage.plot(values, values * best / (best + 1), label="γ from the evidence")
shrinkage.plot(values, values, ":", color="grey")
shrinkage.set(title="Small ones go, large ones stay", xlabel="measurement y", ylabel="estimate of s")

for panel in figure.axes:
    panel.legend(frameon=False, fontsize="small")
    panel.spines[["top", "right"]].set_visible(False)
figure.savefig(Path(__file__).parent / "images/ideas.png", dpi=100)
