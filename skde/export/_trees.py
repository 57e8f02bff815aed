"""Sums of decision trees, in the precision of their leaves."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from skde.export._graph import ML, Tensor


class Tree(NamedTuple):
    """Arrays by node, the root first. A row goes left if ``x <= threshold``."""

    is_leaf: NDArray[Any]
    feature: NDArray[Any]
    threshold: NDArray[Any]
    missing_goes_left: NDArray[Any]
    left: NDArray[Any]
    right: NDArray[Any]
    value: NDArray[Any]


def sum_of_trees(trees: list[Tree], X: Tensor, n_outputs: int) -> Tensor:
    """Add up leaves that hold every output, or trees that serve the outputs in turn.

    ``TreeEnsembleRegressor`` compares doubles but returns singles, so it only finds
    each tree's leaf, whose value is then looked up. Its successor returns doubles, but
    needs an opset in which skl2onnx's trees no longer exist.
    """
    nodes = Tree(*map(np.concatenate, zip(*trees, strict=True)))
    is_leaf, sizes = nodes.is_leaf.astype(bool), [len(tree.left) for tree in trees]
    owners = np.repeat(np.arange(len(trees)), sizes)
    places = np.concatenate([np.arange(size) for size in sizes])

    def of_splits(values: NDArray[Any]) -> list[int]:
        return np.where(is_leaf, 0, values).astype(np.int64).tolist()

    leaves = X.apply(
        "TreeEnsembleRegressor",
        domain=ML,
        n_targets=len(trees),
        nodes_treeids=owners.tolist(),
        nodes_nodeids=places.tolist(),
        nodes_modes=[b"LEAF" if leaf else b"BRANCH_LEQ" for leaf in is_leaf.tolist()],
        nodes_featureids=of_splits(nodes.feature),
        nodes_values_as_tensor=nodes.threshold.astype(np.float64),
        nodes_missing_value_tracks_true=of_splits(nodes.missing_goes_left),
        nodes_truenodeids=of_splits(nodes.left),
        nodes_falsenodeids=of_splits(nodes.right),
        target_treeids=owners[is_leaf].tolist(),
        target_nodeids=places[is_leaf].tolist(),
        target_ids=owners[is_leaf].tolist(),
        target_weights_as_tensor=np.arange(is_leaf.sum(), dtype=np.float64),
    )
    table = nodes.value[is_leaf].reshape(is_leaf.sum(), -1)
    values = X.graph.constant(table).apply("Gather", leaves.cast(np.int64))
    values = values.shaped(len(trees) * table.shape[1] // n_outputs, n_outputs)
    if table.dtype == np.float32:
        # In single precision the order of the additions shows, so keep to the trees'.
        sums = values.apply("CumSum", X.graph.constant(1))
        return sums.apply("Gather", X.graph.constant(-1), axis=1).doubles()
    return values.apply("ReduceSum", X.graph.constant(np.array([1])), keepdims=0)
