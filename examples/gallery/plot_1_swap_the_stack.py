"""
Swap the stack
==============

Change the class name and keep the rest. The top layer becomes a set of weights
that can be read, and members of weight zero no longer cost time in ``predict``.
"""

import matplotlib.pyplot as plt
from sklearn.datasets import make_friedman1
from sklearn.ensemble import ExtraTreesRegressor, StackingRegressor
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsRegressor
from sklearn.svm import SVR

from skde import DEStackingRegressor
from skde.plot import BlendDisplay

X, X_test, y, y_test = train_test_split(
    *make_friedman1(600, noise=1, random_state=0), random_state=0
)
members = [
    ("ridge", RidgeCV()),
    ("neighbours", KNeighborsRegressor()),
    ("trees", ExtraTreesRegressor(50, random_state=0)),
    ("support vectors", SVR(C=10)),
]
before = StackingRegressor(members).fit(X, y)
after = DEStackingRegressor(members, random_state=0).fit(X, y)
# Here all members underfit, so weights that may sum to more than one do better.
auto = DEStackingRegressor(members, constraint="auto", random_state=0).fit(X, y)
for name, model in {"scikit-learn": before, "convex": after, "auto": auto}.items():
    print(f"{name}: test R² {model.score(X_test, y_test):.3f}")

# %%
print(after.summary())
BlendDisplay.from_estimator(after)
plt.show()
