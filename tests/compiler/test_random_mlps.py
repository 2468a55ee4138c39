"""Twenty compiled steps of a random MLP agree with twenty eager ones."""

import os

import pytest
from compiled_twins import BACKENDS, assert_agree
from hypothesis import HealthCheck, Phase, given, settings, strategies as st

import tinygrad_mlp as torch
import tinygrad_mlp.nn.functional as F
from tinygrad_mlp import nn, optim

ACTIVATIONS = {
    **{name: getattr(nn, name) for name in ("ReLU", "Sigmoid", "Tanh", "LeakyReLU", "PReLU")},
    **{name: getattr(nn, name) for name in ("ELU", "GELU", "SiLU", "Softplus")},
    "ReLU in place": lambda: nn.ReLU(inplace=True),
}
LOSSES = {
    "labels": F.cross_entropy,
    "smoothed": lambda out, y: F.cross_entropy(out, y, label_smoothing=0.1),
    "weighted": lambda out, y: F.cross_entropy(out, y, torch.tensor([0.5, 1, 2]).type_as(out)),
    "ignoring": lambda out, y: F.cross_entropy(out, y, ignore_index=1, reduction="sum"),
    "probabilities": lambda out, y: F.cross_entropy(out, F.one_hot(y, 3).type_as(out)),
    "nll": lambda out, y: F.nll_loss(out.log_softmax(1), y),
    "mse": lambda out, y: F.mse_loss(out, F.one_hot(y, 3)),
    "l1": lambda out, y: F.l1_loss(out, F.one_hot(y, 3)),
    "huber": lambda out, y: F.smooth_l1_loss(out, F.one_hot(y, 3), beta=0.5),
    "bce": lambda out, y: F.binary_cross_entropy(out.sigmoid(), F.one_hot(y, 3)),
    "logits": lambda out, y: F.binary_cross_entropy_with_logits(out, F.one_hot(y, 3)),
}
# A bias before a norm has a gradient of pure rounding error, which a tiny eps would blow up.
OPTIMIZERS = [
    (optim.SGD, {}),
    (optim.SGD, {"momentum": 0.9, "dampening": 0.2}),
    (optim.SGD, {"momentum": 0.9, "nesterov": True}),
    (optim.Adam, {"eps": 1e-3}),
    (optim.Adam, {"eps": 1e-3, "amsgrad": True}),
    (optim.AdamW, {"eps": 1e-3}),
    (optim.RMSprop, {"eps": 1e-2, "momentum": 0.5, "centered": True}),
    (optim.Adagrad, {"eps": 1e-3, "lr_decay": 0.1}),
    (optim.Adadelta, {}),
]
SCHEDULES = {
    "constant": lambda optimizer: optim.lr_scheduler.StepLR(optimizer, 100),
    "steps": lambda optimizer: optim.lr_scheduler.StepLR(optimizer, 6, 0.5),
    "cosine": lambda optimizer: optim.lr_scheduler.CosineAnnealingLR(optimizer, 25),
}
NORMS = {"none": nn.Identity, "batch": nn.BatchNorm1d, "layer": nn.LayerNorm}


class Block(nn.Module):
    def __init__(self, width, activation, norm, dropout, residual):
        super().__init__()
        layers = NORMS[norm](width), ACTIVATIONS[activation](), nn.Dropout(dropout)
        self.layers, self.residual = nn.Sequential(nn.Linear(width, width), *layers), residual

    def forward(self, x):
        return x + self.layers(x) if self.residual else self.layers(x)


blocks = st.tuples(
    st.sampled_from(sorted(ACTIVATIONS)),
    st.sampled_from(sorted(NORMS)),
    st.sampled_from([0, 0.3]),
    st.booleans(),
)
recipes = st.fixed_dictionaries(
    {
        "blocks": st.lists(blocks, min_size=1, max_size=2),
        "width": st.sampled_from([4, 7, 96]),  # at 96, products leave native code for NumPy
        "batch": st.sampled_from([5, 33]),
        "loss": st.sampled_from(sorted(LOSSES)),
        "optimizer": st.sampled_from(OPTIMIZERS),
        "groups": st.booleans(),
        "schedule": st.sampled_from(sorted(SCHEDULES)),
        "clip_norm": st.sampled_from([None, 0.3]),
    }
)


def train(recipe, make_step):
    width, (kind, options) = recipe["width"], recipe["optimizer"]
    hidden = [Block(width, *block) for block in recipe["blocks"]]
    # In float32, one unit falling on the other side of a kink would part the two runs.
    model = nn.Sequential(nn.Linear(6, width), *hidden, nn.Linear(width, 3)).double()
    params = list(model.parameters())
    if recipe["groups"]:
        weights = {"params": [p for p in params if p.ndim > 1], "weight_decay": 0.1}
        params = [weights, {"params": [p for p in params if p.ndim == 1], "lr": 0.005}]
    optimizer = kind(params, lr=0.01, **options)
    schedule, loss = SCHEDULES[recipe["schedule"]](optimizer), LOSSES[recipe["loss"]]
    step = make_step(lambda x, y: loss(model(x), y), optimizer, recipe["clip_norm"])
    losses = []
    for _ in range(20):
        x, y = torch.randn(recipe["batch"], 6).double(), torch.randint(3, (recipe["batch"],))
        losses.append(step(x, y))
        schedule.step()
    return losses, model, optimizer


@pytest.mark.parametrize("backend", BACKENDS)
def test_compiled_steps_agree_with_eager_ones(backend):
    examples = int(os.environ.get("RANDOM_MLPS", 60 if backend == "numpy" else 8))

    @settings(max_examples=examples, phases=[Phase.generate], suppress_health_check=HealthCheck)
    @given(recipes)
    def check(recipe):
        assert_agree(lambda make_step: train(recipe, make_step), backend, tolerance=1e-7)

    check()
