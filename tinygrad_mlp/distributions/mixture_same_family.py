"""Mixtures, as in a mixture density network."""

from collections.abc import Sequence

from ..core.tensor import Tensor
from .categorical import Categorical
from .distribution import Distribution, common_shape


class MixtureSameFamily(Distribution):
    """A Categorical picks a component, from the last batch dim of the components, to draw from."""

    def __init__(
        self,
        mixture_distribution: Categorical,
        component_distribution: Distribution,
        validate_args: bool | None = None,
    ) -> None:
        mixture, components = mixture_distribution, component_distribution
        if not isinstance(mixture, Categorical) or not isinstance(components, Distribution):
            raise ValueError("MixtureSameFamily takes a Categorical, then a Distribution.")
        if components.batch_shape[-1:] != (mixture._classes,):
            raise ValueError(
                f"The mixture has {mixture._classes} classes, so the components' batch_shape must "
                f"end in that, but it is {components._batch_shape}. For components that are "
                "vectors, wrap them as Independent(components, 1)."
            )
        common_shape(mixture.batch_shape, components.batch_shape[:-1])
        self.mixture_distribution, self.component_distribution = mixture, components
        super().__init__(components.batch_shape[:-1], components.event_shape, validate_args)
        self._dim = -1 - len(self._event_shape)  # of the components, in a draw from them all

    def _average(self, x: Tensor) -> Tensor:
        probs = self.mixture_distribution.probs
        return (probs[(..., *[None] * len(self._event_shape))] * x).sum(self._dim)

    @property
    def mean(self) -> Tensor:
        return self._average(self.component_distribution.mean)

    @property
    def variance(self) -> Tensor:
        components = self.component_distribution
        return self._average(
            components.variance + (components.mean - self.mean.unsqueeze(self._dim)) ** 2
        )

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        mixture = self.mixture_distribution
        batch = common_shape(mixture.batch_shape, self._batch_shape)
        if mixture.batch_shape != batch:  # shared weights, but a choice for each of the batch
            mixture = Categorical(mixture.probs.detach().expand(*batch, -1))
        picks = mixture.sample(sample_shape)
        draws = self.component_distribution.sample(sample_shape)
        if batch != self._batch_shape:
            raise ValueError(
                f"To draw, the components need the mixture's batch_shape {batch} in front of "
                "their own last dim. Expand their parameters."
            )
        index = picks[(..., *[None] * -self._dim)].expand(*picks.shape, 1, *self._event_shape)
        return draws.gather(self._dim, index).squeeze(self._dim)

    def log_prob(self, x: Tensor) -> Tensor:
        self._validate_sample(x)
        each = self.component_distribution.log_prob(x.unsqueeze(self._dim))
        return (each + self.mixture_distribution.logits.log_softmax(-1)).logsumexp(-1)

    def cdf(self, x: Tensor) -> Tensor:
        return self._average(self.component_distribution.cdf(x.unsqueeze(self._dim)))

    def __repr__(self) -> str:
        parts = f"\n  {self.mixture_distribution},\n  {self.component_distribution}"
        return f"{type(self).__name__}({parts})"
