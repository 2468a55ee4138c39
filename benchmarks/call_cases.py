"""A line of code for every public tensor function and method, for calls.py to time."""

import inspect

import numpy as np

# Arguments, and the names that take them. A name gives `torch.name(x, y)` if it is a function and
# `x.name(y)` if it is a method; `name_` takes the arguments of `name`, and edits w.
ARGUMENTS = {
    "x": """abs absolute acos acosh all any arccos arcsin arctan arctanh argmax argmin as_tensor
        asin asinh atan atanh atleast_1d atleast_2d bernoulli bool byte ceil clone contiguous
        corrcoef cos cosh count_nonzero cov cpu data_ptr deg2rad detach diag diagonal diff digamma
        dim double element_size empty_like erf erfc erfinv exp exp2 expm1 exponential flatten fliplr
        flipud float floor frac half histc histogram int is_contiguous is_floating_point is_tensor
        isfinite isinf isnan lgamma log log10 log1p log2 logit long max mean median min nan_to_num
        nanmean nansum ndimension neg negative nelement norm numel ones_like prod rad2deg rand_like
        randn_like ravel reciprocal relu round rsqrt short sigmoid sign sin sinh size sqrt square
        squeeze std std_mean stride sum t tan tanh tolist trace trapezoid trapz tril triu trunc var
        var_mean zero zeros_like""",
    "x, y": """add allclose arctan2 atan2 broadcast_tensors cdist copy dist div divide eq equal
        expand_as floor_divide fmod ge greater greater_equal gt hypot isclose le less less_equal
        logaddexp lt maximum minimum mul multiply ne not_equal pow remainder reshape_as sub subtract
        true_divide type_as view_as xlogy""",
    "x, 0.5": "add clamp_max clamp_min div fill fill_diagonal full_like gt mul quantile",
    "x, 2": "chunk kthvalue pow repeat_interleave roll tensor_split topk",
    "x, 0": "mean std sum unbind unsqueeze",
    "x, 1": """amax amin argmax argmin argsort cumprod cumsum log_softmax logsumexp max mean min
        mode multinomial prod size softmax sort sum var""",
    "x, 8": "randint_like random split",
    "x, 0, 1": "moveaxis movedim select swapaxes transpose",
    "x, 0, 1, 4": "narrow",
    "x, 0.2, 0.8": "clamp clip",
    "x, (1, 0)": "permute",
    "x, (1,)": "flip",
    "x, (-1, 8)": "reshape view",
    "x, (2, 2)": "repeat tile",
    "x, 1, (2, -1)": "unflatten",
    "x, shape": "new_empty new_ones new_zeros",
    "x, shape, 0.5": "new_full",
    "x, numbers": "new new_tensor",
    "x, torch.float64": "to type",
    "x, y, 0.5": "lerp",
    "x, y, y": "addcdiv addcmul",
    "x, square": "matmul mm",
    "x, y, square": "addmm",
    "x, v": "mv",
    "x, rows": "take",
    "x, mask": "masked_select",
    "x, mask, 0.5": "masked_fill",
    "x, 1, columns": "gather",
    "x, columns, 1": "take_along_dim",
    "x, 1, columns, y": "scatter scatter_add",
    "x, 0, rows": "index_select",
    "x, 0, rows, y": "index_add",
    "x, ordered": "bucketize",
    "x, 0, rows, 0.5": "index_fill",
    "x, square, 1": "tensordot",
    "x, 1, 4, 2": "unfold",
    "square": "det inverse logdet slogdet",
    "number, cube, cube.mT": "baddbmm",
    "shape, shape": "broadcast_shapes",
    "ordered, x": "searchsorted",
    "v": "diag_embed",
    "v, v": "cartesian_prod dot meshgrid outer",
    "v, shape": "broadcast_to expand",
    "cube, cube.mT": "bmm",
    "number": "item",
    "mask": "argwhere bitwise_not logical_not nonzero",
    "mask, mask": "bitwise_and bitwise_or bitwise_xor logical_and logical_or logical_xor",
    "rows": "bincount unique",
    "[x, y]": "cat column_stack concat concatenate hstack stack vstack",
    "many": "cat stack",
    "numbers": "as_tensor DoubleTensor FloatTensor tensor Tensor",
    "integers": "BoolTensor IntTensor LongTensor tensor",
    "0.5": "tensor",
    "array": "as_tensor from_numpy tensor",
    "shape": "empty ones rand randn zeros",
    "shape, 0.5": "full",
    "10, shape": "randint",
    "n": "arange eye randperm",
    "0, n": "range",
    "0, 1, n": "linspace logspace",
    "'ij,jk->ik', x, square": "einsum",
    "rows, labels": "isin",
    "n, n": "tril_indices triu_indices",
    "[1, 2, 3]": "ByteTensor",
}
LINALG = {
    "square": """cholesky det eigh eigvalsh inv matrix_rank norm pinv qr slogdet svd svdvals
        vector_norm""",
    "square, v": "lstsq solve",
    "square, square, upper=True": "solve_triangular",
}

# Operators, attributes, and calls that fit no pattern.
LINES = """
x + y; x - y; x * y; x / y; x // y; x % y; x**2; x**y; -x; abs(x); x @ square; x + v; x * 0.5
1 - x; 1 / x; 2**x; x == y; x != y; x < y; x <= y; x > 0.5; x >= y; rows + 1; rows * 0.5
mask & mask; mask | mask; mask ^ mask; ~mask; mask.float(); mask.sum(); x * mask
x[3]; x[3, 2]; x[2:9]; x[:, 2]; x[:, None]; x[rows]; x[rows, labels]; x[mask]; x[[1, 2]]; list(x)
w[3] = v; w[3, 2] = 0.5; w[mask] = 0; w[rows] = y; w[3, 2] += v[1]; w[rows, labels] += 1
w += y; w -= 0.1 * y; w *= 1.0; w /= 1.0; w.normal_(); w.uniform_(); w.bernoulli_(0.5)
x.T; x.mT; x.shape; x.ndim; x.dtype; x.device; x.data; x.grad; x.grad_fn; x.is_leaf; x.is_cuda
x.requires_grad; len(x); float(number); bool(number); x.detach().numpy(); x.to('cpu')
x.detach().requires_grad_(); x.detach().detach_(); x.where(mask, y); torch.where(mask, x, y)
x[:, :3].cross(y[:, :3], 1); torch.cross(x[:, :3], y[:, :3], 1); x.detach().resize_(shape)
mask.logical_and_(mask); mask.logical_or_(mask); mask.logical_not_(); x.detach().unsqueeze_(0)
torch.normal(0, 1, shape); torch.normal(x, y); (x.argmax(1) == labels).float().mean().item()
"""

# One library or the other has no derivative for these.
WITHOUT_BACKWARD = "//|histc|random_|exponential_|floor_divide|lstsq|pinv|qr|svd"

# Settings, files, classes and the graph's own methods: run.py times those that do any work.
NOT_TIMED = """
backward retain_grad register_hook cuda to_numpy save load compile compile_step vmap
Generator Size device dtype finfo iinfo MistakeWarning OutOfScope ShapeError LinAlgError
no_grad enable_grad inference_mode set_grad_enabled is_grad_enabled manual_seed seed initial_seed
get_rng_state set_rng_state get_default_dtype set_default_dtype get_num_threads set_num_threads
get_float32_matmul_precision set_float32_matmul_precision set_printoptions set_default_device
set_default_tensor_type use_deterministic_algorithms are_deterministic_algorithms_enabled
"""


def operands(torch, n, width, requires_grad):
    """The variables of the lines: x, y and w are n × width, with values from 0.1 to 0.9."""
    rng = np.random.default_rng(0)
    array = rng.uniform(0.1, 0.9, (n, width)).astype(np.float32)

    def leaf(values):
        return torch.tensor(np.float32(values), requires_grad=requires_grad)

    return {
        **{"torch": torch, "n": n, "shape": (n, width), "array": array},
        **{"numbers": array[:, 0].tolist(), "integers": list(range(n))},
        **{"x": leaf(array), "y": leaf(array[::-1].copy()), "w": torch.tensor(array)},
        **{"v": leaf(array[0]), "number": leaf(0.5), "cube": leaf(array.reshape(4, -1, width))},
        "square": leaf(np.eye(width) + array.T @ array / array.size),
        "many": [leaf(array[i % n]) for i in range(100)],
        "ordered": torch.tensor(np.sort(array[0])),
        "mask": torch.tensor(array > 0.5),
        "rows": torch.tensor(rng.permutation(n).astype(np.int64)),
        "labels": torch.tensor(rng.integers(width, size=n)),
        "columns": torch.tensor(array.argsort(1).astype(np.int64)),
    }


def public(thing):
    names = getattr(thing, "__all__", ()) if "linalg" in thing.__name__ else dir(thing)
    found = {name for name in names if name[0] != "_"}
    return found if inspect.isclass(thing) else {n for n in found if callable(getattr(thing, n))}


def cases(ours, theirs=None):
    """The lines for all that we have, without the few spellings that PyTorch lacks."""
    functions, methods, linalg = public(ours), public(ours.Tensor), public(ours.linalg)
    lines = [line for row in LINES.strip().splitlines() for line in row.split("; ")]
    for arguments, names in ARGUMENTS.items():
        first, _, rest = arguments.partition(", ")
        for name in names.split():
            if name in functions and hasattr(theirs or ours, name):
                lines.append(f"torch.{name}({arguments})")
            if name in methods and hasattr((theirs or ours).Tensor, name):
                lines.append(f"{first}.{name}({rest})")
            if f"{name}_" in methods and first == "x" and f".{name}_(" not in LINES:
                lines.append(f"w.{name}_({rest})")
    for arguments, names in LINALG.items():
        lines += [f"torch.linalg.{name}({arguments})" for name in names.split() if name in linalg]

    text = "\n".join(lines) + "\n"
    missing = [name for name in functions if f"torch.{name}(" not in text]
    missing += [name for name in linalg if f"linalg.{name}(" not in text]
    in_methods = text.replace("torch.linalg.", "").replace("torch.", "")
    missing += [n for n in methods if f".{n}(" not in in_methods and f".{n}\n" not in in_methods]
    if missing := sorted(set(missing) - set(NOT_TIMED.split())):
        raise LookupError(f"Give these names a case in {__file__}: {', '.join(missing)}.")
    return lines
