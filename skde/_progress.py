"""Progress reports: ``verbose`` lines and scikit-learn's callbacks."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

from sklearn import get_config

try:
    from sklearn.callback import CallbackSupportMixin, with_callbacks
except ImportError:  # Callbacks are new in scikit-learn 1.9.

    class CallbackSupportMixin:  # type: ignore[no-redef]
        def _init_callback_context(self, **_: Any) -> None:
            return None

    def with_callbacks(method: Any) -> Any:
        return method


__all__ = ["CallbackSupportMixin", "Task", "with_callbacks"]

_BEGIN, _END = "on_fit_task_begin", "on_fit_task_end"
#: From scikit-learn 1.10, callbacks request metadata and refuse any other.
_CALLBACKS_MAKE_REQUESTS = hasattr(CallbackSupportMixin, "get_metadata_routing")


def _metadata_by_hook(estimator: Any, sample_weight: Any) -> dict[str, Any]:
    metadata = {} if sample_weight is None else {"sample_weight": sample_weight}
    if _CALLBACKS_MAKE_REQUESTS and get_config()["enable_metadata_routing"]:
        router = CallbackSupportMixin.get_metadata_routing(estimator)
        return router.route_params(caller="fit", params=metadata)["callback"]
    return dict.fromkeys((_BEGIN, _END), metadata or None)


class Task:
    """One node in the tree of a fit's work. ``data`` holds each hook's arguments."""

    def __init__(self, estimator: Any, context: Any, data: dict[str, Any]) -> None:
        self._estimator, self._context, self._data = estimator, context, data
        if context is not None:
            context.call_on_fit_task_begin(estimator=estimator, **data[_BEGIN])

    @classmethod
    def root(
        cls, estimator: Any, n_subtasks: int, X: Any, y: Any, sample_weight: Any
    ) -> "Task":
        context = estimator._init_callback_context(max_subtasks=n_subtasks)
        # Without callbacks, building the tree would only slow each generation.
        if not getattr(estimator, "_skl_callbacks", None):
            return cls(estimator, None, {})
        metadata = _metadata_by_hook(estimator, sample_weight)
        data = {hook: {"X": X, "y": y, "metadata": metadata[hook]} for hook in metadata}
        return cls(estimator, context, data)

    @property
    def is_watched(self) -> bool:
        return bool(self._estimator.verbose) or self._context is not None

    def say(self, message: str) -> None:
        if self._estimator.verbose:
            print(f"[{type(self._estimator).__name__}] {message}", flush=True)

    def begin(self, name: str, n_subtasks: int | None = 0) -> "Task":
        context = self._context
        if context is not None:
            context = context.subcontext(task_name=name, max_subtasks=n_subtasks)
        return Task(self._estimator, context, self._data)

    def aside(self) -> "Task":
        """Return a task for unforeseen work, which callbacks have not counted on."""
        return Task(self._estimator, None, {})

    def end(self, fitted: Callable[[], dict[str, Any]] | None = None) -> bool:
        """Finish the task, and tell whether a callback asks to stop.

        ``fitted`` gives the attributes with which a copy of the estimator predicts.
        """
        return self._context is not None and self._context.call_on_fit_task_end(
            estimator=self._estimator,
            reconstruction_attributes=fitted,
            **self._data[_END],
        )

    @contextmanager
    def delegate(self, name: str, estimator: Any) -> Iterator[None]:
        """Run a subtask that is another estimator's fit, which reports for itself."""
        context, shared = self._context, nullcontext()
        if context is not None:
            context = context.subcontext(task_name=name)
            if hasattr(estimator, "set_callbacks"):
                shared = context.propagate_callback_context(estimator)
        with shared:
            task = Task(self._estimator, context, self._data)
            yield
            task.end()
