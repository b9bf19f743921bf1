"""The default reconstruction of public scans, against BART 0.8 at the best of four weights."""

import h5py
import numpy as np
import pytest

import sparsecli

pytestmark = pytest.mark.real_data

# PSNR and HFEN, from `benchmarks/reconstruct.py quality`.
BART = {
    "brain8_r4": (27.34, 0.3363),
    "brain8_e4": (30.22, 0.2285),
    "brain8_p7": (33.87, 0.0785),
    "head8_r4": (34.43, 0.3644),
    "head8_e4": (40.90, 0.1361),
    "head8_p7": (42.84, 0.0683),
    "t2brain4_r4": (25.71, 0.5212),
    "t2brain4_e4": (32.54, 0.2121),
    "t2brain4_p7": (35.44, 0.0705),
    "gre16_r4": (29.70, 0.2279),
    "gre16_e4": (36.56, 0.0835),
    "gre16_p7": (40.70, 0.0239),
}


def scores(folder, case):
    with (
        h5py.File(folder / f"mri/masked/{case}.h5") as scan,
        h5py.File(folder / f"mri/{case[:-3]}.h5") as full,
    ):
        return sparsecli.reconstruct(
            scan["kspace"], mask=scan["mask"], reference=full["reconstruction_rss"]
        ).metrics


def test_the_default_beats_a_tuned_bart(shared_data):
    ours = np.array(
        [[metrics["psnr"], metrics["hfen"]] for metrics in (scores(shared_data, case) for case in BART)]
    )
    theirs = np.array(list(BART.values()))
    assert (ours[:, 0] - theirs[:, 0]).min() > 0.5
    assert (ours[:, 0] - theirs[:, 0]).mean() > 3
    assert (ours[:, 1] / theirs[:, 1]).mean() < 0.72


@pytest.mark.parametrize(("case", "least"), [("alias8_r4", 7), ("sag1_r4", 1.5)])
def test_folded_and_single_coil_scans_beat_zero_filling(shared_data, case, least):
    metrics = scores(shared_data, case)
    assert metrics["psnr"] > metrics["zero_filled_psnr"] + least
