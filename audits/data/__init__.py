"""Users' images with their labels and groups, from every layout through one reader."""

from audits.data.dataset import Dataset
from audits.data.reader import Data, read_dataset

__all__ = ["Data", "Dataset", "read_dataset"]
