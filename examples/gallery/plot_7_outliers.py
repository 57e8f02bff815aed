"""
Outliers that defeat Huber
==========================

Huber's loss limits each outlier's pull, but many on one side still add up. A
trimmed loss ignores them. It has many local minima, so it needs a search.
"""

import matplotlib.pyplot as plt
import numpy as np

from skde import DEChebyshevRegressor
from skde.losses import Trimmed

rng = np.random.default_rng(0)
x = rng.uniform(-1, 1, (300, 1))
y = np.sin(3 * x[:, 0]) + rng.normal(0, 0.05, 300)
y[:105] += rng.uniform(2, 4, 105)

grid = np.linspace(-1, 1, 200)[:, None]
plt.plot(x, y, ".", color="0.7")
for loss in ("squared_error", "huber", Trimmed(0.45)):
    model = DEChebyshevRegressor(7, loss=loss, random_state=0).fit(x, y)
    curve = model.predict(grid)
    error = np.sqrt(np.mean((curve - np.sin(3 * grid[:, 0])) ** 2))
    plt.plot(grid, curve, label=f"{loss}: RMSE {error:.2f}")
plt.title("sin 3x, with 35% of the rows shifted up")
plt.legend(loc="lower right")
plt.show()
