"""The store: every pack's versions in one SQLite file."""

from descriptor_store.history.merge import Conflict
from descriptor_store.history.store import Store
from descriptor_store.history.versions import Version

__all__ = ["Conflict", "Store", "Version"]
