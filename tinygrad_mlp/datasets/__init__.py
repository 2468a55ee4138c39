"""Data to learn from: points in the plane, made on the spot, and MNIST's images."""

from .mnist import MNIST, FashionMNIST
from .synthetic import blobs, moons, spirals, xor

__all__ = ["MNIST", "FashionMNIST", "blobs", "moons", "spirals", "xor"]
