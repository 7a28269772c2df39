"""A scene of cards, and a plain sum over the rays of a lens with a look.

It follows the manual's description of each setting, and uses none of Defocal's optics.
"""

from functools import cache

import numpy as np

from defocal import Lens
from defocal.optics.viewpoints import ApertureView, Viewpoint

WIDTH, HEIGHT = 160, 112
LENS = Lens(50, 0.25, 2)  # the wall is blurred by 8.9 px, and the bars by 7.4
FINE, PAD = 3, 64  # texels to a pixel, and pixels around the frame
SCORED = np.s_[13:-13:2, 13:-13:2]  # no light from beyond the frame reaches these pixels
FOCAL_PIXELS = WIDTH * LENS.focal_length / LENS.sensor_width


def wall(x, y):
    lamps = 6 * np.exp(-(((x + 5) % 34 - 17) ** 2 + (y % 30 - 15) ** 2) / 7)
    waves = [0.2 + 0.15 * np.sin(a * x + b * y) for a, b in ((0.4, 0), (0, 0.3), (0.2, 0.2))]
    return x == x, [wave + lamps for wave in waves]


def subject(x, y):
    waves = [0.4 + 0.3 * np.sin(a * x + b * y) for a, b in ((1.1, 0.3), (0.7, -0.9), (0.2, 0.8))]
    return np.hypot(x + 28, y + 8) < 21, waves


def bars(x, y):
    glints = 4 * np.exp(-(((x + 0.2 * y) % 52 - 26) ** 2 + (y % 40 - 20) ** 2) / 5)
    return np.abs((x + 0.2 * y) % 52 - 26) < 5, [level + glints for level in (0.5, 0.1, 0.05)]


CARDS = ((10, wall), (2, subject), (1.2, bars))  # from back to front, with their depths


@cache
def texture(card):
    """Premultiplied RGBA, averaged over the pixel around each texel. y is upwards."""
    rows, columns = (np.arange(-PAD * FINE, (n + PAD) * FINE) + 0.5 for n in (HEIGHT, WIDTH))
    covered, colour = card(*np.meshgrid(columns / FINE - WIDTH / 2, HEIGHT / 2 - rows / FINE))
    rgba = np.dstack([*colour, covered]).astype(np.float32) * covered[..., None]
    for axis in (0, 1):
        rgba = sum(np.roll(rgba, step, axis) for step in (-1, 0, 1)) / 3
    return rgba


def seen(card, x, y):
    texels = texture(card)
    row = ((HEIGHT / 2 + PAD - y) * FINE).astype(int).clip(0, len(texels) - 1)
    column = ((WIDTH / 2 + PAD + x) * FINE).astype(int).clip(0, texels.shape[1] - 1)
    return texels.reshape(-1, 4).take(row * texels.shape[1] + column, axis=0)


X, Y = np.meshgrid(np.arange(WIDTH) + 0.5 - WIDTH / 2, HEIGHT / 2 - 0.5 - np.arange(HEIGHT))


def shot(at=None, cards=CARDS):
    """A pinhole picture from a place on the aperture."""
    at = at or Viewpoint()
    rgba, depth = np.zeros((HEIGHT, WIDTH, 4), np.float32), np.zeros((HEIGHT, WIDTH), np.float32)
    for z, card in cards:
        moved = FOCAL_PIXELS * (1 / at.focus - 1 / z)
        front = seen(card, X / at.zoom - at.place[0] * moved, Y / at.zoom - at.place[1] * moved)
        rgba = front + (1 - front[..., 3:]) * rgba
        depth[front[..., 3] > 0.5] = z
    return ApertureView(rgba, depth, at)


def radius(look, lens, z, x, y):
    """Of the depth z at these pixels, from the depth of the focus plane there."""
    lean = np.tan(np.radians(look.tilt)) * y + np.tan(np.radians(look.swing)) * x
    angle = np.radians(look.split_angle)
    across = (x * np.cos(angle) + y * np.sin(angle)) / WIDTH - look.split_position / 2
    edge = (across / look.split_softness + 0.5).clip(0, 1)
    nearness = (1 - lean / FOCAL_PIXELS) / lens.focus_distance
    nearness = nearness + look.split_diopter * edge**2 * (3 - 2 * edge)
    own = lens.aperture_radius * FOCAL_PIXELS * (nearness - 1 / z)
    return np.sign(own) * (np.abs(own) - look.sharp_zone).clip(0, look.largest_blur)


def outline(look, lens, p):
    """The distance from the middle to the blades, in the direction of each complex `p`."""
    if lens.blades < 3:
        return np.ones(p.shape)
    middles = np.radians(lens.rotation) + np.arange(lens.blades) * 2 * np.pi / lens.blades
    straight = np.cos(np.pi / lens.blades) / np.cos(np.angle(p)[:, None] - middles).max(axis=1)
    return straight + look.curvature * (1 - straight)


def aberrated(share, amount):
    """Where a ray lands, from where it passes the pupil. Both are shares of the outline."""
    lands = np.linspace(0, 1, 400)
    level = 1 + amount * ((2 * lands**6 - 0.5) if amount > 0 else (2 * lands**2 - 1))
    light_within = np.cumsum(level * lands)
    return np.interp(share**2, light_within / light_within[-1], lands)


def boost(look, rgba, r):
    """The gain on each of a card's four channels."""
    bright = (4 * (rgba[..., :3].max(axis=-1) / look.highlight_threshold - 1)).clip(0, 1)
    blurred = ((np.abs(r) - 1) / 3).clip(0, 1)
    stops = look.highlight_boost * np.prod([t * t * (3 - 2 * t) for t in (bright, blurred)], axis=0)
    return 2 ** (stops[..., None] * np.array([1, 1, 1, 0]))


def truth(look, lens=LENS, cards=CARDS, rays=500):
    """RGB at the scored pixels."""
    steps = np.arange(rays)
    p = np.sqrt((steps + 0.5) / rays) * np.exp(1j * steps * np.pi * (3 - np.sqrt(5)))
    inner = outline(look, lens, np.exp(1j * np.radians([lens.rotation])))
    p = p[(np.abs(p) < outline(look, lens, p)) & (np.abs(p) > look.obstruction * inner)]
    share, colours = np.abs(p) / outline(look, lens, p), np.ones((len(p), 3))
    if (image := look.aperture_image) is not None:
        colours = image[*((1 + np.array([-p.imag, p.real])) / 2 * len(image)).astype(int)]
    x, y = X[SCORED], Y[SCORED]
    place = (x + 1j * y) / (np.hypot(WIDTH, HEIGHT) / 2)
    radii = [radius(look, lens, z, x, y) for z, _ in cards]
    lands = {side: p * aberrated(share, side * look.spherical) / share for side in (-1, 1)}
    total, light = np.zeros((*x.shape, 3)), np.zeros((*x.shape, 3))
    for ray in range(len(p)):
        passes = (np.abs(p[ray] + 1.2 * look.cats_eye * place) < 1)[..., None] * colours[ray]
        for channels, fringe in (
            (([0], 0.16), ([1], 0), ([2], 0.12)) if look.fringes else [([0, 1, 2], 0)]
        ):
            colour = 0
            for (_, card), r in zip(cards, radii, strict=True):
                q = np.where(r < 0, lands[-1][ray], lands[1][ray])
                if look.swirl:
                    axis = np.where(r * look.swirl > 0, place, 1j * place)
                    q = q - 0.5 * abs(look.swirl) * axis * (q * axis.conj()).real
                moved = (r - np.abs(r) * look.fringes * fringe) * q
                front = seen(card, x - moved.real / lens.ratio, y - moved.imag)
                if look.highlight_boost:
                    front = front * boost(look, front, r)
                colour = front[..., channels] + (1 - front[..., 3:]) * colour
            total[..., channels] += passes[..., channels] * colour
        light += passes
    return total / light * (1 - look.darkening * (1 - light / colours.sum(axis=0)))


def psnr(picture, true):
    shown = [np.sqrt(each[..., :3].clip(0, 2)) for each in (picture[SCORED], true)]
    return -10 * np.log10(np.mean((shown[0] - shown[1]) ** 2))
