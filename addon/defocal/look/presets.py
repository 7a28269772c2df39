"""Looks to start from, each named for what it looks like."""

from collections.abc import Mapping

from .settings import IDEAL, Look

PRESETS: Mapping[str, Look] = {
    "ideal": IDEAL,
    "creamy": Look(spherical=-0.9, curvature=1, cats_eye=0.2),
    "bubbles": Look(spherical=1, curvature=1, fringes=0.1, cats_eye=0.15),
    "swirly": Look(swirl=0.7, cats_eye=0.7, darkening=0.5, spherical=0.3, curvature=1),
    "vintage": Look(cats_eye=0.6, darkening=0.6, spherical=0.5, fringes=0.25, curvature=0.4),
    "rings": Look(obstruction=0.55, curvature=1, cats_eye=0.15),
    "sparkle": Look(highlight_boost=3, spherical=0.2, curvature=0.5),
}
# What a preset is about. The other settings belong to a shot, so the node's buttons leave them.
CHARACTER = tuple(dict.fromkeys(name for look in PRESETS.values() for name in look.changes))
