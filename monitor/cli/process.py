"""Settings for a process that is rocwatch's own. They must be made before NumPy is imported."""

import gc
import os
import re
import warnings
from importlib.util import find_spec
from pathlib import Path

_PROCESSOR = Path("/proc/cpuinfo")
_ZEN_4 = re.compile(r"AuthenticAMD\s+cpu family\s*: 25\b.*\bavx512f\b", re.DOTALL)
# As NumPy names them from 2.4 on, and before. It warns of the others, and passes over them.
_AVX_512 = "X86_V4 AVX512_SKX AVX512_CLX AVX512_CNL AVX512_ICL AVX512_SPR"


def tune_process() -> None:
    # rocwatch has no large matrices, and BLAS's idle threads would spin on the cores that it needs.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Results are many small objects with no cycles, which frequent collections would walk in vain.
    gc.set_threshold(100_000)
    if _sorts_slowly() and "NPY_ENABLE_CPU_FEATURES" not in os.environ:
        os.environ.setdefault("NPY_DISABLE_CPU_FEATURES", _AVX_512)
        warnings.filterwarnings("ignore", "During parsing environment variable")


def _sorts_slowly() -> bool:
    """On AMD's Zen 4, NumPy's AVX-512 sort takes five times as long as its AVX2 one."""
    numpy = find_spec("numpy")
    # A NumPy that was compiled for this processor cannot start without AVX-512. A wheel can.
    is_wheel = numpy and numpy.origin and Path(numpy.origin).parent.with_suffix(".libs").is_dir()
    if not (is_wheel and os.access(_PROCESSOR, os.R_OK)):
        return False
    with _PROCESSOR.open() as lines:
        return bool(_ZEN_4.search(lines.read(4_096)))
