"""What PyTorch lets through is refused or warned of, and correct programs are left alone."""

import linecache
import warnings
from collections import OrderedDict
from contextlib import contextmanager

import pytest

import tinygrad_mlp as torch
import tinygrad_mlp.nn.functional as F
from tinygrad_mlp import nn
from tinygrad_mlp.utils.data import DataLoader

REGRESSION = [nn.MSELoss(), nn.L1Loss(), nn.HuberLoss(), nn.SmoothL1Loss()]
LABELS = torch.tensor([0, 2, 1, 1])


@contextmanager
def one_warning(words, at):
    with warnings.catch_warnings(record=True, action="always") as caught:
        yield
    [warning] = caught
    assert warning.category is torch.MistakeWarning
    assert words in str(warning.message)
    assert warning.filename == __file__
    assert at in linecache.getline(__file__, warning.lineno)


@pytest.mark.parametrize("loss", [*REGRESSION, nn.BCELoss(), nn.BCEWithLogitsLoss()], ids=repr)
@pytest.mark.parametrize(
    "shapes", [((4, 1), (4,)), ((4,), (4, 1)), ((4, 1, 3), (4, 3)), ((4, 1), (1, 4)), ((4,), (3,))]
)
def test_comparing_every_sample_with_every_target_is_refused(loss, shapes):
    with pytest.raises(torch.ShapeError) as caught:
        loss(*map(torch.rand, shapes))
    assert all(str(part) in str(caught.value) for part in (loss, *shapes))


@pytest.mark.parametrize("loss", REGRESSION, ids=repr)
@pytest.mark.parametrize(
    "shapes",
    [((4, 1), ()), ((1, 1), (1,)), ((), (1,)), ((3,), (1, 3)), ((4, 3), (3,)), ((3, 3), (1, 3))],
)
def test_one_target_for_all_is_harmless(loss, shapes):
    x, target = map(torch.rand, shapes)
    assert loss(x, target).item() == pytest.approx(loss(x + 0 * target, target + 0 * x).item())


@pytest.mark.parametrize("shapes", [((4, 3), (4, 1)), ((3, 3), (3,)), ((), (4,)), ((4, 1), (4, 3))])
def test_a_doubtful_broadcast_warns(shapes):
    with one_warning("expand_as", at="mse_loss"):
        F.mse_loss(*map(torch.rand, shapes))


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda x: F.cross_entropy(x[:, :1], LABELS * 0), "BCEWithLogitsLoss"),
        (lambda x: F.cross_entropy(x[:, :1], x[:, :1]), "BCEWithLogitsLoss"),
        (lambda x: F.cross_entropy(x, x - 1), "negative"),
        (lambda x: F.cross_entropy(x, LABELS + 1), "Target 3 is out of bounds"),
        (lambda x: F.cross_entropy(x, LABELS - 1), "Target -1 is out of bounds"),
        (lambda x: F.cross_entropy(x, LABELS.float()), "long"),
        (lambda x: F.cross_entropy(x, LABELS[:, None]), r"\(4, 3\) and the labels \(4, 1\)"),
        (lambda x: F.cross_entropy(x, LABELS[:3]), r"\(4, 3\) and the labels \(3,\)"),
        (lambda x: F.cross_entropy(x, F.one_hot(LABELS)), "floats"),
        (lambda x: F.cross_entropy(x, LABELS.numpy()), "from_numpy"),
        (lambda x: F.cross_entropy(x, LABELS, [1, 2, 3]), "needs a Tensor"),
        (lambda x: F.cross_entropy(x, LABELS, torch.ones(2)), "3 class weights"),
        (lambda x: F.cross_entropy(x, LABELS, reduction="average"), "'mean'"),
        (lambda x: F.binary_cross_entropy(x, x - 1), "between 0 and 1"),
        (lambda x: F.binary_cross_entropy(x + 1, x), "BCEWithLogitsLoss"),
        (lambda x: F.binary_cross_entropy_with_logits(x, x + 1), "between 0 and 1"),
        (lambda x: F.binary_cross_entropy_with_logits(x, x * torch.nan), "between 0 and 1"),
        (lambda x: nn.BCEWithLogitsLoss(pos_weight=x[:, 0])(x[:, :1], x[:, :1]), "stretch"),
        (lambda x: nn.MSELoss(x, x), r"criterion\(output, target\)"),
        (lambda x: nn.MSELoss("sum"), "reduction='sum'"),
        (lambda x: nn.CrossEntropyLoss(x, LABELS), r"criterion\(output, target\)"),
        (lambda x: nn.Linear(3, 2)(x.double()), "float"),
        (lambda x: nn.Linear(3, 2)(x.numpy()), "from_numpy"),
        (lambda x: nn.Linear(3, 2.5), "int|whole"),
        (lambda x: nn.Linear(3, -2), "below 0"),
        (lambda x: F.linear(x, x.numpy()), "from_numpy"),
        (lambda x: nn.Embedding(2, 2)(LABELS), "from 0 to 1"),
        (lambda x: nn.Embedding(2, 2)(x), "long"),
        (lambda x: nn.Embedding(2, 2, max_norm=1), "max_norm"),
        (lambda x: nn.BatchNorm1d(3)(x[:1]), "drop_last"),
        (lambda x: nn.Dropout(50), "between 0 and 1"),
        (lambda x: nn.Sequential(nn.ReLU), r"nn.ReLU\(\)"),
        (lambda x: nn.Sequential([nn.ReLU()]), r"\*layers"),
        (lambda x: nn.ModuleList()(x), "no forward"),
        (lambda x: nn.Linear(3, 2).train(x), "only switches mode"),
        (lambda x: nn.Linear(3, 2).cuda(), "CPU"),
        (lambda x: nn.Conv2d, "out of scope"),
        (lambda x: F.max_pool2d, "out of scope"),
        (lambda x: nn.init.xavier_normal_(x[0]), "zeros_"),
        (lambda x: nn.init.normal_(nn.LazyLinear(2).weight), "one batch"),
        (lambda x: nn.LazyLinear(2).state_dict(), "one batch"),
        (lambda x: nn.utils.clip_grad_norm_(nn.Linear(3, 2), 1), r"parameters\(\)"),
    ],
)
def test_refusal_names_the_cause(mistake, words):
    with pytest.raises(Exception, match=words):
        mistake(torch.rand(4, 3))


@pytest.mark.parametrize(
    ("layer", "expected"),
    [(nn.Linear(5, 2), "(2, 5)"), (nn.BatchNorm1d(5), "(5,)"), (nn.LayerNorm(5), "(5,)")],
    ids=repr,
)
def test_shape_error_names_the_layer_and_both_shapes(layer, expected):
    model = nn.Sequential(OrderedDict(body=nn.Sequential(nn.Linear(2, 3), layer)))
    with pytest.raises(torch.ShapeError) as caught:
        model(torch.ones(4, 2))
    assert all(part in str(caught.value) for part in ("'body.1'", repr(layer), "(4, 3)", expected))


def test_editing_a_weight_through_data_before_backward_is_refused():
    model = nn.Sequential(nn.Linear(2, 2), nn.Linear(2, 1))
    loss = model(torch.ones(1, 2)).sum()
    model[1].weight.data.mul_(2)
    with pytest.raises(RuntimeError, match="modified"):
        loss.backward()


@pytest.mark.parametrize(
    ("last", "loss", "target", "words"),
    [
        (nn.Softmax(1), nn.CrossEntropyLoss(), LABELS, "Remove the model's last softmax"),
        (nn.Softmax(1), nn.CrossEntropyLoss(), torch.eye(3)[LABELS], "last softmax"),
        (nn.Softmax(1), nn.NLLLoss(), LABELS, "log_softmax"),
        (nn.Sigmoid(), nn.BCEWithLogitsLoss(), torch.ones(4, 3), "Remove the model's last sigmoid"),
    ],
)
def test_squashing_twice_warns(last, loss, target, words):
    model = nn.Sequential(nn.Linear(2, 3), last)
    with one_warning(words, at="loss(model"):
        for _ in range(3):
            loss(model(torch.ones(4, 2)).view(4, 3).squeeze(), target).backward()


class Holder(nn.Module):
    def __init__(self, **attributes):
        super().__init__()
        self.head = nn.Linear(2, 2)
        vars(self).update(attributes)


@pytest.mark.parametrize(
    "lost",
    [
        lambda: [nn.Linear(2, 2)],
        lambda: (nn.ReLU(), nn.Dropout()),
        lambda: [nn.Sequential(nn.Dropout())],
        lambda: {"w": nn.Parameter(torch.ones(1))},
        lambda: OrderedDict(a=nn.Linear(2, 2)),
        lambda: [(nn.Linear(2, 2), nn.ReLU())],
    ],
)
def test_layers_in_a_plain_collection_warn(lost):
    model = nn.Sequential(Holder(layers=lost()))
    with one_warning("'0.layers'", at="SGD("):
        torch.optim.SGD(model.parameters())
        model.zero_grad()


def test_plain_collections_that_lose_nothing_do_not_warn():
    model = Holder(sizes=[2, 3], activations=[nn.ReLU()], seen=[torch.ones(1)], loop=[])
    model.order = [model.head, {"w": model.head.weight}]
    model.loop.append(model.loop)
    model.head.parent = [model]
    model.other = nn.Linear(2, 2)
    assert [len(list(part.parameters())) for part in (model, model.head)] == [4, 2]


def backward(model):
    model(torch.rand(4, 2)).pow(2).sum().backward()


@pytest.mark.parametrize("algorithm", [torch.optim.SGD, torch.optim.Adam])
@pytest.mark.parametrize("clip", [None, nn.utils.clip_grad_norm_, nn.utils.clip_grad_value_])
def test_forgotten_zero_grad_warns(algorithm, clip):
    model = nn.Linear(2, 2)
    optimizer = algorithm(model.parameters())
    with one_warning("zero_grad", at="optimizer.step()"):
        for _ in range(4):
            backward(model)
            if clip:
                clip(model.parameters(), 1e-3)
            optimizer.step()


@pytest.mark.parametrize(
    "reset",
    [
        lambda model: model.zero_grad(),
        lambda model: model.zero_grad(set_to_none=False),
        lambda model: [p.grad.zero_() for p in model.parameters()],
        lambda model: [p.grad.data.fill_(0) for p in model.parameters()],
        lambda model: [p.grad.numpy().fill(0) for p in model.parameters()],
        lambda model: [setattr(p, "grad", torch.zeros_like(p)) for p in model.parameters()],
    ],
)
def test_accumulation_and_two_optimizers_with_any_reset_do_not_warn(reset):
    model = nn.Linear(2, 2)
    start = model.weight.detach().clone()
    optimizers = torch.optim.SGD(model.parameters()), torch.optim.Adam([model.weight])
    for _ in range(3):
        backward(model)
        backward(model)
        nn.utils.clip_grad_norm_(model.parameters(), 1e-3)
        for optimizer in optimizers:
            optimizer.step()
        reset(model)
    assert not model.weight.equal(start)


def test_step_without_gradients_warns():
    model = nn.Linear(2, 2)
    optimizer = torch.optim.SGD(model.parameters())
    with one_warning("no gradients", at="optimizer.step()"):
        for _ in range(3):
            backward(model)
            optimizer.zero_grad()
            optimizer.step()


@pytest.mark.parametrize(
    ("typed", "meant"),
    [("weight_decy", "weight_decay"), ("LR", "lr"), ("learning_rate", "lr"), ("beta", "betas")],
)
def test_misspelt_group_option_warns(typed, meant):
    with one_warning(f"Did you mean {meant!r}", at="Adam("):
        torch.optim.Adam([{"params": [torch.ones(1)], "name": "head", typed: 0.1}])


@pytest.mark.parametrize(("items", "words"), [([1, 2], "drop_last"), ([], "0 items")])
def test_loader_without_a_batch_warns(items, words):
    loader = DataLoader(items, 3, shuffle=True, drop_last=True)
    with one_warning(words, at="in loader"):
        for _ in range(2):
            assert not [batch for batch in loader]  # noqa: C416


@pytest.mark.parametrize(("score", "target"), [(30.0, 0.0), (-40.0, 1.0), (-200.0, 0.5)])
def test_a_sigmoid_that_saturates_on_a_wrong_prediction_warns(score, target):
    scores = torch.tensor([[score], [0.0]], requires_grad=True)
    with pytest.warns(torch.MistakeWarning, match="BCEWithLogitsLoss"):
        nn.BCELoss()(nn.Sigmoid()(scores).squeeze(1), torch.tensor([target, 1.0]))


@pytest.mark.parametrize(("score", "target"), [(30.0, 1.0), (-200.0, 0.0), (10.0, 0.0)])
def test_a_sigmoid_that_is_right_or_can_still_learn_does_not_warn(score, target):
    scores = torch.tensor([score], requires_grad=True)
    nn.BCELoss()(scores.sigmoid(), torch.tensor([target])).backward()
    assert scores.grad.item() == pytest.approx(scores.sigmoid().item() - target, abs=1e-3)


@pytest.mark.parametrize("name", ["ReLU", "Softmax", "Dropout", "Flatten", "Linear", "MSELoss"])
def test_data_given_to_a_layers_class_is_told_to_make_the_layer_first(name):
    with pytest.raises(TypeError, match=rf"Make it first.*= nn.{name}\("):
        getattr(nn, name)(torch.ones(2, 3))
