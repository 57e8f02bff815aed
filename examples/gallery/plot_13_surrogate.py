"""
A surrogate, its sensitivities, and a design
============================================

A model of 120 runs stands in for the deflection of a cantilever. It tells which inputs
matter, and is fast enough to search for the lightest beam that is stiff enough.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy.optimize import NonlinearConstraint
from scipy.stats import qmc

from skde import DEChebyshevRegressor
from skde.optimize import Box, minimize
from skde.plot import SensitivityDisplay

# In millimetres, gigapascals and newtons.
ranges = pd.DataFrame(
    {
        "width": [30, 60],
        "height": [60, 120],
        "modulus": [190, 215],
        "side load": [500, 1000],
        "top load": [2000, 3000],
    }
)


def deflection(X):
    width, height, modulus, side, top = np.asarray(X).T
    bending = np.hypot(top / height**2, side / width**2)
    return 4 * 1500**3 * bending / (1000 * modulus * width * height)


def as_frame(rows):
    return pd.DataFrame(rows, columns=ranges.columns)


low, high = ranges.to_numpy(float)
sampler = qmc.LatinHypercube(5, rng=0)
X, X_test = (as_frame(qmc.scale(sampler.random(n), low, high)) for n in (120, 300))
model = DEChebyshevRegressor(domain=(low, high), random_state=0).fit(X, deflection(X))

_, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
mean, std = model.predict(X_test, return_std=True)
left.errorbar(mean, mean - deflection(X_test), 2 * std, fmt=".", elinewidth=0.5)
left.set(xlabel="predicted deflection (mm)", ylabel="error, ± 2 standard errors (mm)")
SensitivityDisplay.from_estimator(model, ax=right)


# %%
# The least cross-section that bends by 8 mm at most, under the worst loads.
def at_worst(size):
    return as_frame([[*size, 190, 1000, 3000]])


stiff = NonlinearConstraint(lambda size: model.predict(at_worst(size)), 0, 8)
best = minimize(
    lambda sizes: sizes.prod(axis=1),
    Box(low[:2], high[:2]),
    constraints=[stiff],
    max_evals=1500,
    random_state=0,
).x
print(f"{best[0]:.1f} x {best[1]:.1f} mm")
print(f"A real run there gives {deflection(at_worst(best))[0]:.2f} mm")
plt.show()
