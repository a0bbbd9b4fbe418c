import os
import subprocess
import sys

import pytest

PROGRAM = """
import os, pathlib, sys
from monitor.cli import process
process._PROCESSOR = pathlib.Path(sys.argv[1])
process.tune_process()
import numpy
assert numpy.sort([2.0, 1.0]).tolist() == [1.0, 2.0]
print(os.environ.get("NPY_DISABLE_CPU_FEATURES", "none"))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux says which processor it has.")
@pytest.mark.parametrize(
    ("family", "flags", "own", "expected"),
    [
        (25, "avx2 avx512f", {}, "AVX512_SKX"),
        (25, "avx2", {}, "none"),
        (26, "avx2 avx512f", {}, "none"),
        (25, "avx2 avx512f", {"NPY_DISABLE_CPU_FEATURES": "AVX512_SPR"}, "AVX512_SPR"),
    ],
)
def test_only_zen_4_sorts_without_avx_512(tmp_path, family, flags, own, expected):
    about = tmp_path / "cpuinfo"
    about.write_text(f"vendor_id\t: AuthenticAMD\ncpu family\t: {family}\nflags\t: {flags} sse\n")
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("NPY_")}
    command = [sys.executable, "-W", "error::ImportWarning", "-c", PROGRAM, about]

    ended = subprocess.run(command, env=inherited | own, capture_output=True, text=True)

    assert ended.stderr == ""
    assert expected in ended.stdout.split()
    assert not own or ended.stdout.split() == [expected]
