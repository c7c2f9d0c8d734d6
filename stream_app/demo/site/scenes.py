"""A landscape for each video, across which the sun moves."""

from collections.abc import Iterator
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

Picture = NDArray[np.uint8]  # (HEIGHT, WIDTH, 3), in RGB

WIDTH, HEIGHT = 768, 432
RIDGES = 4
SUN_RADIUS = 30

# By topic: the top of the sky, the horizon, and the nearest ridge.
_COLOURS = {
    "news": ((44, 62, 120), (240, 128, 110), (28, 22, 52)),
    "sport": ((24, 128, 168), (214, 240, 170), (10, 62, 48)),
    "food": ((168, 62, 66), (255, 206, 120), (66, 26, 30)),
    "science": ((16, 14, 62), (150, 110, 226), (12, 10, 38)),
    "travel": ((34, 110, 196), (255, 214, 180), (14, 44, 76)),
}
_SUN = np.array([255, 248, 224], np.float32)


class Scene:
    """The same name always gives the same landscape."""

    def __init__(self, name: str, topic: str) -> None:
        random = np.random.default_rng(crc32(name.encode()))
        top, horizon, ground = np.clip(_COLOURS[topic] + random.uniform(-22, 22, (3, 3)), 0, 255)
        across, down = np.linspace(0, 1, WIDTH), np.linspace(0, 1, HEIGHT)[:, None]
        picture = _mix(top, horizon, np.minimum(1, down / 0.65).repeat(WIDTH, axis=1))
        self._sky = np.ones((HEIGHT, WIDTH))  # how much of each pixel no ridge covers
        for ridge in range(1, RIDGES + 1):
            waves = random.uniform(3, 8) * 2.1 ** np.arange(4)[:, None]
            outline = (np.sin(waves * across + random.uniform(0, 7, (4, 1))) / waves).sum(axis=0)
            covered = np.clip((down - 0.44 - 0.11 * ridge - 0.25 * outline) * HEIGHT, 0, 1)
            picture = _mix(picture, _mix(horizon, ground, np.array(0.2 + 0.8 * ridge / RIDGES)), covered)
            self._sky *= 1 - covered
        self._background: Picture = picture.astype(np.uint8)
        self._poster_moment = random.uniform(0.15, 0.85)

    def poster(self) -> Picture:
        return self._at(self._poster_moment)

    def frames(self, count: int) -> Iterator[Picture]:
        return map(self._at, np.linspace(0, 1, count))

    def _at(self, moment: float) -> Picture:
        """From sunrise at 0 to sunset at 1."""
        x, y = WIDTH * (0.1 + 0.8 * moment), HEIGHT * (0.58 - 0.42 * np.sin(np.pi * moment))
        rows, columns = (slice(int(centre) - SUN_RADIUS, int(centre) + SUN_RADIUS + 2) for centre in (y, x))
        down, across = np.ogrid[rows, columns]
        sun = np.clip(SUN_RADIUS - np.hypot(across - x, down - y), 0, 1) * self._sky[rows, columns]
        picture = self._background.copy()
        picture[rows, columns] = _mix(picture[rows, columns], _SUN, sun)
        return picture


def _mix(
    under: NDArray[np.number], over: NDArray[np.number], share: NDArray[np.number]
) -> NDArray[np.number]:
    return under + (over - under) * share[..., None]
