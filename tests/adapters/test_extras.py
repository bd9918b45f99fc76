import subprocess
import sys

import pytest

import pybridge as pb


def test_importing_pybridge_imports_no_optional_library():
    code = "import sys, pybridge; print(sorted({'pyarrow', 'torch', 'keras', 'ray'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"


@pytest.mark.parametrize(
    ("library", "extra", "use"),
    [
        ("pyarrow", "arrow", lambda: pb.read_parquet("rows.parquet")),
        ("pyarrow", "arrow", lambda: pb.from_arrow(None)),
        ("pyarrow", "arrow", lambda: pb.to_arrow(None)),
        ("torch", "torch", lambda: pb.adapters.torch),
        ("keras", "keras", lambda: pb.adapters.keras),
        ("ray", "ray", lambda: pb.adapters.ray),
    ],
)
def test_a_missing_extra_is_named(monkeypatch, library, extra, use):
    monkeypatch.setitem(sys.modules, library, None)
    monkeypatch.delitem(sys.modules, f"pybridge.adapters.{library}", raising=False)
    monkeypatch.delitem(vars(pb.adapters), library, raising=False)
    with pytest.raises(pb.MissingExtraError, match=f"(?s)needs {library}.*{extra} extra"):
        use()
