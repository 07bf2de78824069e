"""Fitting descriptor weights and variant offsets on dev. docs/improving.md describes the method."""

from audits.improve.tuning.lesson import Cancelled
from audits.improve.tuning.selection import Tuning, tune_pack
from audits.improve.tuning.validation import Trial

__all__ = ["Cancelled", "Trial", "Tuning", "tune_pack"]
