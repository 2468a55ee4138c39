"""The loader against PyTorch's: the same batches in the same order, and the same draws used up."""

import itertools
from collections import namedtuple

import numpy as np
import pytest

import tinygrad_mlp

torch = pytest.importorskip("torch")

Pair = namedtuple("Pair", "x y")


def plain(x):
    if hasattr(x, "tolist"):
        return str(x.dtype), x.tolist()
    if isinstance(x, dict):
        return {key: plain(value) for key, value in x.items()}
    return (type(x), [*map(plain, x)]) if isinstance(x, list | tuple) else x


@pytest.mark.parametrize(
    "order",
    [
        "plain",
        "shuffle",
        "random",
        "subset",
        "list",
        "replace",
        "more",
        "fewer",
        "weighted",
        "once",
    ],
)
@pytest.mark.parametrize("own_generator", [False, True])
def test_order_over_several_epochs(order, own_generator):
    def run(T, size, drop_last, taken):
        T.manual_seed(1)
        data, generator = T.utils.data, T.Generator().manual_seed(2) if own_generator else None
        dataset, _ = data.random_split(
            data.TensorDataset(T.arange(15)), [12, 3], generator or T.default_generator
        )
        sampler = {
            "random": data.RandomSampler(dataset, generator=generator),
            "subset": data.SubsetRandomSampler(T.arange(2, 11), generator),
            "replace": data.RandomSampler(dataset, True, 70, generator),
            "more": data.RandomSampler(dataset, False, 24, generator),
            "fewer": data.RandomSampler(dataset, False, 7, generator),
            "weighted": data.WeightedRandomSampler(T.arange(12) / 3, 20, generator=generator),
            "once": data.WeightedRandomSampler([1, 5, 0.1, 2, 3, 4], 5, False, generator),
            "list": [3, 3, -1, 0, 5, 7],
        }.get(order)
        loader = data.DataLoader(
            dataset, size, order == "shuffle", sampler, drop_last=drop_last, generator=generator
        )
        epochs = [plain(list(itertools.islice(loader, taken))) for _ in range(3)]
        return len(loader), epochs, list(map(int, loader.sampler)), T.rand(1).item()

    for settings in itertools.product([1, 4, 5], [False, True], [None, 0, 1, 3]):
        assert run(tinygrad_mlp, *settings) == run(torch, *settings), settings


@pytest.mark.parametrize(
    "item",
    [
        lambda T, i: (T.full((2,), i), i, i / 2, i > 1, f"name {i}"),
        lambda T, i: {"x": np.full((2, 1), i, np.float32), "y": [np.int64(i), np.float32(i)]},
        lambda T, i: Pair(np.array(i / 2), T.tensor(i)),
        lambda T, i: f"word {i}",
    ],
)
def test_collation(item):
    got, want = (
        plain(list(T.utils.data.DataLoader([item(T, i) for i in range(5)], 2)))
        for T in (tinygrad_mlp, torch)
    )
    assert got == want


@pytest.mark.parametrize("lengths", [[7, 3, 1], [0.5, 0.5], [0.34, 0.33, 0.33], [1.0]])
def test_random_split(lengths):
    def run(T):
        T.manual_seed(3)
        return [list(part) for part in T.utils.data.random_split(range(11), lengths)]

    assert run(tinygrad_mlp) == run(torch)


def streams(T):
    class Stream(T.utils.data.IterableDataset):
        def __len__(self):
            return 5

        def __iter__(self):
            assert T.utils.data.get_worker_info() is None
            return ((T.rand(2), np.float32(i)) for i in range(5))

    class DrawnAtOnce:
        def __len__(self):
            return 2

        def __iter__(self):
            return iter(T.randperm(6).view(2, 3).tolist())

    class Batchwise(list):
        def __getitems__(self, indices):
            return [-self[i] for i in indices]

    return {"Stream": Stream, "DrawnAtOnce": DrawnAtOnce, "Batchwise": Batchwise}


@pytest.mark.parametrize(
    "loader",
    [
        "DataLoader(Stream(), 2)",
        "DataLoader(Stream() + Stream(), 3, drop_last=True)",
        "DataLoader(Stream(), None)",
        "DataLoader(rows + rows + Subset(rows, [4]), 4, True)",
        "DataLoader(ConcatDataset([[1, 2], [], [3]]), 2, sampler=[-1, 2, 0, -3, 1])",
        "DataLoader(rows, batch_sampler=BatchSampler(RandomSampler(rows), 3, False))",
        "DataLoader(rows, batch_sampler=BatchSampler(range(7), 3, True))",
        "DataLoader(rows, batch_sampler=DrawnAtOnce())",
        "DataLoader(rows, None, sampler=BatchSampler(RandomSampler(rows), 3, False))",
        "DataLoader(rows, sampler=BatchSampler(SequentialSampler(rows), 3, False))",
        "DataLoader(rows, None, True)",
        "DataLoader(rows, 3, True, None, None, 0, None, False, True)",
        "DataLoader({'a': 1.0, 'b': 2.0}, 2, sampler=['b', 'a', 'b'])",
        "DataLoader(Subset(Batchwise(range(7)), [5, 1, 2]), 2)",
    ],
)
def test_other_ways_to_load(loader):
    def run(T):
        T.manual_seed(4)
        rows = T.utils.data.TensorDataset(T.arange(7), T.rand(7, 2))
        made = eval(loader, {**vars(T.utils.data), **streams(T), "rows": rows})
        epochs = [[(plain(batch), T.rand(1).item()) for batch in made] for _ in range(2)]
        return len(made), made.batch_size, epochs

    assert run(tinygrad_mlp) == run(torch)
