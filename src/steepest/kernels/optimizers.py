"""The update rules, made callable from kernels."""

from steepest.kernels.jit import helper
from steepest.objective import optimizers

is_plain = helper(optimizers.is_plain)
is_adaptive = helper(optimizers.is_adaptive)
amplification = helper(optimizers.amplification)
corrections = helper(optimizers.corrections)
scaling = helper(optimizers.scaling)
update = helper(optimizers.update)
