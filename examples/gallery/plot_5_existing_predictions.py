"""
Blend predictions that you already hold
=======================================

A blend is the top layer alone. Give it a column of out-of-fold predictions per
model, from any library, and the metric that you are judged on.
"""

import matplotlib.pyplot as plt
import pandas as pd
from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skde import DEBlendClassifier
from skde.plot import BlendDisplay

X, y = load_breast_cancer(return_X_y=True)
models = {
    "logistic": make_pipeline(StandardScaler(), LogisticRegression()),
    "naive Bayes": GaussianNB(),
    "trees": ExtraTreesClassifier(50, random_state=0),
}
held_out = pd.DataFrame(
    {
        name: cross_val_predict(model, X, y, method="predict_proba")[:, 1]
        for name, model in models.items()
    }
)

blend = DEBlendClassifier("brier", random_state=0).fit(held_out, y)
print(f"Brier score on the rows that chose the weights: {blend.loss_:.4f}")
honest = -cross_val_score(blend, held_out, y, scoring="neg_brier_score").mean()
print(f"On rows that did not: {honest:.4f}")

# %%
BlendDisplay.from_estimator(blend)
plt.show()
