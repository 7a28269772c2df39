"""Depth from defocus. Importing it needs numpy alone."""

from .estimate import DepthMap, estimate_depth, estimate_labels
from .gaussian import defocus_by_label
from .metrics import score_labels
from .network import DepthModel

__all__ = [
    "DepthMap",
    "DepthModel",
    "defocus_by_label",
    "estimate_depth",
    "estimate_labels",
    "score_labels",
]
