"""Finding a vendor's headers, with or without its toolkit."""

import os
import re
import shutil
import sys
from pathlib import Path

from .._errors import InstallError

_SYSTEM = Path("/usr")


def for_cuda(major: int, site_packages: Path) -> list[Path]:
    """The include folders of a CUDA runtime of this major version."""
    sites = _sites(site_packages)
    wheels = [
        site / "nvidia" / package / "include"
        for site in sites
        for package in (f"cu{major}", "cuda_runtime")
    ]
    chosen = [root / "include" for root in _from_environment("CUDA_HOME", "CUDA_PATH")]
    candidates = [*chosen, *wheels, *_toolkits(major)]
    runtimes = [folder for folder in candidates if _cuda_major(folder) == major]

    # NVIDIA's runtime wheel lacks crt/, which only defines macros. Triton comes with a copy.
    spares = [
        site / folder
        for folder in ("nvidia/cuda_nvcc/include", "triton/backends/nvidia/include")
        for site in sites
    ]
    choices = [[runtime] for runtime in runtimes]
    choices += [[runtime, spare] for runtime in runtimes for spare in spares]
    for folders in choices:
        if (folders[-1] / "crt/host_defines.h").is_file():
            return folders + [cccl for cccl in [folders[0] / "cccl"] if cccl.is_dir()]

    if major >= 13:
        packages = f"'nvidia-cuda-runtime=={major}.*' 'nvidia-cuda-crt=={major}.*'"
    else:
        packages = f"nvidia-cuda-runtime-cu{major} nvidia-cuda-nvcc-cu{major}"
    raise InstallError(
        f"snugalloc's adapter needs the headers of CUDA {major}, which this PyTorch is built for. "
        f"Run: pip install {packages}, or set CUDA_HOME to a toolkit of that version."
    )


def for_hip(major: int, site_packages: Path) -> list[Path]:
    """The include folder of a HIP runtime of this major version."""
    # PyTorch for ROCm installs Triton, which has a copy of the headers.
    packages = ("_rocm_sdk_core", "_rocm_sdk_devel", "triton/backends/amd")
    roots = _from_environment("ROCM_PATH", "ROCM_HOME", "HIP_PATH")
    roots += [site / package for package in packages for site in _sites(site_packages)]
    roots += [*sorted(Path("/opt").glob("rocm*")), Path(sys.prefix), _SYSTEM]
    for root in roots:
        if _defined(root / "include/hip/hip_version.h", "HIP_VERSION_MAJOR") == major:
            return [root / "include"]
    raise InstallError(
        f"snugalloc's adapter needs the headers of ROCm {major}, which this PyTorch is built for. "
        "Install the Triton that it asks for, or set ROCM_PATH to an SDK of that version."
    )


def for_sycl() -> list[Path]:
    # PyTorch for Intel GPUs brings Intel's runtime wheel, which installs into the prefix.
    for root in (Path(sys.prefix), *_from_environment("SYCL_ROOT", "CMPLR_ROOT")):
        if (root / "include/sycl/sycl.hpp").is_file():
            return [root / "include"]
    raise InstallError(
        "snugalloc's adapter needs SYCL's headers. Install the intel-sycl-rt that this PyTorch "
        "asks for, or set SYCL_ROOT to the folder that holds include/sycl."
    )


def _sites(first: Path) -> list[Path]:
    return [first, *(Path(folder) for folder in sys.path if folder)]


def _from_environment(*names: str) -> list[Path]:
    return [Path(os.environ[name]).absolute() for name in names if os.environ.get(name)]


def _toolkits(major: int) -> list[Path]:
    roots = [_SYSTEM / "local/cuda", *sorted(_SYSTEM.glob(f"local/cuda-{major}*"))]
    if nvcc := shutil.which("nvcc"):
        roots.append(Path(nvcc).resolve().parent.parent)
    conda = [*Path(sys.prefix).glob("targets/*"), Path(sys.prefix)]
    return [root / "include" for root in (*conda, *roots, _SYSTEM)]


def _cuda_major(folder: Path) -> int:
    return _defined(folder / "cuda_runtime_api.h", "CUDART_VERSION") // 1000


def _defined(header: Path, macro: str) -> int:
    """Zero if there is no such header or macro."""
    try:
        text = header.read_bytes()
    except OSError:
        return 0
    value = re.search(rb"#define\s+%s\s+(\d+)" % macro.encode(), text)
    return int(value[1]) if value else 0
