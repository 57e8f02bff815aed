"""
Minimise a business loss
========================

A bakery pays for each unsold loaf, and pays a flat penalty on any day that it
runs out. No solver knows that loss, but the search needs only its values.
"""

import matplotlib.pyplot as plt
import numpy as np

from skde import DEChebyshevRegressor


def daily_cost(demand, baked):
    return np.mean(np.maximum(baked - demand, 0) + 150 * (baked < demand))


rng = np.random.default_rng(0)
temperature = rng.uniform(0, 30, (2400, 1))
demand = rng.normal(
    200 - 0.2 * (temperature[:, 0] - 10) ** 2, 5 + temperature[:, 0] / 2
)
seen, fresh = slice(400), slice(400, None)

grid = np.linspace(0, 30, 100)[:, None]
plt.plot(temperature[seen], demand[seen], ".", color="0.7")
for name, loss in {"squared error": "squared_error", "daily cost": daily_cost}.items():
    model = DEChebyshevRegressor(loss=loss, random_state=0)
    model.fit(temperature[seen], demand[seen])
    cost = daily_cost(demand[fresh], model.predict(temperature[fresh]))
    plt.plot(
        grid, model.predict(grid), label=f"fitted on {name}: costs {cost:.0f} a day"
    )
plt.xlabel("temperature")
plt.ylabel("loaves")
plt.legend()
plt.show()
