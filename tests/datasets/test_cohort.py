import numpy as np
import pandas as pd
import pytest

from survformula import datasets


def test_the_cohort_has_its_stated_layout_and_is_seeded():
    subjects, exposures = datasets.simulated_cohort(50)
    assert list(subjects) == ["id", "t", "d", "S", "SB", "LIPA", "MVPA", "age", "bmi", "adas", "X"]
    assert np.stack(subjects["X"]).shape == (50, 30)
    assert subjects[["S", "SB", "LIPA", "MVPA"]].sum(axis=1).to_numpy() == pytest.approx(1440)
    assert exposures["tz"].tolist() == list(range(10)) * 50
    pd.testing.assert_frame_equal(subjects, datasets.simulated_cohort(50)[0])
    assert not subjects["t"].equals(datasets.simulated_cohort(50, seed=2)[0]["t"])


def test_the_stated_effects_leave_martingale_residuals_with_no_trend():
    subjects, exposures = datasets.simulated_cohort(8000, seed=3)
    grid = np.linspace(0, 1, 30)
    slope = np.sqrt(2) * (0.8 * np.sin(0.5 * np.pi * grid) + 2 * np.sin(1.5 * np.pi * grid))
    age, bmi, adas, t, d = (subjects[name].to_numpy() for name in ("age", "bmi", "adas", "t", "d"))
    doses = exposures["z"].to_numpy().reshape(-1, 10)
    shares = [
        np.log(subjects[["S", "SB", "LIPA", "MVPA"]].to_numpy() / [480, 570, 360, 30])
        @ [0.2, 0.6, -0.3, -0.5],
        0.015 * (bmi - 26) ** 2,
        np.trapezoid(np.stack(subjects["X"]) * slope, grid),
        (0.4 + 0.025 * (age - 65)) * adas,
    ]
    expected = np.zeros(len(t))
    for start in np.arange(200) / 20:
        latency = start + 0.025 - np.arange(10)
        varying = 0.08 * np.exp(-latency[0] / 4) * (age - 65) + doses @ (
            0.5 * (1 - latency / 10) ** 3 * (latency > 0)
        )
        expected += np.exp(-3.6 + sum(shares) + varying) * np.clip(t - start, 0, 0.05)
    for covariate in [np.ones(len(t)), *shares, age - 65, doses[:, 0] - 0.8]:
        assert abs(covariate @ (d - expected)) < 3.5 * np.sqrt(covariate**2 @ d)
    assert ((d == 0) & (t < 10)).mean() == pytest.approx(0.15, abs=0.015)
