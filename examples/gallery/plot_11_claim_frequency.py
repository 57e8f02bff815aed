"""
Claim frequency, with exposure
==============================

A simulated motor portfolio, in which policies ran for different parts of a year. The
target is claims per year, and the years are the weights. Under the Poisson loss each
effect multiplies the frequency, as in a tariff.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.linear_model import PoissonRegressor
from sklearn.metrics import mean_poisson_deviance
from sklearn.preprocessing import scale

from skde import DEChebyshevRegressor
from skde.plot import ChebyshevDisplay

rng, n_policies = np.random.default_rng(0), 20_000
areas = {"city": 0.4, "town": 0.1, "suburb": 0.0, "country": -0.4}
X = pd.DataFrame(
    {
        "driver's age": rng.integers(18, 85, n_policies),
        "area": rng.choice(list(areas), n_policies),
        "years without a claim": rng.integers(0, 11, n_policies),
        "mileage": rng.lognormal(9.2, 0.5, n_policies),
    }
)
age, area, record, mileage = (X[name] for name in X)
young = 1.4 * np.exp((18 - age) / 6) + ((age - 55) / 45) ** 2
frequency = (
    np.exp(-1.4 + young + area.map(areas) - 0.07 * record) * (mileage / 1e4) ** 0.5
)
years = rng.uniform(0.1, 1, n_policies)
y = rng.poisson(frequency * years) / years
X.loc[rng.random(n_policies) < 0.1, "mileage"] = np.nan

seen, fresh = slice(10_000), slice(10_000, None)
# The tariff must never rise with a longer clean record.
model = DEChebyshevRegressor(
    loss="poisson", monotonic_cst={"years without a claim": -1}, random_state=0
).fit(X[seen], y[seen], sample_weight=years[seen])
columns = scale(pd.get_dummies(X.fillna({"mileage": 1e4}), dtype=float))
glm = PoissonRegressor(alpha=1e-4).fit(columns[seen], y[seen], years[seen])

for name, prediction in {
    "GLM": glm.predict(columns[fresh]),
    "Chebyshev": model.predict(X[fresh]),
    "true frequency": frequency[fresh],
}.items():
    deviance = mean_poisson_deviance(y[fresh], prediction, sample_weight=years[fresh])
    print(f"{name}: {deviance:.4f}")

ChebyshevDisplay.from_estimator(model, X, features=list(X))
plt.show()
