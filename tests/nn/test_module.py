import copy
import math
import pickle

import pytest

import tinygrad_mlp as torch
import tinygrad_mlp.nn.functional as F
from tinygrad_mlp import nn
from tinygrad_mlp.nn.parameter import Parameter


def tied_model():
    model = nn.Sequential(nn.Linear(2, 2), nn.BatchNorm1d(2), nn.Tanh(), nn.Linear(2, 2))
    model[3].weight = model[0].weight
    return model


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_keeps_ties_and_trains_on_its_own(duplicate):
    model, x = tied_model(), torch.rand(4, 2)
    twin = duplicate(model)
    assert twin[0].weight is twin[3].weight
    assert type(twin[0].weight) is Parameter
    assert twin(x).equal(model(x))
    twin(x).sum().backward()
    assert twin[0].weight.grad is not None
    assert model[0].weight.grad is None
    assert (twin[1].num_batches_tracked, model[1].num_batches_tracked) == (2, 1)


def test_a_copy_starts_without_gradients():
    model = tied_model()
    model(torch.rand(4, 2)).sum().backward()
    assert all(p.grad is None for p in copy.deepcopy(model).parameters())


def test_a_state_that_does_not_fit_changes_nothing():
    model, state = tied_model(), tied_model().state_dict()
    before = copy.deepcopy(model.state_dict())
    state["3.bias"] = torch.ones(5)
    with pytest.raises(RuntimeError, match=r"3\.bias: \(5,\) was saved.*\(2,\)"):
        model.load_state_dict(state)
    assert all(value.equal(before[name]) for name, value in model.state_dict().items())


def test_converting_keeps_the_parameters_that_an_optimizer_holds():
    model = tied_model()
    optimizer = torch.optim.Adam(model.parameters(), lr=0.5)
    for dtype in (torch.float32, torch.float64):
        model.to("cpu", dtype).zero_grad()
        before = model[3].bias.detach().clone()
        model(torch.rand(4, 2, dtype=dtype)).sum().backward()
        optimizer.step()
        assert (model[3].bias - before).tolist() == pytest.approx([-0.5, -0.5], rel=1e-4)
    assert model[1].running_var.dtype is torch.float64
    assert model[1].num_batches_tracked.dtype is torch.int64


def test_forward_hook_sees_and_replaces_the_output_until_removed():
    layer, x = nn.ReLU(), torch.tensor([-1.0, 2.0])
    handle = layer.register_forward_hook(lambda module, inputs, output: output + inputs[0])
    assert layer(x).tolist() == [-1, 4]
    assert nn.ReLU()(x).tolist() == [0, 2]
    handle.remove()
    assert layer(x).tolist() == [0, 2]


def test_parts_keep_their_kind():
    layer = nn.BatchNorm1d(2)
    with pytest.raises(TypeError, match="copy_"):
        layer.weight = torch.ones(2)
    with pytest.raises(TypeError, match="must be a Tensor"):
        layer.running_mean = [0, 0]
    layer.register_buffer("start", Parameter(torch.ones(2)))
    layer.running_var = Parameter(torch.ones(2))
    assert list(dict(layer.named_parameters())) == ["weight", "bias", "running_var"]
    assert list(dict(layer.named_buffers())) == ["running_mean", "num_batches_tracked", "start"]
    del layer.start
    layer.start = torch.ones(2)
    assert "start" not in layer.state_dict()


def test_lazy_layer_trains_with_an_optimizer_made_before_it_had_a_shape():
    layer = copy.deepcopy(nn.LazyLinear(2))
    optimizer = torch.optim.SGD(layer.parameters(), lr=1)
    layer(torch.ones(1, 3)).sum().backward()
    before = layer.weight.detach().clone()
    optimizer.step()
    assert (type(layer), layer.in_features) == (nn.Linear, 3)
    assert layer.weight.equal(before - 1)


def test_lazy_layer_takes_its_shape_from_saved_weights():
    saved, lazy, x = nn.Linear(3, 2), nn.LazyLinear(2), torch.rand(4, 3)
    with pytest.raises(RuntimeError, match="size mismatch"):
        lazy.load_state_dict(nn.Linear(3, 5).state_dict())
    lazy.load_state_dict(saved.state_dict())
    assert lazy(x).equal(saved(x))


def test_dropout_keeps_the_mean_and_rests_in_eval_mode():
    model, x = nn.Sequential(nn.Dropout(0.75)), torch.ones(20_000, requires_grad=True)
    y = model(x)
    y.sum().backward()
    assert set(y.tolist()) == {0, 4}
    assert y.mean().item() == pytest.approx(1, abs=0.05)
    assert x.grad.equal(y)
    assert model.eval()(x) is x


def test_batch_norm_by_hand():
    layer = nn.BatchNorm1d(1, eps=0, momentum=0.5)
    assert layer(torch.tensor([[2.0], [6.0]])).tolist() == [[-1], [1]]
    assert (layer.running_mean.item(), layer.running_var.item()) == (2, 4.5)
    assert layer.eval()(torch.tensor([[5.0]])).item() == pytest.approx(3 / math.sqrt(4.5))


def test_losses_by_hand():
    logits, labels = torch.tensor([[1.0, 3.0], [1.0, 1.0]]).log(), torch.tensor([1, 0])
    weighted = F.cross_entropy(logits, labels, torch.tensor([3.0, 1.0]))
    assert weighted.item() == pytest.approx((math.log(4 / 3) + 3 * math.log(2)) / 4)
    assert F.cross_entropy(logits, labels, ignore_index=1).item() == pytest.approx(math.log(2))
    x, target = torch.tensor([0.5, 3.0]), torch.zeros(2)
    assert F.huber_loss(x, target, "none").tolist() == [0.125, 2.5]
    assert F.mse_loss(x, target, size_average=False).item() == 9.25
    rare = nn.BCEWithLogitsLoss(pos_weight=torch.tensor(1e-6))
    assert rare(torch.tensor([-30.0]), torch.ones(1)).item() == pytest.approx(3e-5, rel=1e-5)


def test_clipping_by_hand():
    a, b = torch.ones(1, requires_grad=True), torch.ones(1, requires_grad=True)
    (3 * a + 4 * b).backward()
    assert nn.utils.clip_grad_norm_([a, b], 1).item() == 5
    assert (a.grad.item(), b.grad.item()) == pytest.approx((0.6, 0.8), rel=1e-5)
