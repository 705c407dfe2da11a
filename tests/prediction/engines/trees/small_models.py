"""Tree models that are fast enough to refit for each example of a property test."""

from sklearn.ensemble import ExtraTreesRegressor, HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.tree import DecisionTreeRegressor

SMALL_TREE_MODELS = [
    DecisionTreeRegressor(random_state=0),
    RandomForestRegressor(3, random_state=0),
    ExtraTreesRegressor(2, random_state=0),
    HistGradientBoostingRegressor(max_iter=4, min_samples_leaf=2),
]
