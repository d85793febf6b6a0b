"""The two-loop recursion of L-BFGS (Nocedal, 1980), on some of the weights."""

from numpy import uint64

from steepest.kernels.jit import accumulate, helper, kernel
from steepest.types import Array

# A pair whose step and change of gradient are at right angles, to this cosine, shows no curvature.
_FLAT = 1e-12


@helper
def _place(free: Array | None, n: uint64) -> uint64:
    return n if free is None else uint64(free[n])


@kernel
def two_loop(
    steps: Array,
    changes: Array,
    order: Array,
    ridge: Array,
    free: Array | None,
    first_scale: float,
    notes: Array,
    direction: Array,
) -> None:
    """Multiply `direction`, which has an entry for each free weight, by the inverse Hessian.

    A pair is a step and the change of the loss's gradient, to which ridge·step is added here.
    `order` lists them from the newest on, and `notes` is scratch of 2 × pairs. `first_scale`
    stands for the inverse Hessian if no pair shows any curvature.
    """
    scale, count = 0.0, uint64(len(direction))
    for i, pair in enumerate(order):
        curvature = step_square = change_square = along = 0.0
        for n in range(count):
            j = _place(free, n)
            step = steps[pair, j]
            change = changes[pair, j] + ridge[j] * step
            curvature, along = (
                accumulate(curvature, step * change),
                accumulate(along, step * direction[n]),
            )
            step_square = accumulate(step_square, step * step)
            change_square = accumulate(change_square, change * change)
        inverse = 1 / curvature if curvature > _FLAT * (step_square * change_square) ** 0.5 else 0.0
        notes[0, i], notes[1, i] = inverse, along * inverse
        if inverse:
            scale = scale or curvature / change_square
            for n in range(count):
                j = _place(free, n)
                direction[n] -= along * inverse * (changes[pair, j] + ridge[j] * steps[pair, j])
    for n in range(count):
        direction[n] *= scale or first_scale
    for i in range(len(order) - 1, -1, -1):
        pair, along = order[i], 0.0
        for n in range(count):
            j = _place(free, n)
            along = accumulate(along, (changes[pair, j] + ridge[j] * steps[pair, j]) * direction[n])
        amount = notes[1, i] - along * notes[0, i]
        for n in range(count):
            direction[n] += amount * steps[pair, _place(free, n)]
