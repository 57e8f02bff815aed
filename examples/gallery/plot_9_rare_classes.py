"""
Decide for the metric, with many classes
========================================

A machine has five kinds of fault, most of them rare, and each costs differently to
miss. scikit-learn can tune a threshold for two classes only. Here the search finds an
offset for each of six. One that stands still keeps the best of its first guesses.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression

from skde import DEBlendClassifier, DEStackingClassifier
from skde.losses import Cost
from skde.optimize import Optimizer


class StandStill(Optimizer):
    def ask(self, search):
        return search.population


shares = [0.7, 0.12, 0.08, 0.05, 0.03, 0.02]
X, y = make_classification(
    12_000, 10, n_informative=6, n_classes=6, weights=shares, random_state=0
)
seen, fresh = slice(2000), slice(2000, None)
# A wrong label costs 1 if the machine was sound, and up to 60 if it had a fault.
costs = np.array([[1], [3], [30], [2], [60], [15]]) * (1 - np.eye(6))

stack = DEStackingClassifier(cv=3, random_state=0).fit(X[seen], y[seen])
top_layers = {
    "scikit-learn's top layer": LogisticRegression(),
    "the cost, standing still": DEBlendClassifier(Cost(costs), optimizer=StandStill()),
    "the cost, by the search": DEBlendClassifier(Cost(costs)),
}
columns, mean_costs = stack.transform(X[fresh]), {}
for name, top in top_layers.items():
    top.set_params(random_state=0).fit(stack.oof_predictions_, y[seen])
    mean_costs[name] = costs[y[fresh], top.predict(columns)].mean()

_, ax = plt.subplots(figsize=(7, 2.2), layout="constrained")
ax.bar_label(ax.barh(list(mean_costs), mean_costs.values()), fmt="%.2f", padding=3)
ax.set(xlabel="mean cost of a fresh row")
ax.margins(x=0.1)
ax.invert_yaxis()
plt.show()
