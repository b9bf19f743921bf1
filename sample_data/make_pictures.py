"""Writes cat.png and its damaged copies: python sample_data/make_pictures.py. Needs scikit-image."""

from pathlib import Path

import numpy as np
from PIL import Image
from scipy.ndimage import convolve
from skimage import data, transform

FOLDER = Path(__file__).parent
NOISE, SHAKE_NOISE, LOST = 0.08, 0.01, 0.7


def save(name: str, levels: np.ndarray) -> None:
    Image.fromarray(np.round(255 * np.clip(levels, 0, 1)).astype(np.uint8)).save(FOLDER / name, optimize=True)


if __name__ == "__main__":
    random = np.random.default_rng(0)
    cat = transform.resize(data.chelsea()[10:, 60:420], (160, 200), anti_aliasing=True)
    save("cat.png", cat)
    save("cat_noisy.png", cat + random.normal(0, NOISE, cat.shape))
    shake = np.eye(7) / 7
    save("shake.png", shake / shake.max())
    save("cat_shaken.png", convolve(cat, shake[..., None]) + random.normal(0, SHAKE_NOISE, cat.shape))
    kept = random.random((*cat.shape[:2], 1)) > LOST
    save("cat_damaged.png", np.dstack([cat * kept, kept]))
