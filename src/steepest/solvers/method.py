"""What the driver asks of an algorithm."""

from abc import ABC, abstractmethod

from steepest.objective.standardizer import Standardizer
from steepest.passes.duals import Dual
from steepest.passes.objective import Objective, Point
from steepest.types import Array


class Method(ABC):
    """An algorithm only starts and advances."""

    name: str
    objective: Objective
    point: Point
    rate: float = 0.0
    """The length of the last step over that of the gradient, for the history."""
    expected: float | None = None
    """The method's own guess at F − F*, if it has one."""
    dual: Dual | None = None
    """Its own dual point, if it has one. Otherwise Newton's step supplies it."""
    second_order: bool = False
    """It goes so far towards a separation by itself that no search for one is needed."""

    @abstractmethod
    def advance(self, epoch: int) -> str | None:
        """Take one epoch. Return a reason if no further one would help."""

    def confirm(self) -> None:
        """Replace a point that was inferred by one evaluated on the rows."""
        if self.point.scoring is None:
            self.point = self.objective.evaluate(self.point.theta)

    def return_to(self, theta: Array) -> None:
        """End on the weights of an earlier point."""
        self.point = self.objective.evaluate(theta)

    def weights(self) -> tuple[Array, Standardizer]:
        """The present weights, and the coordinates that they are in."""
        return self.point.theta, self.objective.coordinates.frame

    def stated_gradient(self) -> Array:
        """The shortest subgradient of F in the coordinates in which F is stated."""
        subgradient = self.objective.penalty.subgradient(self.point.theta, self.point.gradient)
        return self.objective.coordinates.stated_gradient(subgradient)
