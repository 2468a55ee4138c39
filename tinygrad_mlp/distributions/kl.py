"""The Kullback-Leibler divergence, for the pairs of distributions that have a formula."""

import itertools
import math
from collections.abc import Callable
from typing import Any, TypeVar

from .. import linalg
from ..core.tensor import Tensor
from ..nn.functional import logsigmoid
from .bernoulli import Bernoulli
from .beta import Beta
from .categorical import Categorical
from .distribution import LOG_ROOT_TAU, Distribution
from .independent import Independent
from .multivariate_normal import MultivariateNormal
from .normal import Normal
from .uniform import Uniform

Formula = TypeVar("Formula", bound=Callable[[Any, Any], Tensor])

_FORMULAS: dict[tuple[type, type], Callable[[Any, Any], Tensor]] = {}


def kl_divergence(p: Distribution, q: Distribution) -> Tensor:
    """The mean of p.log_prob(x) - q.log_prob(x) over draws x from p, for each of the batch."""
    for pair in itertools.product(type(p).__mro__, type(q).__mro__):
        if pair in _FORMULAS:
            return _FORMULAS[pair](p, q)
    raise NotImplementedError(
        f"kl_divergence has no formula for {type(p).__name__} and {type(q).__name__}. Estimate it "
        "as the mean of p.log_prob(x) - q.log_prob(x) over draws from p, or use register_kl."
    )


def register_kl(type_p: type, type_q: type) -> Callable[[Formula], Formula]:
    """A decorator that makes a function of (p, q) the formula for these two classes."""

    def register(formula: Formula) -> Formula:
        _FORMULAS[type_p, type_q] = formula
        return formula

    return register


def _term(p: Tensor, q: Tensor, log_ratio: Tensor) -> Tensor:
    """p · ln(p / q), which is 0 where p is, and otherwise infinite where q is 0."""
    return (p * log_ratio.where((p > 0) & (q > 0), 0)).masked_fill((p > 0) & q.eq(0), math.inf)


@register_kl(Categorical, Categorical)
def _categorical(p: Categorical, q: Categorical) -> Tensor:
    return _term(p.probs, q.probs, p.logits - q.logits).sum(-1)


@register_kl(Bernoulli, Bernoulli)
def _bernoulli(p: Bernoulli, q: Bernoulli) -> Tensor:
    yes = _term(p.probs, q.probs, logsigmoid(p.logits) - logsigmoid(q.logits))
    return yes + _term(1 - p.probs, 1 - q.probs, logsigmoid(-p.logits) - logsigmoid(-q.logits))


@register_kl(Normal, Normal)
def _normal(p: Normal, q: Normal) -> Tensor:
    ratio = (p.scale / q.scale) ** 2
    return 0.5 * (ratio + ((p.loc - q.loc) / q.scale) ** 2 - 1 - ratio.log())


@register_kl(Beta, Normal)
@register_kl(Uniform, Normal)
def _to_normal(p: Distribution, q: Normal) -> Tensor:
    squares = (p.variance + (p.mean - q.loc) ** 2) / q.variance
    return squares / 2 + q.scale.log() + LOG_ROOT_TAU - p.entropy()


@register_kl(MultivariateNormal, MultivariateNormal)
def _multivariate_normal(p: MultivariateNormal, q: MultivariateNormal) -> Tensor:
    if p.event_shape != q.event_shape:
        raise ValueError(f"kl_divergence got event shapes {p.event_shape} and {q.event_shape}.")
    spread = linalg.solve_triangular(q._factor, p._factor, upper=False)
    return spread.square().sum((-2, -1)) / 2 - q.log_prob(p.loc) - p.entropy()


@register_kl(Uniform, Uniform)
def _uniform(p: Uniform, q: Uniform) -> Tensor:
    return (q.entropy() - p.entropy()).masked_fill((q.low > p.low) | (q.high < p.high), math.inf)


@register_kl(Beta, Beta)
def _beta(p: Beta, q: Beta) -> Tensor:
    log_x, log_rest = p._expected_logs()
    a, b = p.concentration1 - q.concentration1, p.concentration0 - q.concentration0
    return q._log_normalizer() - p._log_normalizer() + a * log_x + b * log_rest


@register_kl(Independent, Independent)
def _independent(p: Independent, q: Independent) -> Tensor:
    if p.reinterpreted_batch_ndims != q.reinterpreted_batch_ndims:
        raise NotImplementedError("kl_divergence needs both to take as many dims into the event.")
    return p._summed(kl_divergence(p.base_dist, q.base_dist))
