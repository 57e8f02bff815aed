"""
A tariff, from policies to a query
==================================

A simulated motor portfolio, in which policies ran for different parts of a year. The
bonus scale is fixed by contract, so it joins the exposure in the offset. The rest is
learnt under the underwriters' rules, and handed over as a table and as SQL.
"""

import sqlite3

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.linear_model import PoissonRegressor
from sklearn.metrics import mean_poisson_deviance
from sklearn.preprocessing import scale

from skde import DEChebyshevRegressor
from skde.export import to_sql
from skde.plot import ChebyshevDisplay

rng, n_policies = np.random.default_rng(0), 30_000
areas = {"city": 0.4, "town": 0.1, "suburb": 0.0, "country": -0.4}
X = pd.DataFrame(
    {
        "driver's age": rng.integers(18, 85, n_policies),
        "area": rng.choice(list(areas), n_policies),
        "car group": pd.Categorical.from_codes(
            rng.binomial(7, 0.4, n_policies), list("ABCDEFGH"), ordered=True
        ),
        "mileage": rng.lognormal(9.2, 0.5, n_policies),
    }
)
age, area, group, mileage = (X[name] for name in X)
young = np.exp((18 - age) / 6) * (1 + (area == "city")) + ((age - 55) / 45) ** 2
risk = young + area.map(areas) + 0.12 * group.cat.codes + np.log(mileage / 1e4) / 2
years, bonus = rng.uniform(0.1, 1, n_policies), rng.choice([0.6, 0.8, 1], n_policies)
offset = np.log(years * bonus)
claims = rng.poisson(expected := np.exp(offset + risk - 1.4))
X.loc[rng.random(n_policies) < 0.1, "mileage"] = np.nan

# %%
# A higher group or mileage must never cost less, and only age and area may interact.
seen, fresh = slice(20_000), slice(20_000, None)
model = DEChebyshevRegressor(
    loss="poisson",
    monotonic_cst={"car group": 1, "mileage": 1},
    interaction_cst=[["driver's age", "area"], ["car group"], ["mileage"]],
    random_state=0,
).fit(X[seen], claims[seen], offset=offset[seen])

columns = scale(pd.get_dummies(X.fillna({"mileage": 1e4}), dtype=float))
known = np.exp(offset)
glm = PoissonRegressor(alpha=1e-4).fit(
    columns[seen], (claims / known)[seen], known[seen]
)
predictions = model.predict(X[fresh], offset=offset[fresh])
for name, found in {
    "GLM": glm.predict(columns[fresh]) * known[fresh],
    "Chebyshev": predictions,
    "truth": expected[fresh],
}.items():
    print(f"Deviance of the {name}: {mean_poisson_deviance(claims[fresh], found):.4f}")

ChebyshevDisplay.from_estimator(model, X)
plt.show()

# %%
# The rating table. A policy's claims per year are the base times its factors.
model.effect_table({"driver's age": [18, 21, 25, 35, 50, 65, 80]})

# %%
# The same model rates the policies where they are stored.
database = sqlite3.connect(":memory:")
X[fresh].assign(known=offset[fresh]).to_sql("policies", database, index=False)
rated = pd.read_sql(to_sql(model, "policies", offset="known"), database)
database.close()
print(
    f"The query differs by at most {np.abs(rated.iloc[:, 0] - predictions).max():.0e}"
)
