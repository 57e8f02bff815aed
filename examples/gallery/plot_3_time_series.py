"""
Blend forecasts in time order
=============================

With ``TimeSeriesSplit``, the weights come only from forecasts of later rows by
models fitted on earlier ones. Shuffled folds flatter the forest, which cannot
follow a trend.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import KFold, TimeSeriesSplit

from skde import DEStackingRegressor

rng = np.random.default_rng(0)
day = np.arange(500)
drift = np.cumsum(rng.normal(0, 0.25, 500))
y = 0.08 * day + 2.0 * (day % 7 > 4) + drift + rng.normal(0, 0.5, 500)
X = np.column_stack([day, day % 7])
past, future = day < 400, day >= 400

members = [
    ("trend", LinearRegression()),
    ("forest", RandomForestRegressor(30, random_state=0)),
]
plt.plot(day, y, ".", color="0.7")
for cv in (KFold(shuffle=True, random_state=0), TimeSeriesSplit()):
    stack = DEStackingRegressor(members, cv=cv, random_state=0).fit(X[past], y[past])
    forecast = stack.predict(X[future])
    name, error = type(cv).__name__, root_mean_squared_error(y[future], forecast)
    print(f"{name}: weights {stack.weights_.round(2)}, future RMSE {error:.2f}")
    plt.plot(day[future], forecast, label=name)
plt.xlabel("day")
plt.legend()
plt.show()
