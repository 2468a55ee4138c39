"""Whatever changes between calls, a compiled step gives what eager mode gives."""

import copy
import io
import sys
import warnings

import numpy as np
import pytest
from compiled_twins import BACKENDS, assert_agree, assert_same, eager_step

import tinygrad_mlp as torch
import tinygrad_mlp.nn.functional as F
from tinygrad_mlp import nn
from tinygrad_mlp.compiler import SlowStepWarning, step as step_module
from tinygrad_mlp.core.apply import apply

pytestmark = pytest.mark.filterwarnings("error::tinygrad_mlp.compiler.SlowStepWarning")


class Run:
    """Six steps. A hazard overrides `loss` or `between`."""

    def __init__(self):
        self.model = nn.Sequential(nn.Linear(3, 5), *self.middle(), nn.Tanh(), nn.Linear(5, 2))
        self.optimizer = self.make_optimizer()
        self.count, self.rows, self.seen = 0, 6, []

    def middle(self):
        return []

    def make_optimizer(self):
        return torch.optim.Adam(self.model.parameters(), lr=0.05, eps=1e-3)

    def loss(self, x, y):
        return F.cross_entropy(self.model(x), y)

    def batch(self):
        return torch.randn(self.rows, 3), torch.randint(2, (self.rows,))

    def between(self):
        pass

    @classmethod
    def program(cls, make_step):
        run, losses = cls(), []
        step = make_step(run.loss, run.optimizer)
        for run.count in range(6):
            losses.append(step(*run.batch()))  # read at the end, so none may be overwritten
            run.between()
        return losses, run.model, run.optimizer, run.seen


class LearningRate(Run):
    def between(self):
        self.optimizer.param_groups[0]["lr"] *= 0.3


class OptionSwitchedOn(Run):
    def between(self):
        self.optimizer.param_groups[0]["weight_decay"] = 0.5 * (self.count > 2)


class CapturedNumber(Run):
    def loss(self, x, y):
        return super().loss(x, y) * (1.0 + self.count) + self.model[0].bias.abs().sum() ** 1.1


class Branch(Run):
    def loss(self, x, y):
        return super().loss(x, y) if self.count % 2 else self.model[0](x).square().mean()


class DropoutAndBatchNorm(Run):
    def middle(self):
        return [nn.BatchNorm1d(5), nn.Dropout(0.5)]


class TrainAndEval(DropoutAndBatchNorm):
    def between(self):
        self.model.train(self.count % 2 == 1)


class SharedBatchNorm(Run):
    def middle(self):
        return [nn.BatchNorm1d(5)] * 2


class RandomDraw(Run):
    def loss(self, x, y):
        return super().loss(x + torch.empty(x.shape).normal_() * torch.rand(()), y)


class ShortBatch(Run):
    def between(self):
        self.rows = 6 if self.count % 2 else 1


class StridedBatch(Run):
    def batch(self):
        return torch.randn(3, 6).T, torch.randint(2, (12,))[::2]


class IgnoredLabel(Run):
    def batch(self):
        return torch.randn(3, 3), torch.tensor([0, 1, -100 * (self.count % 2)])


class Frozen(Run):
    def between(self):
        self.model[0].requires_grad_(self.count % 2 == 1)


class ReplacedData(Run):
    def between(self):
        self.model[0].weight.data = torch.randn(5, 3)


class ReplacedLayer(Run):
    def between(self):
        if self.count == 1:
            self.model[0] = nn.Linear(3, 5)  # its gradients pile up, and nothing trains it
        if self.count == 3:
            self.optimizer.add_param_group({"params": self.model[0].parameters()})


class Checkpoint(Run):
    def between(self):
        if self.count == 1:
            self.file = io.BytesIO()
            torch.save([self.model.state_dict(), self.optimizer.state_dict()], self.file)
        if self.count == 3:
            weights, state = torch.load(io.BytesIO(self.file.getvalue()))
            self.model.load_state_dict(weights)
            self.optimizer.load_state_dict(state)


class EagerStepsBetween(Run):
    def between(self):
        eager_step(self.loss, self.optimizer)(*self.batch())


class KeptGradients(Run):
    def between(self):
        self.seen.append(self.model[0].weight.grad)


class KeptActivations(Run):
    def loss(self, x, y):
        hidden = self.model[0](x)
        carried = self.seen[-1].mean() if self.seen else 0
        self.seen.append(hidden.detach())
        return F.cross_entropy(self.model[1:](hidden + carried), y)


class InputGradient(Run):
    def batch(self):
        self.seen.append(None if self.count == 0 else self.x.grad)
        self.x = torch.randn(6, 3, requires_grad=True)
        return self.x, torch.randint(2, (6,))


class RunningTotals(Run):
    def loss(self, x, y):
        penalty = torch.tensor(0.0)
        for p in self.model.parameters():
            penalty += p.norm()
        loss = super().loss(x, y)
        loss += 0.1 * penalty
        return loss


class OwnOptimizer(Run):
    def make_optimizer(self):
        class Doubled(torch.optim.SGD):
            def step(self):
                for p in self.param_groups[0]["params"]:
                    p.grad *= 2
                super().step()

        return Doubled(self.model.parameters(), lr=0.1)


class SharedMemory(Run):
    def middle(self):
        first, second = nn.Linear(5, 5), nn.Linear(5, 5)
        second.weight = nn.Parameter(first.weight)
        return [first, second]


class OwnLabels(Run):
    def loss(self, x, y):
        out = self.model(x)
        return F.cross_entropy(out, out.argmax(1).masked_fill(y == 0, -100), reduction="sum")


class GradientPenalty(Run):
    def loss(self, x, y):
        x = (x * 2).requires_grad_()
        (slope,) = torch.autograd.grad(self.model(x).sum(), x, create_graph=True)
        return slope.square().sum()


COMPILED = Run.__subclasses__() + DropoutAndBatchNorm.__subclasses__()


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("hazard", COMPILED)
def test_a_change_between_calls_is_seen(hazard, backend):
    assert_agree(hazard.program, backend)


class ReadsAValue(DropoutAndBatchNorm):
    def loss(self, x, y):
        loss = super().loss(x, y)
        self.seen.append(loss.item())  # once for each step, so loss_fn must not be run twice
        return loss * 2 if loss > 0.7 else loss


class ReadsAStatistic(DropoutAndBatchNorm):
    def loss(self, x, y):
        return super().loss(x, y) * self.model[1].running_var[0].item()


class MaskIndex(Run):
    def loss(self, x, y):
        out = self.model(x)
        return out[out > -0.2].sum()


class ItemAssignment(Run):
    def loss(self, x, y):
        out = self.model(x)
        out[:, 0] *= 2
        return F.cross_entropy(out, y)


class EditsItsInput(Run):
    def loss(self, x, y):
        first = self.model(x * 1).sum()
        x[0] = 5.0
        return first + super().loss(x, y)


class EditsAWeight(Run):
    def loss(self, x, y):
        self.model[0].bias.data += self.model[0](x).detach().mean(0)
        return super().loss(x, y)


class HookOnAWeight(Run):
    def between(self):
        self.model[0].weight.register_hook(lambda g: g * 0.5)


class HookOnAResult(Run):
    def loss(self, x, y):
        out = self.model(x)
        out.register_hook(lambda g: -g)
        return F.cross_entropy(out, y)


class GraphFromOutside(Run):
    def batch(self):
        return self.model[0](torch.randn(6, 3))[:, :3], torch.randint(2, (6,))


class OwnFunction(Run):
    class Reverse(torch.autograd.Function):
        forward = staticmethod(lambda ctx, x: x * 1.0)
        backward = staticmethod(lambda ctx, g: -g)

    def loss(self, x, y):
        return F.cross_entropy(self.Reverse.apply(self.model(x)), y)


class KernelThatDraws(Run):
    def loss(self, x, y):
        def noisy(x):
            return x + 1e-9 * np.random.default_rng().random(), (lambda g: g,)

        return F.cross_entropy(apply(noisy, self.model(x)), y)


class KernelThatWrites(Run):
    def loss(self, x, y):
        def copied(x):
            plain = np.empty(x.shape, x.dtype)
            plain[...] = x
            return plain, (lambda g: g,)

        return F.cross_entropy(apply(copied, self.model(x)), y)


EAGER = [
    c for c in Run.__subclasses__() + DropoutAndBatchNorm.__subclasses__() if c not in COMPILED
]


@pytest.mark.parametrize("hazard", EAGER)
def test_what_cannot_be_compiled_runs_eagerly_and_says_so_once(hazard):
    with pytest.warns(SlowStepWarning, match="runs eagerly") as caught:
        assert_agree(hazard.program, "numpy", ran_as="eager")
    assert [warning.filename for warning in caught] == [__file__]


def labelled(out, y):
    return F.cross_entropy(out, y.long())


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(
    ("loss", "bad", "message"),
    [
        (labelled, 2.0, "Target 2 is out of bounds"),
        (labelled, -1.0, "Target -1 is out of bounds"),
        (lambda out, y: F.binary_cross_entropy_with_logits(out[:, :1], y[:, None]), 2.0, "0 and 1"),
    ],
)
def test_bad_targets_are_refused_with_nothing_changed(loss, bad, message, backend):
    run, x = Run(), torch.randn(2, 3)
    step = torch.compile_step(lambda y: loss(run.model(x), y), run.optimizer, backend=backend)
    step(torch.tensor([0.0, 1.0]))
    before = copy.deepcopy([run.model.state_dict(), run.optimizer.state_dict()["state"]])
    with pytest.raises((IndexError, ValueError), match=message):
        step(torch.tensor([0.0, bad]))
    assert_same([run.model.state_dict(), run.optimizer], before, tolerance=0)
    step(torch.tensor([1.0, 1.0]))
    assert step.ran_as == backend


@pytest.mark.parametrize(
    ("loss_fn", "error", "message"),
    [
        (lambda model, x: model(x), RuntimeError, "single number"),
        (lambda model, x: model(x).sum().detach(), RuntimeError, "does not require grad"),
        (lambda model, x: (model(x).sum(), 1), TypeError, "needs a Tensor"),
        (lambda model, x: model(x.T).sum(), torch.ShapeError, "layer '0'"),
        (lambda model, x: (model(x) + x).sum(), torch.ShapeError, r"\(6, 2\) and \(6, 3\)"),
    ],
)
def test_mistakes_get_the_eager_error(loss_fn, error, message):
    run = Run()
    with pytest.raises(error, match=message):
        torch.compile_step(loss_fn, run.optimizer, backend="numpy")(run.model, torch.randn(6, 3))
    assert (run.model(torch.ones(3)) * 0).tolist() == [0, 0]  # eager mode is back


def test_mistake_warnings_still_come():
    run = Run()
    step = torch.compile_step(
        lambda x, y: F.cross_entropy(run.model(x).softmax(1), y), run.optimizer, backend="numpy"
    )
    with pytest.warns(torch.MistakeWarning, match="softmax"):
        step(*run.batch())


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_graph_from_before_the_step_is_refused(backend):
    run = Run()
    loss = run.loss(*run.batch())
    torch.compile_step(run.loss, run.optimizer, backend=backend)(*run.batch())
    with pytest.raises(RuntimeError, match="modified"):
        loss.backward()


def test_the_cache_is_bounded():
    run = Run()
    step = torch.compile_step(run.loss, run.optimizer, backend="numpy")
    for run.rows in range(1, 3 * step_module.MAX_PROGRAMS):
        step(*run.batch())
        assert 0 < len(step._programs) <= step_module.MAX_PROGRAMS


def test_without_numba_it_runs_as_numpy_and_says_so_once(monkeypatch):
    monkeypatch.setitem(sys.modules, "numba", None)
    step_module._say_once.cache_clear()
    run = Run()
    with warnings.catch_warnings(record=True, action="always") as caught:
        for _ in range(2):
            step = torch.compile_step(run.loss, run.optimizer)
            step(*run.batch())
    assert step.ran_as == "numpy"
    assert ["[fast]" in str(warning.message) for warning in caught] == [True]
    with pytest.raises(ImportError, match="fast"):
        torch.compile_step(run.loss, run.optimizer, backend="numba")
