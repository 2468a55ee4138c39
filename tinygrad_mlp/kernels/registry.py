"""What a kernel is, and the list of the built-in ones.

The one text of a kernel serves training, higher derivatives, forward mode, vmap and the compiler,
each of which hands it another kind of array. So every built-in kernel keeps these laws:

- Positional arguments are operands: arrays and numbers. It never branches on their values.
- Keyword arguments are options, such as an axis. They never hold an array.
- It returns one rule for each operand, in order. Trailing operands without a gradient have none.
- A rule is linear in `g`. Its result may still be broadcast; the engine sums it back to size.
- A rule returns a new array, `g` or a view of `g`; never an array that the kernel keeps.
- It writes only into arrays that it just made, by `y += ...`.
- It draws no random numbers, and float32 stays float32.
- Its docstring gives the formula, a `where` line for each variable in it, then the gradients.
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np

Array: TypeAlias = np.ndarray[Any, Any]  # or a box, which spells its operations the same way
Shape: TypeAlias = tuple[int, ...]
Rule: TypeAlias = Callable[[Array], Array]
Result: TypeAlias = tuple[Array, Sequence[Rule]]
Kernel: TypeAlias = Callable[..., Result]

K = TypeVar("K", bound=Kernel)

KERNELS: dict[str, Kernel] = {}
BUILT_IN: set[Kernel] = set()  # tested against the laws, so the engine does not check them
SHAPE_ONLY: set[Kernel] = set()


def built_in(function: K) -> K:
    """Mark a kernel of this package as one that keeps the laws."""
    if function.__module__.partition(".")[0] == __name__.partition(".")[0]:
        BUILT_IN.add(function)
    return function


def kernel(function: K) -> K:
    """Register an operation."""
    KERNELS[function.__name__] = function
    return built_in(function)


def shape_only(function: K) -> K:
    """Mark a kernel whose rules need no values, so that they never go stale or need freeing."""
    SHAPE_ONLY.add(function)
    return function
