"""Layers that standardise their input, then scale and shift it by learnt amounts."""

from collections.abc import Sequence
from typing import Any

from ..core import dims
from ..core.creation import ones, tensor, zeros
from ..core.inplace import overwrite
from ..core.tensor import Tensor
from . import functional as F
from .module import Module
from .parameter import Parameter


class _Affine(Module):
    def __init__(self, shape: Any, weight: bool, bias: bool, device: Any, dtype: Any) -> None:
        self.weight: Any = Parameter(ones(shape, device=device, dtype=dtype)) if weight else None
        self.bias: Any = Parameter(zeros(shape, dtype=dtype)) if weight and bias else None

    def reset_running_stats(self) -> None:
        """Forget the running mean and variance."""
        for name, buffer in self._buffers.items():
            buffer.fill_(name == "running_var")

    def reset_parameters(self) -> None:
        """Set the scale to 1 and the shift to 0, and forget the statistics."""
        self.reset_running_stats()
        for name, parameter in self._parameters.items():
            parameter.data.fill_(name == "weight")


class BatchNorm1d(_Affine):
    """Standardises each feature over the batch; in eval mode, by averages kept from training."""

    _acts_on_mode = True

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        device: Any = None,
        dtype: Any = None,
        *,
        bias: bool = True,
    ) -> None:
        super().__init__(num_features, affine, bias, device, dtype)
        self.num_features, self.eps, self.momentum = num_features, eps, momentum
        self.affine, self.track_running_stats = affine, track_running_stats
        for name, start in (
            ("running_mean", zeros(num_features, dtype=dtype)),
            ("running_var", ones(num_features, dtype=dtype)),
            ("num_batches_tracked", tensor(0)),
        ):
            self.register_buffer(name, start if track_running_stats else None)

    def forward(self, input: Tensor) -> Tensor:
        tracks = self.training and self.track_running_stats
        mean, var, momentum = self.running_mean, self.running_var, self.momentum
        if self.training and not tracks:
            mean = var = None
        if momentum is None:  # the plain average of all batches so far
            momentum = 1 / (int(self.num_batches_tracked) + 1) if tracks else 0
        by_batch = self.training or mean is None
        output = F.batch_norm(
            input, mean, var, self.weight, self.bias, by_batch, momentum, self.eps
        )
        if tracks:
            overwrite(self.num_batches_tracked, self.num_batches_tracked + 1)
        return output

    def extra_repr(self) -> str:
        return (
            f"{self.num_features}, eps={self.eps}, momentum={self.momentum}, affine={self.affine}, "
            f"bias={self.bias is not None}, track_running_stats={self.track_running_stats}"
        )


class LayerNorm(_Affine):
    """Standardises each sample over its last dimensions, in training and eval mode alike."""

    def __init__(
        self,
        normalized_shape: int | Sequence[int],
        eps: float = 1e-5,
        elementwise_affine: bool = True,
        bias: bool = True,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__(normalized_shape, elementwise_affine, bias, device, dtype)
        self.normalized_shape = dims.shape((normalized_shape,))
        self.eps, self.elementwise_affine = eps, elementwise_affine

    def forward(self, input: Tensor) -> Tensor:
        return F.layer_norm(input, self.normalized_shape, self.weight, self.bias, self.eps)

    def extra_repr(self) -> str:
        return (
            f"{self.normalized_shape}, eps={self.eps}, "
            f"elementwise_affine={self.elementwise_affine}, bias={self.bias is not None}"
        )


class RMSNorm(_Affine):
    """Like LayerNorm, but it neither subtracts the mean nor adds a bias."""

    def __init__(
        self,
        normalized_shape: int | Sequence[int],
        eps: float | None = None,
        elementwise_affine: bool = True,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__(normalized_shape, elementwise_affine, False, device, dtype)
        self.normalized_shape = dims.shape((normalized_shape,))
        self.eps, self.elementwise_affine = eps, elementwise_affine

    def forward(self, input: Tensor) -> Tensor:
        return F.rms_norm(input, self.normalized_shape, self.weight, self.eps)

    def extra_repr(self) -> str:
        affine = f"elementwise_affine={self.elementwise_affine}"
        return f"{self.normalized_shape}, eps={self.eps}, {affine}"
