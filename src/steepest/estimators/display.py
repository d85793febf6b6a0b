"""How an estimator shows in a notebook."""

from collections.abc import Callable
from typing import Any


class Displayed:
    """Once fitted, the verdict and the coefficients take the place of scikit-learn's diagram."""

    __sklearn_is_fitted__: Callable[[], bool]
    _several: Any

    @property
    def _repr_html_(self) -> Callable[[], str]:
        # This raises AttributeError if the user has asked scikit-learn for plain text.
        diagram = super()._repr_html_  # type: ignore[misc]
        return self._overview if self.__sklearn_is_fitted__() and not self._several else diagram

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        html = {"text/html": self._repr_html_()} if hasattr(self, "_repr_html_") else {}
        return {"text/plain": repr(self), **html}

    def _overview(self) -> str:
        from steepest.tables.overview import model_html

        return model_html(self)
