"""Rules about the source itself."""

import ast
import re
from pathlib import Path

import pytest

import skde
from skde import _weights, losses

SOURCE = Path(skde.__file__).parent
LAYERS = ["_utils", "_data", "_summary", "_decisions", "_held_out", "optimize"]
LAYERS += ["losses", "_weights", "_noise", "_intervals", "_progress", "_base"]


def sources(folder=""):
    for path in (SOURCE / folder).rglob("*.py"):
        yield path.relative_to(SOURCE).as_posix(), path.read_text(encoding="utf-8")


def imports(text):
    pattern = r"^\s*(?:from|import) (?:skde\.(\w+)|(matplotlib|onnx|skl2onnx))"
    return {"".join(names) for names in re.findall(pattern, text, re.M)}


def test_imports_run_one_way():
    allowed = {name: {name, *LAYERS[:i]} for i, name in enumerate(LAYERS)}
    allowed["losses"].remove("optimize")
    allowed |= {name: {name, *LAYERS} for name in ("chebyshev", "stacking")}
    allowed["portfolio"] = {*LAYERS, "chebyshev", "stacking", "portfolio"}
    # Migrations work on stored values, and so must not depend on today's code.
    allowed["_migrations"] = {"_migrations"}
    allowed["__init__"] = set(allowed)
    allowed["plot"] = {*LAYERS, "chebyshev", "stacking", "plot", "matplotlib"}
    allowed["export"] = {*LAYERS, "chebyshev", "stacking", "export", "onnx", "skl2onnx"}
    for name, text in sources():
        assert imports(text) <= allowed[name.split("/")[0].removesuffix(".py")], name


def test_imports_run_one_way_within_the_network():
    order = ["model", "selection", "inference"]
    for i, folder in enumerate(order):
        for name, text in sources(f"chebyshev/{folder}"):
            assert set(re.findall(r"from skde.chebyshev.(\w+)", text)) <= {
                *order[: i + 1]
            }, name


def private_uses(text):
    """Return the private attributes that code reads of anything but itself."""
    found = set()
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.Attribute) and ast.unparse(node.value) != "self":
            found.add(node.attr)
        if isinstance(node, ast.Call) and ast.unparse(node.func) in (
            "getattr",
            "hasattr",
        ):
            found.add(ast.unparse(node.args[1]).strip("'"))
    return {name for name in found if re.match("_[a-z]", name)}


@pytest.mark.parametrize("folder", ["plot", "export"])
def test_displays_and_exports_touch_no_private_state(folder):
    assert private_uses("self._a._b, getattr(m, '_c'), m.d_") == {"_b", "_c"}
    # scikit-learn's histogram boosting has no public way to its trees.
    allowed = {"export/_sklearn.py": {"_predictors", "_baseline_prediction"}}
    for name, text in sources(folder):
        assert private_uses(text) == allowed.get(name, set()), name


def asks_a_losss_kind(text):
    """Tell whether code tests for a class of loss, or compares with a known loss."""
    kinds = {
        name
        for name, value in vars(losses).items()
        if isinstance(value, type) and issubclass(value, losses.Loss)
    }
    known = {
        n for n, value in vars(_weights).items() if isinstance(value, _weights.Method)
    }
    for node in ast.walk(ast.parse(text)):
        asked = []
        if isinstance(node, ast.Call) and ast.unparse(node.func) in (
            "isinstance",
            "issubclass",
        ):
            asked = [node.args[1]]
        elif isinstance(node, ast.MatchClass):
            asked = [node.cls]
        elif isinstance(node, ast.Compare):
            asked = [node.left, *node.comparators]
        for part in asked:
            # A call that only uses a loss, such as its evaluate, asks nothing.
            is_call = isinstance(part, ast.Call) and isinstance(
                part.func, ast.Attribute
            )
            if not is_call and (kinds | known) & set(
                re.findall(r"\w+", ast.unparse(part))
            ):
                return True
    return False


@pytest.mark.parametrize(
    "code",
    [
        "isinstance(loss, losses.Huber | losses.Brier)",
        "isinstance(loss, (Huber, Brier))",
        "method.loss is LOG_LOSS.loss",
        "method != MEDIAN",
        "type(loss) in (Quantile, Huber)",
        "match loss:\n case Huber(): pass",
    ],
)
def test_each_way_to_ask_is_noticed(code):
    assert asks_a_losss_kind(code)


def test_only_the_choice_of_method_asks_what_kind_a_loss_is():
    assert {name for name, text in sources() if asks_a_losss_kind(text)} == {
        "losses/_names.py",
        "_weights/methods/__init__.py",
        "_weights/methods/_recognition.py",
    }
