import numpy as np
import pytest
from hypothesis import HealthCheck, settings

from poissoncodec import cli
from poissoncodec.models import MODELS

# The same examples on every run. There is no deadline, since the first example may compile the kernels.
settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")


@pytest.fixture
def rng():
    return np.random.default_rng(2024)


@pytest.fixture(params=MODELS)
def model(request):
    return request.param


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a command in an empty folder, checks its exit code, and returns what it printed."""
    monkeypatch.chdir(tmp_path)

    def call(line, *more, code=0):
        returned = cli.run([*line.split(), *map(str, more)])
        printed = capsys.readouterr()
        assert returned == code, printed.err
        return printed

    return call
