"""Inputs and labels as people have them: arrays, CSV, WAV, images and folders."""

from mcugen.datasets.dataset import Dataset, Example, Inputs

__all__ = ["Dataset", "Example", "Inputs"]
