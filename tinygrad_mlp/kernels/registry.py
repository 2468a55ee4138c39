"""What a kernel is, and the list of all of them.

The text of a kernel is read three ways: on plain arrays for ordinary training, on `Lifted` arrays
for higher derivatives, and on traced arrays by the compiler. So every kernel keeps these laws:

- Positional arguments are operands: arrays and numbers. It never branches on their values.
- Keyword arguments are options, such as an axis. They never hold an array.
- It returns one rule for each operand, in order. Trailing operands without a gradient have none.
- A rule may return a gradient that is still broadcast; the engine sums it back to size.
- A rule returns a new array, `g` or a view of `g`; never an array that the kernel keeps.
- It writes only into arrays that it just made, by `y += ...` or `y = np.exp(y, out=y)`.
- It draws no random numbers, and float32 stays float32.
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, TypeVar

# An ndarray, a number, or a box that spells its operations as NumPy does.
Array: TypeAlias = Any
Shape: TypeAlias = tuple[int, ...]
Rule: TypeAlias = Callable[[Array], Array]
Result: TypeAlias = tuple[Array, Sequence[Rule]]
Kernel: TypeAlias = Callable[..., Result]

K = TypeVar("K", bound=Kernel)

KERNELS: dict[str, Kernel] = {}
SHAPE_ONLY: set[Kernel] = set()


def kernel(function: K) -> K:
    """Register an operation."""
    KERNELS[function.__name__] = function
    return function


def shape_only(function: K) -> K:
    """Mark a kernel whose rules need no values, so that they never go stale or need freeing."""
    SHAPE_ONLY.add(function)
    return function
