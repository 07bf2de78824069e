"""Users' images with their labels and groups, from every layout through one reader."""

from audits.data.dataset import Dataset
from audits.data.reader import read_dataset

__all__ = ["Dataset", "read_dataset"]
