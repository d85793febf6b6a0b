import os
from pathlib import Path

import numpy as np
import pytest

EXAMPLES = Path(__file__).parent.parent / "examples" / "data"


@pytest.fixture(scope="session")
def public_data():
    folder = os.environ.get("STEEPEST_DATA")
    if not folder:
        pytest.skip("STEEPEST_DATA does not name the folder of public data")
    return Path(folder)


def _example(name):
    tables = [
        np.loadtxt(EXAMPLES / f"{name}_{part}.csv", delimiter=",", skiprows=1)
        for part in ("train", "test")
    ]
    return [array for table in tables for array in (table[:, :-1], table[:, -1])]


@pytest.fixture
def plane():
    """X, y, X_test, y_test for y = 3 + 2·x1 − 1.5·x2 + noise."""
    return _example("plane")


@pytest.fixture
def flats():
    """X, y, X_test, y_test for price = 5 + 0.9·area − 0.4·age − 6·km + noise."""
    return _example("flats")
