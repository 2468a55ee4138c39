"""What the generated loops call: pointers, BLAS, and functions that LLVM can vectorise.

The C library's exp, log and tanh take one element at a time. The float32 versions here are plain
arithmetic, so a loop does 8 or 16 at once. They agree with NumPy's to a few rounding errors.
"""

# mypy: disable-error-code="no-untyped-def, no-untyped-call, untyped-decorator"

import math

from llvmlite import binding, ir
from numba import float32, int32, njit, types
from numba.core import cgutils
from numba.extending import get_cython_function_address, intrinsic

from ...kernels.primitives import NORMAL_CDF_FIT

for _name in ("sgemm", "dgemm"):
    _address = get_cython_function_address("scipy.linalg.cython_blas", _name)
    binding.add_symbol(f"tinygrad_mlp_{_name}", _address)

_inline = njit(
    forceinline=True,
    fastmath={"contract"},  # a * b + c as one instruction, and no other liberty
    error_model="numpy",
    no_cpython_wrapper=True,
    no_cfunc_wrapper=True,
)


@intrinsic
def pointer(typing, array, dtype):
    """The array's memory as elements of a dtype. Indexing it has no checks to slow a loop."""
    result = types.CPointer(
        types.uint8 if dtype.instance_type == types.boolean else dtype.instance_type
    )

    def build(context, builder, signature, arguments):
        data = context.make_array(array)(context, builder, arguments[0]).data
        return builder.bitcast(data, context.get_value_type(result))

    return result(array, dtype), build


@intrinsic
def select(typing, condition, a, b):
    """a if condition else b, without a branch."""
    return a(types.boolean, a, a), lambda context, builder, _, values: builder.select(*values)


@intrinsic
def add(typing, a, b):
    """a + b, where a long sum may be taken in any order."""
    return a(a, a), lambda context, builder, _, values: builder.fadd(*values, flags=["reassoc"])


def _extreme(comparison):
    def define(typing, a, b):
        def build(context, builder, signature, values):
            x, y = values
            if isinstance(a, types.Float):  # NaN wins, as in NumPy
                is_nan = builder.fcmp_unordered("uno", x, x)
                return builder.select(
                    builder.or_(builder.fcmp_ordered(comparison, x, y), is_nan), x, y
                )
            compare = builder.icmp_signed if getattr(a, "signed", False) else builder.icmp_unsigned
            return builder.select(compare(comparison, x, y), x, y)

        return a(a, a), build

    return intrinsic(define)


maximum, minimum = _extreme(">"), _extreme("<")


@intrinsic
def gemm(
    typing, m, n, k, a, a_at, a_step, a_flip, b, b_at, b_step, b_flip, c, c_at, c_step, c_flip
):
    """c = a b by BLAS. Each matrix is a pointer, an offset, a column step and a transpose flag."""

    def build(context, builder, signature, values):
        byte, number = ir.IntType(8), context.get_value_type(a.dtype)
        matrices = [values[i : i + 4] for i in (3, 7, 11)]
        flips = [builder.select(x[3], byte(ord("T")), byte(ord("N"))) for x in matrices[:2]]
        a_step, b_step, c_step = [cgutils.alloca_once_value(builder, x[2]) for x in matrices]
        a_data, b_data, c_data = [builder.gep(x[0], [x[1]]) for x in matrices]
        *sizes, one, zero = [
            cgutils.alloca_once_value(builder, x)
            for x in (*flips, *values[:3], number(1), number(0))
        ]
        arguments = [*sizes, one, a_data, a_step, b_data, b_step, zero, c_data, c_step]
        kind = ir.FunctionType(ir.VoidType(), [x.type for x in arguments])
        name = "tinygrad_mlp_sgemm" if a.dtype == float32 else "tinygrad_mlp_dgemm"
        builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)
        return context.get_dummy_value()

    matrix = (a, types.intp, int32, types.boolean)
    return types.none(int32, int32, int32, *matrix, *matrix, *matrix), build


@intrinsic
def _two_to(typing, n):
    """2ⁿ for a whole float32 n from -126 to 127, made by writing n into the exponent's bits."""

    def build(context, builder, signature, values):
        word = ir.IntType(32)
        whole = builder.add(builder.fptosi(values[0], word), word(127))
        return builder.bitcast(builder.shl(whole, word(23)), ir.FloatType())

    return float32(float32), build


@intrinsic
def _exponent(typing, x):
    """floor(log₂ x) for a normal, positive float32, read from the exponent's bits."""

    def build(context, builder, signature, values):
        word = ir.IntType(32)
        biased = builder.lshr(builder.bitcast(values[0], word), word(23))
        return builder.sitofp(builder.sub(biased, word(127)), ir.FloatType())

    return float32(float32), build


@_inline
def _round(x):
    return (x + float32(12582912)) - float32(12582912)  # 1.5 · 2²³ leaves no room for a fraction


@_inline
def _small_expm1(r):
    """eʳ - 1 by its Taylor series, for |r| up to ln 2 / 2."""
    tail = float32(1 / 120) + r * (float32(1 / 720) + r * float32(1 / 5040))
    return r + r * r * (float32(1 / 2) + r * (float32(1 / 6) + r * (float32(1 / 24) + r * tail)))


@_inline
def exp_float32(x):
    """eˣ = 2ⁿ eʳ, with n = round(x / ln 2). Taking 2ⁿ in halves reaches both 0 and inf."""
    bounded = select(x > float32(-104), select(x < float32(89), x, float32(89)), float32(-104))
    n = _round(bounded * float32(1 / math.log(2)))
    r = bounded - n * float32(0.693359375) - n * float32(math.log(2) - 0.693359375)
    half = _round(n * float32(0.5))
    return select(x == x, (float32(1) + _small_expm1(r)) * _two_to(half) * _two_to(n - half), x)


@_inline
def expm1_float32(x):
    return select(abs(x) < float32(0.34), _small_expm1(x), exp_float32(x) - float32(1))


@_inline
def log_float32(x):
    """ln x = n ln 2 + ln m, with m near 1, where ln m = 2 (s + s³/3 + …) for s = (m-1) / (m+1)."""
    usual = (x > float32(0)) & (x < float32(math.inf))
    shift = select(x < float32(1), float32(32), float32(-32))  # away from both ends of the range
    scaled = select(usual, x, float32(1)) * _two_to(shift)
    n = _exponent(scaled * float32(math.sqrt(2)))
    m = scaled * _two_to(-n)
    s = (m - float32(1)) / (m + float32(1))
    t = s * s
    tail = float32(2 / 3) + t * (float32(2 / 5) + t * (float32(2 / 7) + t * float32(2 / 9)))
    y = (n - shift) * float32(math.log(2)) + s * (float32(2) + t * tail)
    edge = select(x == float32(0), float32(-math.inf), select(x > float32(0), x, float32(math.nan)))
    return select(usual, y, edge)


@_inline
def log1p_float32(x):
    """ln(1 + x), with what rounding 1 + x lost put back."""
    u = float32(1) + x
    lost = (x - (u - float32(1))) / u
    return log_float32(u) + select(lost == lost, lost, float32(0))


@_inline
def tanh_float32(x):
    e = expm1_float32(float32(2) * minimum(x, float32(20)))
    return e / (e + float32(2))


@_inline
def normal_cdf_float32(x):
    y = float32(NORMAL_CDF_FIT[0])
    for coefficient in NORMAL_CDF_FIT[1:]:
        y = y * (x * x) + float32(coefficient)
    return float32(1) / (float32(1) + exp_float32(float32(-2) * x * y))  # = (1 + tanh(x y)) / 2


@_inline
def normal_cdf_float64(x):
    return 0.5 * math.erfc(x * -math.sqrt(0.5))


exp_float64, expm1_float64, tanh_float64 = math.exp, math.expm1, math.tanh
log_float64, log1p_float64 = math.log, math.log1p
