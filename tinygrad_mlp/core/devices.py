"""There is one device, the CPU. Programs that look for a GPU are told that there is none."""

import operator
import os
import re
from types import SimpleNamespace
from typing import Any, NoReturn

_NAME = re.compile(r"(cpu|cuda|mps|xpu|xla|meta)(?::(\d+))?")


class device:
    """The name of a device. Any can be made and compared, but only the CPU can be used."""

    def __init__(self, type: "str | int | device" = "cpu", index: int | None = None) -> None:
        name = f"cuda:{type}" if isinstance(type, int) else str(type)
        if not (found := _NAME.fullmatch(name if index is None else f"{name}:{index}")):
            raise RuntimeError(f'{name!r} names no device. Write "cpu".')
        self.type, self.index = found[1], None if found[2] is None else int(found[2])

    def __repr__(self) -> str:
        index = "" if self.index is None else f", index={self.index}"
        return f"device(type={self.type!r}{index})"

    def __str__(self) -> str:
        return self.type if self.index is None else f"{self.type}:{self.index}"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, device) and str(self) == str(other)

    def __hash__(self) -> int:
        return hash(str(self))


def check_device(name: Any) -> None:
    """Refuse every device but the CPU."""
    if name is not None and str(name).partition(":")[0] != "cpu":
        _refuse(str(name))


def _refuse(name: str) -> NoReturn:
    raise RuntimeError(
        f"Device {name!r} is not available: tinygrad_mlp runs on the CPU only. "
        'Use "cpu", or choose with torch.cuda.is_available().'
    )


def _nothing(*arguments: Any, **options: Any) -> None:
    """With no GPU there is nothing to seed, empty or wait for."""


def _needs_gpu(*arguments: Any, **options: Any) -> NoReturn:
    _refuse("cuda")


cuda = SimpleNamespace(
    is_available=lambda: False,
    device_count=lambda: 0,
    manual_seed=_nothing,
    manual_seed_all=_nothing,
    empty_cache=_nothing,
    synchronize=_nothing,
    current_device=_needs_gpu,
    get_device_name=_needs_gpu,
    set_device=_needs_gpu,
)
accelerator = SimpleNamespace(
    is_available=lambda: False, device_count=lambda: 0, current_accelerator=_nothing
)
backends = SimpleNamespace(
    mps=SimpleNamespace(is_available=lambda: False, is_built=lambda: False),
    cuda=SimpleNamespace(is_built=lambda: False, matmul=SimpleNamespace(allow_tf32=False)),
    cudnn=SimpleNamespace(
        is_available=lambda: False,
        version=_nothing,
        enabled=True,
        deterministic=False,
        benchmark=False,
        allow_tf32=True,
    ),
)

_asked = SimpleNamespace(threads=None, deterministic=False, precision="highest")


def set_num_threads(num: int) -> None:
    """Limit the threads of NumPy's matrix products, in the whole process."""
    from threadpoolctl import threadpool_limits

    if operator.index(num) < 1:
        raise RuntimeError(f"set_num_threads needs a number above 0, but got {num}.")
    _asked.threads = int(num)
    threadpool_limits(_asked.threads, "blas")


def get_num_threads() -> int:
    """How many threads a matrix product may use."""
    from threadpoolctl import threadpool_info

    counts = [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]
    return int(min(counts, default=_asked.threads or os.cpu_count() or 1))


def use_deterministic_algorithms(mode: bool, *, warn_only: bool = False) -> None:
    """Only noted: every operation here is deterministic."""
    _asked.deterministic = bool(mode)


def are_deterministic_algorithms_enabled() -> bool:
    """What `use_deterministic_algorithms` was last told."""
    return bool(_asked.deterministic)


def set_float32_matmul_precision(precision: str) -> None:
    """Only noted: products always have float32's full precision."""
    if precision not in ("highest", "high", "medium"):
        raise ValueError(f"precision must be 'highest', 'high' or 'medium', not {precision!r}.")
    _asked.precision = precision


def get_float32_matmul_precision() -> str:
    """What `set_float32_matmul_precision` was last told."""
    return str(_asked.precision)


def compile(model: Any = None, **options: Any) -> Any:
    """Return the model or function as it is. To compile a training step, see `compile_step`."""
    return compile if model is None else model
