"""
Minimise a business loss
========================

A bakery pays for each unsold loaf, and pays a flat penalty on any day that it
runs out. No solver knows that loss, and its slope says nothing of the penalty, but
the search needs only its values. A search that stands still keeps the best of its
starting points, and cannot learn that hot days need a wider margin.
"""

import matplotlib.pyplot as plt
import numpy as np

from skde import DEChebyshevRegressor
from skde.optimize import Optimizer


def daily_cost(demand, baked):
    return np.mean(np.maximum(baked - demand, 0) + 300 * (baked < demand))


class StandStill(Optimizer):
    def ask(self, search):
        return search.population


rng = np.random.default_rng(0)
temperature = rng.uniform(0, 30, (11_000, 1))
demand = rng.normal(
    200 - 0.2 * (temperature[:, 0] - 10) ** 2, 1 + temperature[:, 0] ** 2 / 30
)
seen, fresh = slice(1000), slice(1000, None)

models = {
    "squared error": DEChebyshevRegressor(),
    "the cost, standing still": DEChebyshevRegressor(
        loss=daily_cost, optimizer=StandStill()
    ),
    "the cost, by the search": DEChebyshevRegressor(loss=daily_cost),
}
grid = np.linspace(0, 30, 100)[:, None]
plt.figure(figsize=(7, 4), layout="constrained")
plt.plot(temperature[seen], demand[seen], ".", color="0.75", markersize=4)
for name, model in models.items():
    model.set_params(random_state=0).fit(temperature[seen], demand[seen])
    cost = daily_cost(demand[fresh], model.predict(temperature[fresh]))
    plt.plot(grid, model.predict(grid), label=f"fitted to {name}: {cost:.0f}")
plt.xlabel("temperature")
plt.ylabel("loaves")
plt.legend(title="Mean cost of a fresh day", alignment="left")
plt.show()
