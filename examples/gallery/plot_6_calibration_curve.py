"""
Minimax and monotone calibration curves
=======================================

A specification usually limits the largest error, not the mean one. A sensor's
curve must also never turn back, or a reading would have two meanings.
"""

import matplotlib.pyplot as plt
import numpy as np

from skde import DEChebyshevRegressor
from skde.plot import ChebyshevDisplay

_, (left, right) = plt.subplots(1, 2, figsize=(10, 4.5), layout="constrained")

# A thermistor: resistance in kilohms, and temperature in degrees Celsius.
resistance = np.linspace(2, 30, 200)[:, None]
temperature = 1 / (1 / 298.15 + np.log(resistance[:, 0] / 10) / 3950) - 273.15
for loss in ("squared_error", "max_error"):
    model = DEChebyshevRegressor(5, alpha=0, loss=loss, random_state=0)
    errors = model.fit(resistance, temperature).predict(resistance) - temperature
    left.plot(resistance, errors, label=f"{loss}: at most {abs(errors).max():.2f} °C")
left.set(xlabel="resistance (kΩ)", ylabel="error (°C)")
left.legend()
print(model.to_polynomial())

# A sensor that saturates, read with noise.
rng = np.random.default_rng(0)
dose = rng.uniform(0, 10, (80, 1))
signal = np.tanh(dose[:, 0] - 4) + rng.normal(0, 0.1, 80)
rising = DEChebyshevRegressor(monotonic_cst=[1], random_state=0).fit(dose, signal)
ChebyshevDisplay.from_estimator(rising, dose, signal, ax=right)
plt.show()
