"""Optimizers, schedules and saved files against PyTorch."""

import copy
import itertools

import numpy as np
import pytest

import tinygrad_mlp

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.filterwarnings("ignore:Detected call of")

OPTIMIZERS = [
    *[(name, {}) for name in ("SGD", "Adam", "AdamW", "RMSprop", "Adagrad", "Adadelta")],
    ("SGD", {"momentum": 0.9, "dampening": 0.3, "weight_decay": 0.1}),
    ("SGD", {"momentum": 0.5, "nesterov": True, "maximize": True}),
    ("Adam", {"betas": (0.5, 0.6), "eps": 0.1, "weight_decay": 0.1, "amsgrad": True}),
    ("Adam", {"weight_decay": 0.1, "maximize": True, "decoupled_weight_decay": True}),
    ("AdamW", {"weight_decay": 0.5, "amsgrad": True}),
    ("RMSprop", {"alpha": 0.5, "momentum": 0.5, "centered": True, "weight_decay": 0.1}),
    ("Adagrad", {"lr_decay": 0.1, "initial_accumulator_value": 0.5, "weight_decay": 0.1}),
    ("Adadelta", {"rho": 0.5, "eps": 1e-3, "weight_decay": 0.1, "maximize": True}),
]
EACH_OPTIMIZER = pytest.mark.parametrize(("name", "options"), OPTIMIZERS, ids=str)


def build(T, name, options):
    """Small, large, 0-d and transposed parameters, two of which overlap in memory."""
    rng = np.random.default_rng(0)
    data = [T.tensor(rng.normal(size=shape)) for shape in ((3, 2), (), (4,), (70_000,), (2, 5))]
    params = [T.nn.Parameter(x) for x in (*data[:4], data[4].T, data[2][1:])]
    groups = [{"params": params[:1], "lr": 0.05}, {"params": params[1:]}]
    return params, getattr(T.optim, name)(groups, **options)


def train(params, optimizer, steps):
    for step in steps:
        optimizer.zero_grad()
        used = params[: 3 + step % 4]  # so that parameters differ in their counts of steps
        sum((p + step).sin().sum() for p in used).backward()
        optimizer.step()
    return np.concatenate([p.detach().numpy().ravel() for p in params])


def convert(T, x):
    if isinstance(x, dict):
        return {key: convert(T, value) for key, value in x.items()}
    return T.tensor(x.numpy()) if hasattr(x, "numpy") else copy.deepcopy(x)


@EACH_OPTIMIZER
def test_same_steps_and_state(name, options):
    ours, theirs = (build(T, name, options) for T in (tinygrad_mlp, torch))
    np.testing.assert_allclose(train(*ours, range(9)), train(*theirs, range(9)), 1e-9, 1e-12)
    got, want = ours[1].state_dict(), theirs[1].state_dict()
    assert got["state"].keys() == want["state"].keys()
    for number, state in want["state"].items():
        assert got["state"][number].keys() == state.keys()
        for key, value in state.items():
            np.testing.assert_allclose(got["state"][number][key], value.numpy(), 1e-7, 1e-12)
    for group, their_group in zip(got["param_groups"], want["param_groups"], strict=True):
        assert group.items() <= their_group.items()


@EACH_OPTIMIZER
@pytest.mark.parametrize("steps", [0, 2, 5])
@pytest.mark.parametrize(
    "libraries", [(tinygrad_mlp, torch), (torch, tinygrad_mlp)], ids=["to", "from"]
)
def test_state_moves_between_the_libraries(libraries, steps, name, options):
    params, optimizer = build(libraries[0], name, options)
    train(params, optimizer, range(steps))
    # PyTorch's Adagrad starts its sums from the constructor's value, whatever is loaded.
    twins, twin = build(libraries[1], name, options if name == "Adagrad" else {})
    for p, q in zip(params, twins, strict=True):
        q.data.copy_(convert(libraries[1], p.detach()))
    twin.load_state_dict(convert(libraries[1], optimizer.state_dict()))
    later = range(steps, 9)
    np.testing.assert_allclose(
        train(twins, twin, later), train(params, optimizer, later), 1e-9, 1e-12
    )


def test_an_optimizer_of_ones_own():
    def run(T):
        class SignMomentum(T.optim.Optimizer):
            def __init__(self, params, lr=0.1):
                super().__init__(params, {"lr": lr})

            def __setstate__(self, state):
                super().__setstate__(state)
                for group in self.param_groups:
                    group["lr"] /= 2

            @T.no_grad()
            def step(self, closure=None):
                self.state["calls"] = self.state.get("calls", 0) + 1
                for group in self.param_groups:
                    for p in group["params"]:
                        if p.grad is not None:
                            state = self.state[p]
                            if len(state) == 0:
                                state["mean"] = T.zeros_like(p)
                            state["mean"].mul_(0.5).add_(p.grad, alpha=0.5)
                            p.add_(state["mean"].sign(), alpha=-group["lr"] / self.state["calls"])

        params, _ = build(T, "SGD", {})
        first, second = SignMomentum(params), SignMomentum(params, 5.0)
        train(params, first, range(4))
        second.load_state_dict(first.state_dict())
        return train(params, second, range(4)), repr(second)

    (got, our_text), (want, their_text) = run(tinygrad_mlp), run(torch)
    np.testing.assert_allclose(got, want, 1e-9)
    assert our_text == their_text


SCHEDULES = [
    ("StepLR", (3, 0.5)),
    ("MultiStepLR", ([0, 7, 4, 4],)),
    ("ExponentialLR", (0.9,)),
    ("CosineAnnealingLR", (4, 0.001)),
    ("CosineAnnealingLR", (1,)),
    ("LinearLR", ()),
    ("LinearLR", (1.0, 0.1, 4)),
    ("CosineAnnealingWarmRestarts", (3,)),
    ("CosineAnnealingWarmRestarts", (2, 2, 0.01)),
    ("OneCycleLR", (0.5, 25)),
    ("OneCycleLR", ([0.5, 0.2], None, 4, 6, 0.25, "linear", True, 0.8, [0.9, 0.99], 10, 50, True)),
    ("LambdaLR", (lambda epoch: 1 / (epoch + 2),)),
    ("LambdaLR", ([lambda epoch: epoch, lambda epoch: 0.5**epoch],)),
]


def two_groups(T):
    return T.optim.SGD([{"params": [T.ones(1)], "lr": 0.3}, {"params": [T.ones(1)]}], lr=0.1)


def rates(schedulers, epochs):
    seen = []
    for _ in range(epochs):
        seen += [group["lr"] for group in schedulers[0].optimizer.param_groups]
        for scheduler in schedulers:
            seen += scheduler.get_last_lr()
            scheduler.step()
    return seen


def make(T, optimizer, schedule, **options):
    return getattr(T.optim.lr_scheduler, schedule[0])(optimizer, *schedule[1], **options)


def test_schedules_alone_and_chained():
    for chain in [*zip(SCHEDULES), *itertools.product(SCHEDULES, repeat=2)]:
        got, want = (
            rates([make(T, optimizer, schedule) for schedule in chain], 20)
            for T in (tinygrad_mlp, torch)
            for optimizer in [two_groups(T)]
        )
        assert got == pytest.approx(want, rel=1e-9, abs=1e-15), chain


@pytest.mark.parametrize("schedule", SCHEDULES, ids=lambda schedule: schedule[0])
@pytest.mark.parametrize("way", ["last_epoch", "state", "optimizer first"])
def test_resumed_schedule(way, schedule):
    def run(T, stop):
        old, new = make(T, two_groups(T), schedule), two_groups(T)
        rates([old], stop)
        resumed = make(T, new, schedule) if way == "state" else None
        new.load_state_dict(old.optimizer.state_dict())
        if way == "last_epoch":
            return rates([make(T, new, schedule, last_epoch=stop - 1)], 10)
        resumed = resumed or make(T, new, schedule)
        resumed.load_state_dict(old.state_dict())
        return rates([resumed], 10)

    for stop in range(1, 7):
        assert run(tinygrad_mlp, stop) == pytest.approx(run(torch, stop), rel=1e-9, abs=1e-15)


@pytest.mark.parametrize("schedule", SCHEDULES, ids=lambda schedule: schedule[0])
def test_a_schedules_state_has_pytorchs_keys(schedule):
    ours, theirs = (make(T, two_groups(T), schedule).state_dict() for T in (tinygrad_mlp, torch))
    assert ours.keys() == theirs.keys() - {"_get_lr_called_within_step"}


def sequence(T, schedules, milestones):
    optimizer = two_groups(T)
    parts = [make(T, optimizer, schedule) for schedule in schedules]
    return T.optim.lr_scheduler.SequentialLR(optimizer, parts, milestones)


def test_schedules_in_sequence():
    pairs = [(pair, [at]) for pair in itertools.product(SCHEDULES, repeat=2) for at in (0, 3)]
    for case in [*pairs, (SCHEDULES[5:9], [2, 2, 7])]:
        got, want = (rates([sequence(T, *case)], 12) for T in (tinygrad_mlp, torch))
        assert got == pytest.approx(want, rel=1e-9, abs=1e-15), case


@pytest.mark.parametrize("stop", [1, 3, 6])
def test_a_sequence_resumes_from_a_file(stop, tmp_path):
    old, new = (sequence(tinygrad_mlp, SCHEDULES[6:11:2], [3, 5]) for _ in range(2))
    rates([old], stop)
    tinygrad_mlp.save([old.optimizer.state_dict(), old.state_dict()], tmp_path / "run")
    for part, state in zip([new.optimizer, new], tinygrad_mlp.load(tmp_path / "run"), strict=True):
        part.load_state_dict(state)
    assert rates([new], 8) == rates([old], 8)


@pytest.mark.parametrize("T_mult", [1, 2, 3])
def test_warm_restarts_at_fractions_of_epochs(T_mult):
    def run(T):
        scheduler = make(T, two_groups(T), ("CosineAnnealingWarmRestarts", (2, T_mult)))
        for epoch in [*np.arange(0, 20, 0.25).tolist(), None, None, 1, None]:
            scheduler.step(epoch)
            yield from (*scheduler.get_last_lr(), scheduler.last_epoch)

    assert list(run(tinygrad_mlp)) == pytest.approx(list(run(torch)))


@pytest.mark.parametrize("name", ["SGD", "Adam", "RMSprop"])
def test_one_cycle_trains_alike_and_ends(name):
    def run(T):
        x = T.tensor([1.0, -2.0], dtype=T.float64, requires_grad=True)
        optimizer = getattr(T.optim, name)([x], lr=1.0)
        scheduler = T.optim.lr_scheduler.OneCycleLR(optimizer, 0.1, total_steps=12)
        for _ in range(12):
            optimizer.zero_grad()
            (x**2).sum().backward()
            optimizer.step()
            scheduler.step()
        with pytest.raises(ValueError, match="12"):
            scheduler.step()
        return x.tolist()

    assert run(tinygrad_mlp) == pytest.approx(run(torch), rel=1e-9)


@pytest.mark.parametrize("mode", ["min", "max"])
@pytest.mark.parametrize("threshold_mode", ["rel", "abs"])
@pytest.mark.parametrize("rest", [(), (2, [0.01, 0.05]), (1, 1e-3, 0.01)], ids=str)
def test_plateau(mode, threshold_mode, rest):
    metrics = np.random.default_rng(0).normal(size=60).cumsum()
    metrics[7] = np.nan

    def run(T):
        schedule = "ReduceLROnPlateau", (mode, 0.5, 1, 0.2, threshold_mode, *rest)
        scheduler = make(T, two_groups(T), schedule)
        for metric in metrics:
            scheduler.step(T.tensor(metric))
            yield scheduler.get_last_lr(), scheduler.best, scheduler.num_bad_epochs

    assert list(run(tinygrad_mlp)) == list(run(torch))


def tied_model(T, seed):
    T.manual_seed(seed)
    nn = T.nn
    model = nn.Sequential(nn.Linear(3, 3), nn.BatchNorm1d(3), nn.Linear(3, 3), nn.Linear(3, 3))
    model[2].weight = model[0].weight
    if T is tinygrad_mlp:  # safetensors.torch refuses to write a transposed weight
        model[3].weight = nn.Parameter(model[3].weight.detach().T)
    model(T.rand(5, 3))
    return model.eval()


def test_weights_go_to_and_from_pytorch(tmp_path):
    from safetensors.torch import load_file, save_model

    path, x = tmp_path / "weights.safetensors", np.eye(3, dtype=np.float32)

    def assert_alike(ours, theirs):
        want = theirs(torch.tensor(x)).detach().numpy()
        np.testing.assert_allclose(ours(tinygrad_mlp.tensor(x)).detach(), want, atol=1e-6)

    ours, theirs = tied_model(tinygrad_mlp, 0), tied_model(torch, 1)
    tinygrad_mlp.save(ours.state_dict(), path)
    theirs.load_state_dict(load_file(path))
    assert_alike(ours, theirs)

    theirs = tied_model(torch, 2)
    save_model(theirs, tmp_path / "theirs")
    ours.load_state_dict(tinygrad_mlp.load(tmp_path / "theirs"))
    assert_alike(ours, theirs)


def test_pytorch_files_that_cannot_be_read_say_what_to_do(tmp_path):
    from safetensors.torch import save_file

    for zipped in (True, False):
        torch.save(torch.ones(1), tmp_path / "pickle", _use_new_zipfile_serialization=zipped)
        with pytest.raises(ValueError, match=r"pickle from PyTorch.*save_model"):
            tinygrad_mlp.load(tmp_path / "pickle")
    save_file({"w": torch.ones(1, dtype=torch.bfloat16)}, tmp_path / "short")
    with pytest.raises(ValueError, match=r"BF16.*\.float\(\)"):
        tinygrad_mlp.load(tmp_path / "short")
