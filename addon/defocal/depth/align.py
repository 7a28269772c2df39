"""Lay one photograph over another, although the camera has shifted, turned or breathed."""

import math
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from ..optics.depth import Pixels
from .planes import mid_grey, pooled, smoothed

Homography = NDArray[Any]  # 3x3, from a pixel of the reference to its place in the other picture

SEARCH_PIXELS = 400_000  # the size at which corners are tracked
COARSE_SIDE = 96  # pixels across the pictures that are compared as wholes
BROAD = 0.05  # of the frame's longer side
WINDOW = 21  # pixels a side, around each corner
LEAST_CORNERS = 12
# The correlation of two coarse pictures' details, above which they surely show one view.
SURE_LIKENESS = 0.98
LEAST_OVERLAP = 0.5  # of the frame
MOST_ZOOM = 1.4  # more than any lens breathes


class Alignment(NamedTuple):
    homography: Homography
    shift: float  # pixels: how far the typical corner of the scene moved
    likeness: float  # the correlation of the aligned pictures' coarse details, at most 1


def find_alignment(reference: Pixels, other: Pixels) -> Alignment:
    """Of two HxW planes of linear light, which may differ in exposure and in blur."""
    factor = math.ceil(math.sqrt(reference.size / SEARCH_PIXELS))
    first, second = (_tone(pooled(plane, factor)) for plane in (reference, other))
    still = Alignment(np.eye(3), 0.0, _likeness(first, second, np.eye(3)))
    best = _tracked(first, second, still.homography) or still
    if best.likeness < SURE_LIKENESS and (start := _matched(first, second)) is not None:
        best = max(best, _tracked(first, second, start) or best, key=lambda each: each.likeness)
    if best.shift > 3:  # the windows were turned and scaled against each other, and now are not
        best = _tracked(first, second, best.homography) or best
    if best.likeness < still.likeness - 0.02:  # the tracks followed bokeh, or something that moved
        best = still
    return Alignment(rescaled(best.homography, factor), best.shift * factor, best.likeness)


def broad_likeness(reference: Pixels, other: Pixels) -> float:
    """As `Alignment.likeness`, of unmoved shapes so broad that the widest blur leaves them."""
    small = [pooled(p, math.ceil(max(p.shape) / COARSE_SIDE)) for p in (reference, other)]
    sigma = BROAD * max(small[0].shape)
    tones = (_tone(smoothed(plane, sigma)) for plane in small)
    return _correlation(*(tone - smoothed(tone, 3 * sigma) for tone in tones))


def rescaled(homography: Homography, factor: float) -> Homography:
    """For pictures that are `factor` times as large."""
    centre = (factor - 1) / 2
    scale = np.array([[factor, 0, centre], [0, factor, centre], [0, 0, 1]])
    return scale @ homography @ np.linalg.inv(scale)


def warped(picture: Pixels, homography: Homography) -> tuple[Pixels, Pixels]:
    """`picture` on the reference's pixels, and a plane that is 1 where it covers them, else 0."""
    height, width = picture.shape[:2]
    covered = np.ones((height, width), np.float32)
    if np.array_equal(homography, np.eye(3)):
        return picture, covered
    flags = cv2.WARP_INVERSE_MAP | cv2.INTER_LANCZOS4  # a softer filter would pass for defocus
    moved = cv2.warpPerspective(
        picture, homography, (width, height), None, flags, cv2.BORDER_REFLECT
    )
    flags = cv2.WARP_INVERSE_MAP | cv2.INTER_NEAREST
    return np.maximum(moved, 0), cv2.warpPerspective(
        covered, homography, (width, height), None, flags
    )


def _tone(light: Pixels) -> Pixels:
    return np.log(light / mid_grey(light) + 0.1)


def _detail(tone: Pixels, sigma: float) -> Pixels:
    """A band of detail, on which exposure has no effect and a blur under `sigma` has little."""
    soft = smoothed(tone, sigma)
    return soft - smoothed(soft, 3 * sigma)


def _bytes(tone: Pixels) -> NDArray[np.uint8]:
    """Detail of even contrast, since the tracker takes 8 bits and expects equal brightness."""
    detail = _detail(tone, 1.5)
    contrast = np.sqrt(smoothed(detail * detail, 5) + 1e-4)
    return np.clip(128 + 45 * detail / contrast, 0, 255).astype(np.uint8)


def _likeness(first: Pixels, second: Pixels, homography: Homography) -> float:
    factor = math.ceil(max(first.shape) / COARSE_SIDE)
    moved, covered = warped(np.exp(pooled(second, factor)), rescaled(homography, 1 / factor))
    zooms = np.linalg.svd(homography[:2, :2] / homography[2, 2], compute_uv=False)
    if covered.mean() < LEAST_OVERLAP or np.abs(np.log(zooms + 1e-9)).max() > math.log(MOST_ZOOM):
        return -1.0
    tones = pooled(first, factor), np.log(np.maximum(moved, 0.1))
    return _correlation(*(_detail(tone, 2) * covered for tone in tones))


def _correlation(a: Pixels, b: Pixels) -> float:
    floor = 1e-6 * a.size  # two blank pictures are alike
    return float(
        ((a * b).sum() + floor) / np.sqrt(((a * a).sum() + floor) * ((b * b).sum() + floor))
    )


def _tracked(first: Pixels, second: Pixels, start: Homography) -> Alignment | None:
    """Follow the reference's corners by Lucas and Kanade's method, from a rough `start`."""
    spacing = max(math.sqrt(first.size) / 45, 4)
    corners = cv2.goodFeaturesToTrack(smoothed(first, 1.5), 600, 0.002, spacing, blockSize=7)
    if corners is None or len(corners) < LEAST_CORNERS:
        return None
    options: dict[str, Any] = {"winSize": (WINDOW, WINDOW), "maxLevel": 2}
    moved, covered = warped(np.exp(second), start)
    pictures = _bytes(first), _bytes(np.log(np.maximum(moved, 0.1)))
    there, found, _ = cv2.calcOpticalFlowPyrLK(*pictures, corners, corners.copy(), **options)
    back, _, _ = cv2.calcOpticalFlowPyrLK(*pictures[::-1], there, there.copy(), **options)
    inside = cv2.erode(covered, np.ones((WINDOW, WINDOW)))[tuple(corners[:, 0, ::-1].T.astype(int))]
    kept = (inside * found[:, 0] > 0) & (np.abs(back - corners).max((1, 2)) < 0.5)
    if kept.sum() < LEAST_CORNERS:
        return None
    corners, there = corners[kept], cv2.perspectiveTransform(there[kept], start)
    homography = _simplest_fit(corners, there)
    if homography is None:
        return None
    shift = float(np.median(_distances(corners, corners, homography)))
    return Alignment(homography, shift, _likeness(first, second, homography))


def _simplest_fit(corners: Pixels, there: Pixels) -> Homography | None:
    """No movement, a similarity or a homography: each only if it fits clearly better."""
    similarity, _ = cv2.estimateAffinePartial2D(corners, there, method=cv2.LMEDS)
    if similarity is None:
        return None
    best = np.eye(3)
    for fit in np.vstack([similarity, [0, 0, 1]]), cv2.findHomography(corners, there, cv2.LMEDS)[0]:
        if fit is not None:
            before, after = (np.median(_distances(corners, there, each)) for each in (best, fit))
            best = fit if after < 0.8 * before - 0.01 else best
    return best


def _distances(corners: Pixels, there: Pixels, homography: Homography) -> Pixels:
    return np.linalg.norm(cv2.perspectiveTransform(corners, homography) - there, axis=2)


def _matched(first: Pixels, second: Pixels) -> Homography | None:
    """A rough similarity from SIFT's features, for a camera that moved too far to be tracked."""
    sift = cv2.SIFT.create(1500, contrastThreshold=0.01)
    (points, described), (others, candidates) = (
        sift.detectAndCompute(np.clip(128 + 50 * pooled(tone, 2), 0, 255).astype(np.uint8), None)
        for tone in (first, second)
    )
    if min(len(points), len(others)) < LEAST_CORNERS:
        return None
    nearest = cv2.BFMatcher().knnMatch(described, candidates, k=2)
    matches = [best for best, runner_up in nearest if best.distance < 0.8 * runner_up.distance]
    if len(matches) < LEAST_CORNERS // 2:
        return None
    here = np.array([points[match.queryIdx].pt for match in matches], np.float32)
    there = np.array([others[match.trainIdx].pt for match in matches], np.float32)
    similarity, agreeing = cv2.estimateAffinePartial2D(here, there)
    if similarity is None or agreeing.sum() < LEAST_CORNERS // 2:
        return None
    start = rescaled(np.vstack([similarity, [0, 0, 1]]), 2)
    return start if _likeness(first, second, start) > 0 else None
