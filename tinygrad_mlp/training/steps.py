"""One step of training on a batch, and how an epoch is cut into batches."""

from collections.abc import Callable

from .. import nn, optim
from ..core.tensor import Tensor

Step = Callable[..., Tensor]  # from a batch to its loss, updating the weights on the way


def make_step(
    batch_loss: Step, optimizer: optim.Optimizer, clip_norm: float | None, compile: bool
) -> Step:
    if compile:
        from ..compiler import compile_step

        return compile_step(batch_loss, optimizer, clip_norm=clip_norm)
    params = [p for group in optimizer.param_groups for p in group["params"]]

    def find_gradients(*batch: Tensor) -> Tensor:
        optimizer.zero_grad()
        loss = batch_loss(*batch)
        loss.backward()
        if clip_norm is not None:
            nn.utils.clip_grad_norm_(params, clip_norm)
        return loss

    def step(*batch: Tensor) -> Tensor:
        if isinstance(optimizer, optim.LBFGS):
            loss: Tensor = optimizer.step(lambda: find_gradients(*batch))
        else:
            loss = find_gradients(*batch)
            optimizer.step()
        return loss

    return step


def batch_ends(model: nn.Module, n: int, batch_size: int) -> list[int]:
    """Where each batch starts, and where the last one stops."""
    ends = [*range(0, n, batch_size), n]
    if any(isinstance(module, nn.BatchNorm1d) for module in model.modules()):
        if min(n, batch_size) == 1:
            raise ValueError("Batch norm needs batches of at least 2 rows. Layer norm does not.")
        if n % batch_size == 1:
            del ends[-2]  # a lone row has no variance, so it joins the batch before
    return ends
