"""Datasets, and the loader that serves them in batches."""

from .dataloader import DataLoader, default_collate
from .dataset import Dataset, Subset, TensorDataset, random_split
from .sampler import RandomSampler, Sampler, SequentialSampler, SubsetRandomSampler

__all__ = [
    "DataLoader",
    "Dataset",
    "RandomSampler",
    "Sampler",
    "SequentialSampler",
    "Subset",
    "SubsetRandomSampler",
    "TensorDataset",
    "default_collate",
    "random_split",
]


def __getattr__(name: str) -> object:
    raise AttributeError(f"utils.data has no {name!r}. The API reference lists what it has.")
