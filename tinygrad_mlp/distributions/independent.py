"""Several distributions, taken as one."""

from collections.abc import Sequence

from ..core.tensor import Tensor
from .distribution import Distribution


class Independent(Distribution):
    """The base, with its last batch dims counted into the event, so that log_prob sums them."""

    def __init__(
        self,
        base_distribution: Distribution,
        reinterpreted_batch_ndims: int,
        validate_args: bool | None = None,
    ) -> None:
        self.base_dist, self.reinterpreted_batch_ndims = (
            base_distribution,
            reinterpreted_batch_ndims,
        )
        batch, event = base_distribution.batch_shape, base_distribution.event_shape
        cut = len(batch) - reinterpreted_batch_ndims
        if not 0 <= cut <= len(batch):
            raise ValueError(
                f"Independent cannot take {reinterpreted_batch_ndims} dims from a batch_shape of "
                f"{tuple(batch)}."
            )
        super().__init__(batch[:cut], batch[cut:] + event, validate_args)
        self.has_rsample = base_distribution.has_rsample

    def _summed(self, x: Tensor) -> Tensor:
        count = self.reinterpreted_batch_ndims
        return x.sum(tuple(range(-count, 0))) if count else x

    @property
    def mean(self) -> Tensor:
        return self.base_dist.mean

    @property
    def mode(self) -> Tensor:
        return self.base_dist.mode

    @property
    def variance(self) -> Tensor:
        return self.base_dist.variance

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return self.base_dist.sample(sample_shape)

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return self.base_dist.rsample(sample_shape)

    def log_prob(self, value: Tensor) -> Tensor:
        return self._summed(self.base_dist.log_prob(value))

    def entropy(self) -> Tensor:
        return self._summed(self.base_dist.entropy())

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.base_dist}, {self.reinterpreted_batch_ndims})"
