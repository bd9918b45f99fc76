import pytest

from tests.peers.processes import run_python


@pytest.mark.parametrize("backend", ["torch", "tensorflow"])
def test_keras(backend):
    run_python("-m", "pytest", "-q", "tests/peers/keras_checks.py", KERAS_BACKEND=backend)
