import numpy as np
import pytest

import tinygrad_mlp as torch
from tinygrad_mlp.utils.data import (
    DataLoader,
    IterableDataset,
    RandomSampler,
    Subset,
    TensorDataset,
    WeightedRandomSampler,
    random_split,
)


def numbers(n=10):
    return TensorDataset(torch.arange(n), -torch.arange(n))


def test_each_epoch_has_every_item_once_in_a_new_order():
    loader = DataLoader(numbers(), 4, shuffle=True)
    first, second = ([torch.cat(c).tolist() for c in zip(*loader, strict=True)] for _ in "12")
    assert sorted(first[0]) == sorted(second[0]) == list(range(10))
    assert first[0] != second[0]
    assert first[1] == [-x for x in first[0]]


@pytest.mark.parametrize(("drop_last", "sizes"), [(False, [4, 4, 2]), (True, [4, 4])])
def test_last_batch(drop_last, sizes):
    loader = DataLoader(numbers(), 4, drop_last=drop_last)
    assert [len(x) for x, _ in loader] == sizes
    assert len(loader) == len(sizes)


def test_a_subclass_that_changes_items_is_obeyed_also_inside_subsets():
    class Doubled(TensorDataset):
        def __getitem__(self, index):
            return 2 * super().__getitem__(index)[0]

    dataset = Subset(Subset(Doubled(torch.arange(6)), torch.tensor([5, 3, 1])), [-1, 0])
    assert next(iter(DataLoader(dataset, 2))).tolist() == [2, 10]


def test_sampler_and_collate_fn():
    loader = DataLoader("abcdef", 2, sampler=[5, 0, 0], collate_fn="".join)
    assert list(loader) == ["fa", "a"]


@pytest.mark.parametrize("replacement", [False, True])
def test_a_huge_number_of_samples_is_drawn_lazily(replacement):
    sampler = RandomSampler(numbers(), replacement, 10**10)
    for given in (sampler, iter(sampler)):
        assert len(next(iter(DataLoader(numbers(), 64, sampler=given)))[0]) == 64


def test_a_batch_of_arrays_is_a_copy():
    rows = np.zeros((2, 3), np.float32)
    next(iter(DataLoader(rows))).add_(1)
    assert not rows.any()


def test_collated_rows_keep_their_gradients_and_promote_as_stack_does():
    x, w = torch.zeros(2, 3), torch.ones(3, requires_grad=True)
    rows = [x[0], x[1]]
    x += w  # after the rows were taken
    next(iter(DataLoader(rows, 2))).sum().backward()
    assert w.grad.tolist() == [2, 2, 2]
    assert next(iter(DataLoader([torch.tensor(1), torch.tensor(0.5)], 2))).dtype is torch.float32


def test_gradients_reach_a_dataset_that_requires_them():
    x = torch.ones(3, requires_grad=True)
    for (batch,) in DataLoader(TensorDataset(x), 2):
        batch.mean().backward()
    assert x.grad.tolist() == [0.5, 0.5, 1]


def test_split_deals_out_every_item():
    a, b = random_split(range(11), [0.7, 0.3])
    assert (len(a), len(b), sorted([*a, *b])) == (8, 3, list(range(11)))


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda: TensorDataset(torch.ones(2), torch.ones(3)), "same number of rows"),
        (lambda: TensorDataset([1, 2]), "needs a Tensor"),
        (lambda: random_split(numbers(), [5, 4]), "add up"),
        (lambda: DataLoader(zip([1], [2], strict=True)), "length and items"),
        (lambda: DataLoader(numbers(), 2.5), "whole number"),
        (lambda: DataLoader(numbers(), 2, True, [0]), "leave shuffle out"),
        (lambda: DataLoader(numbers(), 2, batch_sampler=[[0]]), "leave out batch_size"),
        (lambda: DataLoader(IterableDataset(), shuffle=True), "leave out shuffle"),
        (lambda: RandomSampler(numbers(), True, 0), "num_samples"),
        (lambda: list(RandomSampler([], True, 3)), "empty dataset"),
        (lambda: WeightedRandomSampler([[1.0]], 3), "one number for each item"),
        (lambda: numbers() + IterableDataset(), "ChainDataset"),
        (lambda: (numbers() + numbers())[20], "no item 20"),
        (lambda: list(DataLoader([np.ones(1), np.ones(2)], 2)), "one shape"),
        (lambda: DataLoader(numbers(), worker_init_fn=print), "worker_init_fn"),
        (lambda: list(DataLoader([None])), "collate_fn"),
        (lambda: list(DataLoader([[1], [1, 2]], 2)), "differ in length"),
        (lambda: list(DataLoader([torch.ones(1), torch.ones(2)], 2)), "shape"),
    ],
)
def test_refusal_names_the_cause(mistake, words):
    with pytest.raises(Exception, match=words):
        mistake()
