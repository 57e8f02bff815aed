"""A pytest plugin that puts our stacks where scikit-learn's tests look for theirs."""

import sklearn.ensemble

import skde


# Subclasses, because feature names and messages contain the class name.
class StackingRegressor(skde.DEStackingRegressor):
    pass


class StackingClassifier(skde.DEStackingClassifier):
    pass


sklearn.ensemble.StackingRegressor = StackingRegressor
sklearn.ensemble.StackingClassifier = StackingClassifier
