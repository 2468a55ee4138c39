"""How arrays are put into words and colours."""

import math

import numpy as np

from ..kernels.registry import Array, Shape

# Gradient norms share one scale in all pictures: from pale blue (vanished) to dark red (exploded).
SCALE = {-12: "#b9dff0", -10: "#8ccbe8", -8: "#58abe0", -6: "#4585d8", -4: "#6462cf"}
SCALE |= {-2: "#a64fb8", 0: "#f0762e", 2: "#b01218"}
NOT_FINITE = "#111111"


def number(x: float) -> str:
    """Three significant digits, with a true minus sign. Only 0 reads "0"."""
    if isinstance(x, int) or 999.5 <= abs(x) < 1e5:
        text = str(round(x))
    elif 0 < abs(x) < 9.995e-4 or 1e5 <= abs(x) < math.inf:
        digits, exponent = f"{x:.2e}".split("e")
        text = f"{float(digits):g}e{int(exponent)}"
    else:
        # Derivatives such as 1 - y² live on the gap between y and 1, so it keeps two digits.
        gap = abs(abs(x) - 1)
        precision = min(7, (abs(x) > 1) + 1 - math.floor(math.log10(gap))) if 0 < gap < 0.01 else 3
        text = f"{x + 0.0:.{precision}g}"
    return text.replace("-", "−")


def shape_text(shape: Shape) -> str:
    return f"({shape[0]},)" if len(shape) == 1 else " × ".join(map(str, shape)) or "scalar"


def as_matrix(array: Array) -> Array:
    """A vector is one row, and leading axes are stacked."""
    *leading, columns = np.shape(array) or (1,)
    return np.reshape(array, (math.prod(leading), columns))


def printed(array: Array, most: int) -> list[list[str]] | None:
    """The numbers row by row, if they are few enough to read."""
    matrix = as_matrix(array)
    if not 0 < matrix.size <= most or max(matrix.shape) > 10:
        return None
    return [[number(x) for x in row] for row in matrix.tolist()]


def norm(array: Array) -> float:
    """√(Σ x²), scaled first, since the square of a vanishing gradient would round to 0."""
    sizes = np.abs(np.asarray(array, np.float64))
    largest = float(sizes.max(initial=0))
    return largest * float(np.linalg.norm(sizes / largest)) if 0 < largest < math.inf else largest


def strength(size: float) -> float:
    """Where a norm lies on the scale, from 0 to 1."""
    if not math.isfinite(size):
        return 1.0
    return float(
        np.interp(math.log10(size) if size else -math.inf, (min(SCALE), max(SCALE)), (0, 1))
    )


def colour(size: float, opacity: float = 1.0) -> str:
    """The colour of a norm, as it looks on white."""
    stops = [SCALE[power] if math.isfinite(size) else NOT_FINITE for power in SCALE]
    channels = np.array([list(bytes.fromhex(stop[1:])) for stop in stops]).T
    mixed = [np.interp(strength(size), np.linspace(0, 1, len(stops)), c) for c in channels]
    return "#" + bytes(round(255 + opacity * (c - 255)) for c in mixed).hex()
