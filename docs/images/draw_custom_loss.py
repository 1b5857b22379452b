"""Draw the README's picture: python docs/images/draw_custom_loss.py"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import boostjit as bj


@bj.loss
def cautious(y, raw, k=10.0):
    error = raw - y
    return k * error**2 if error < 0 else error**2


X, y = bj.datasets.load_tips()
figure, axes = plt.subplot_mosaic(
    [["loss", "squared error"], ["loss", "cautious"]],
    figsize=(9, 2.9),
    width_ratios=(2, 3),
    gridspec_kw={"wspace": 0.08},
    layout="constrained",
)
shape, errors = axes["loss"], np.linspace(-10, 10, 201)
for name, loss, colour, thickness, label_place in (
    ("squared error", cautious.with_params(k=1.0), "#777777", 4, (-10.5, 112)),
    ("cautious", cautious, "#e07000", 2.5, (-10.5, 215)),
):
    shape.plot(errors, [loss(0, error) for error in errors], color=colour, linewidth=thickness)
    shape.text(*label_place, name.replace(" ", "\n"), color=colour, weight="bold")

    result = bj.cv({"objective": loss}, bj.Dataset(X, y), return_predictions=True)
    misses, ax = result["predictions"] - y, axes[name]
    *_, bars = ax.hist(misses, np.arange(-26, 28, 2), color=colour, rwidth=0.9)
    for bar in bars:
        bar.set_alpha(1.0 if bar.get_x() < 0 else 0.35)
    verdict = f"{name}:\n{(misses < 0).mean():.0%} are too low"
    ax.text(0, 0.55, verdict, color=colour, weight="bold", transform=ax.transAxes)

shape.set(title="The loss that you write", xlabel="prediction − label", ylim=(-8, 250))
axes["squared error"].set_title("What it does to predictions of restaurant bills")
axes["squared error"].tick_params(labelbottom=False)
axes["cautious"].set_xlabel("prediction − label, in dollars, on held-out rows")
for ax in axes.values():
    ax.axvline(0, color="black", linewidth=0.7)
    ax.spines[["top", "right", "left"]].set_visible(False)
    ax.set_yticks([])
figure.savefig(Path(__file__).with_name("custom_loss.png"), dpi=160, metadata={"Software": None})
