"""What compiling against a PyTorch takes. This does not import it."""

from pathlib import Path

from . import headers
from .builder import Recipe
from .ready import Torch

_ADAPTERS = Path(__file__).parent


def for_cuda(torch: Torch, cuda_version: str) -> Recipe:
    major = int(cuda_version.split(".")[0])
    return for_cuda_with(torch, headers.for_cuda(major, torch.folder.parent))


def for_cuda_with(torch: Torch, includes: list[Path]) -> Recipe:
    # The runtime's symbols stay undefined: PyTorch has loaded its own copy for all to see.
    return _recipe("torch_cuda", torch, includes, ("c10", "c10_cuda", "torch_cpu"))


def for_rocm(torch: Torch, hip_version: str) -> Recipe:
    includes = headers.for_hip(int(hip_version.split(".")[0]), torch.folder.parent)
    libraries = ("c10", "c10_hip", "torch_cpu", "torch_hip")
    return _recipe("torch_cuda", torch, includes, libraries, "-DUSE_ROCM", "-D__HIP_PLATFORM_AMD__")


def for_xpu(torch: Torch) -> Recipe:
    # SYCL's symbols are found through c10_xpu, which links to the runtime that PyTorch uses.
    libraries = ("c10", "c10_xpu", "torch_xpu", "torch_python")
    quiet = "-DSYCL_DISABLE_FSYCL_SYCLHPP_WARNING"
    return _recipe("torch_xpu", torch, headers.for_sycl(), libraries, quiet)


def for_autograd(torch: Torch) -> Recipe:
    return _recipe("torch_autograd", torch, [], ("c10", "torch_cpu"))


def _recipe(
    name: str, torch: Torch, includes: list[Path], libraries: tuple[str, ...], *flags: str
) -> Recipe:
    # conda's package links to the environment's libraries, and has its headers beside those.
    installed = (torch.folder / "lib" / "libc10.so").resolve().parents[1] / "include"
    return Recipe(
        name=name,
        sources=_ADAPTERS / name,
        target=f"PyTorch {torch.version}",
        identity=torch.commit,
        flags=(f"-D_GLIBCXX_USE_CXX11_ABI={int(torch.cxx11_abi)}", *flags),
        includes=tuple(dict.fromkeys([torch.folder / "include", *includes, installed])),
        libraries=tuple(torch.folder / "lib" / f"lib{library}.so" for library in libraries),
    )
