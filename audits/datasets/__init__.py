"""Users' images with their labels and groups, from every layout through one reader."""

from audits.datasets.dataset import Dataset
from audits.datasets.reader import read_dataset

__all__ = ["Dataset", "read_dataset"]
