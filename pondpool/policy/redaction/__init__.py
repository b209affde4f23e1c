"""Mask secrets in text, whole and in linear time. docs/scope.md lists the kinds."""

from pondpool.policy.redaction.redactor import Redactor, count_masks
from pondpool.policy.redaction.rule import MASK
from pondpool.policy.redaction.values import looks_chosen

__all__ = ["MASK", "Redactor", "count_masks", "looks_chosen"]
