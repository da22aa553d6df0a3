"""Sources to arrays, arrays to splits, and splits to LMDBs."""

from .databases import cached_lmdb, mean_image, write_data, write_mean
from .dataset import Dataset, Examples
from .loading import DataSource, dataset_of, describe_data, load_dataset
from .sources import SOURCES

__all__ = [
    "SOURCES",
    "DataSource",
    "Dataset",
    "Examples",
    "cached_lmdb",
    "dataset_of",
    "describe_data",
    "load_dataset",
    "mean_image",
    "write_data",
    "write_mean",
]
