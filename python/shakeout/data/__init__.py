"""Sources to arrays, arrays to splits, and splits to LMDBs."""

from .databases import cached_lmdb, mean_image, write_data, write_mean
from .dataset import Dataset, Examples
from .sources import SOURCES, load_dataset

__all__ = [
    "SOURCES",
    "Dataset",
    "Examples",
    "cached_lmdb",
    "load_dataset",
    "mean_image",
    "write_data",
    "write_mean",
]
