import copy
import io
import pickle

import numpy as np
import pytest

import tinygrad_mlp as torch
from tinygrad_mlp import nn, optim
from tinygrad_mlp.optim import lr_scheduler
from tinygrad_mlp.optim.lr_scheduler import StepLR
from tinygrad_mlp.optim.optimizer import required

ALGORITHMS = [
    lambda params: optim.SGD(params, 0.1, momentum=0.9, dampening=0.5),
    lambda params: optim.Adam(params, 0.1, amsgrad=True),
    lambda params: optim.RMSprop(params, momentum=0.5, centered=True),
    optim.AdamW,
    optim.Adagrad,
    optim.Adadelta,
]
SCHEDULES = [
    lambda optimizer: StepLR(optimizer, 2, 0.5),
    lambda optimizer: lr_scheduler.MultiStepLR(optimizer, [1, 4]),
    lambda optimizer: lr_scheduler.ExponentialLR(optimizer, 0.5),
    lambda optimizer: lr_scheduler.CosineAnnealingLR(optimizer, 2),
    lambda optimizer: lr_scheduler.LambdaLR(optimizer, lambda epoch: epoch + 1),
    lambda optimizer: lr_scheduler.ReduceLROnPlateau(optimizer, factor=0.5, patience=1),
]
RATES = [
    [1, 1, 0.5, 0.5, 0.25],
    [1, 0.1, 0.1, 0.1, 0.01],
    [1, 0.5, 0.25, 0.125, 0.0625],
    [1, 0.5, 0, 0.5, 1],
    [1, 2, 3, 4, 5],
    [1, 1, 1, 0.5, 0.5],
]


def advance(scheduler):
    rate = scheduler.optimizer.param_groups[0]["lr"]
    assert scheduler.get_last_lr() == [rate]
    scheduler.step(*[1.0] * isinstance(scheduler, lr_scheduler.ReduceLROnPlateau))
    return rate


def train(model, optimizer, scheduler=None):
    for _ in range(3):
        optimizer.zero_grad()
        (model(torch.eye(2)) - 1).pow(2).sum().backward()
        optimizer.step()
        if scheduler:
            advance(scheduler)
    return [p.tolist() for p in model.parameters()]


@pytest.mark.parametrize(("schedule", "rates"), list(zip(SCHEDULES, RATES, strict=True)))
def test_schedule_by_hand(schedule, rates):
    scheduler = schedule(optim.SGD([torch.ones(1)], lr=1))
    assert [advance(scheduler) for _ in rates] == pytest.approx(rates)


@pytest.mark.parametrize(("algorithm", "schedule"), list(zip(ALGORITHMS, SCHEDULES, strict=True)))
def test_a_run_resumes_exactly_from_a_file(algorithm, schedule):
    def build():
        model = nn.Linear(2, 2)
        optimizer = algorithm(model.parameters())
        return model, optimizer, schedule(optimizer)

    run, resumed, file = build(), build(), io.BytesIO()
    train(*run)
    torch.save([part.state_dict() for part in run], file)
    file.seek(0)
    for part, state in zip(resumed, torch.load(file), strict=True):
        part.load_state_dict(state)
    assert train(*resumed) == train(*run)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_goes_on_as_the_original_does(algorithm, duplicate):
    model = nn.Linear(2, 2)
    optimizer = algorithm(model.parameters())
    run = model, optimizer, StepLR(optimizer, 2)
    train(*run)
    twin = duplicate(run)
    assert train(*twin) == train(*run)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_loading_copies_the_state(algorithm):
    model = nn.Linear(2, 2)
    optimizer = algorithm(model.parameters())
    train(model, optimizer)
    twin = copy.deepcopy(model)
    other = algorithm(twin.parameters())
    other.load_state_dict(optimizer.state_dict())
    assert train(twin, other) == train(model, optimizer)


def test_a_schedule_of_ones_own():
    class Warmup(lr_scheduler._LRScheduler):
        def get_lr(self):
            return np.array(self.base_lrs) * min(self.last_epoch / 2, 1)

    scheduler = Warmup(optim.SGD([torch.ones(1)], lr=4))
    assert [float(advance(scheduler)) for _ in range(4)] == [0, 2, 4, 4]


def test_a_parameter_list_can_be_given_as_it_is():
    weights = nn.ParameterList([torch.ones(1)])
    (2 * weights[0]).backward()
    optim.SGD(weights, lr=0.25).step()
    assert weights[0].item() == 0.5


def test_adamw_stays_decoupled_after_loading_adams_state():
    w = torch.ones(1, requires_grad=True)
    optimizer = optim.AdamW([w])
    optimizer.load_state_dict(optim.Adam([w], lr=0.5, weight_decay=0.5).state_dict())
    (0 * w).backward()
    optimizer.step()
    assert w.item() == 0.75


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda w: optim.SGD([w, w]), "twice"),
        (lambda w: optim.SGD([w]).add_param_group({"params": w}), "twice"),
        (lambda w: optim.SGD(w), r"\[w\]"),
        (lambda w: optim.SGD(nn.Linear(1, 1)), r"model.parameters\(\)"),
        (lambda w: optim.SGD(nn.Linear(1, 1).parameters), r"model.parameters\(\)"),
        (lambda w: optim.SGD([nn.Linear(1, 1).parameters()]), "two models"),
        (lambda w: optim.SGD([]), "empty"),
        (lambda w: optim.SGD({w}), "order"),
        (lambda w: optim.SGD([w * 2]), "non-leaf"),
        (lambda w: optim.SGD([w], lr="1e-3"), "text"),
        (lambda w: optim.SGD([{"params": w, "lr": -1}]), "at least 0"),
        (lambda w: optim.SGD([w], nesterov=True), "momentum"),
        (lambda w: optim.SGD([w], differentiable=True), "differentiable"),
        (lambda w: optim.SGD([{"params": w, "differentiable": True}]), "differentiable"),
        (lambda w: optim.Adam([w], betas=(0.9, 1)), "betas"),
        (lambda w: optim.Optimizer([w], {"lr": required}), "needs a value for 'lr'"),
        (lambda w: optim.Adam([w]).load_state_dict(optim.SGD([w]).state_dict()), "not saved by"),
        (lambda w: optim.Adam([w]).load_state_dict({"weight": w}), "no optimizer's state"),
        (lambda w: optim.Missing, "API reference"),
        (lambda w: StepLR(nn.Linear(1, 1), 1), "needs an optimizer"),
        (lambda w: StepLR(optim.SGD([w]), 0), "above 0"),
        (lambda w: StepLR(optim.SGD([w]), 1, last_epoch=3), "saved state first"),
        (lambda w: StepLR(optim.SGD([w]), 1).step(0.37), "ReduceLROnPlateau"),
        (lambda w: lr_scheduler.LambdaLR(optim.SGD([w]), [abs, abs]), "one for each"),
        (lambda w: lr_scheduler.ReduceLROnPlateau(optim.SGD([w]), factor=2), "below 1"),
    ],
)
def test_refusal_names_the_cause(mistake, words):
    with pytest.raises(Exception, match=words):
        mistake(torch.ones(1, requires_grad=True))
