"""The kernels, compiled once for each instruction set. With no compiler the install goes on without them."""

import platform
from pathlib import Path

from setuptools import Extension, setup

KERNELS = Path("sparsecli/kernels")
# Sums are reordered only where a loop asks for it, so one machine always gives the same bits.
FLAGS = ["-O3", "-g0", "-fopenmp-simd", "-fno-math-errno", "-fno-trapping-math", "-fvisibility=hidden"]
INSTRUCTION_SETS = {"baseline": []}
if platform.machine() == "x86_64":
    INSTRUCTION_SETS["avx2"] = ["-mavx2", "-mfma"]
    INSTRUCTION_SETS["avx512"] = ["-mavx512f", "-mavx512dq", "-mfma", "-mprefer-vector-width=512"]

setup(
    ext_modules=[
        Extension(
            f"sparsecli.kernels._{name}",
            sorted(path.as_posix() for path in KERNELS.glob("*.c")),
            depends=sorted(path.as_posix() for path in KERNELS.glob("*.h")),
            define_macros=[("BUILD", f"_{name}")],
            # Python's own flags make signed overflow wrap, which stops loops from being vectorised.
            extra_compile_args=[*FLAGS, "-fno-wrapv", *flags],
            libraries=["m"],
            optional=True,
            py_limited_api=True,
        )
        for name, flags in INSTRUCTION_SETS.items()
    ],
    options={"bdist_wheel": {"py_limited_api": "cp311"}},
)
