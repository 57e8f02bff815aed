"""
Outliers that defeat Huber
==========================

Huber's loss limits each outlier's pull, but many on one side still add up. A
trimmed loss ignores them. Of its many local minima, fits to small random subsets
of the rows find the right one, and the search refines it.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.linear_model import HuberRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

from skde import DEChebyshevRegressor
from skde.losses import Trimmed

rng = np.random.default_rng(0)
x = rng.uniform(-1, 1, (300, 1))
y = np.sin(3 * x[:, 0]) + rng.normal(0, 0.05, 300)
y[:105] += rng.uniform(2, 4, 105)

grid = np.linspace(-1, 1, 200)[:, None]
plt.plot(x, y, ".", color="0.7")
models = {
    "least squares": DEChebyshevRegressor(7),
    "scikit-learn's HuberRegressor": make_pipeline(
        PolynomialFeatures(7), HuberRegressor(max_iter=1000)
    ),
    "loss='huber'": DEChebyshevRegressor(7, loss="huber"),
    "loss=Trimmed(0.45)": DEChebyshevRegressor(7, loss=Trimmed(0.45), random_state=0),
}
for name, model in models.items():
    curve = model.fit(x, y).predict(grid)
    error = np.sqrt(np.mean((curve - np.sin(3 * grid[:, 0])) ** 2))
    plt.plot(grid, curve, label=f"{name}: RMSE {error:.2f}")
plt.ylim(-2.5, 5)
plt.title("sin 3x, with 35% of the rows shifted up")
plt.legend(loc="lower right", fontsize="small")
plt.show()
