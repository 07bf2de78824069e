"""Fitting descriptor weights and variant offsets on dev. docs/improving.md describes the method."""

from audits.improve.tuning.selection import Cancelled, Trial, Tuning, tune_pack

__all__ = ["Cancelled", "Trial", "Tuning", "tune_pack"]
