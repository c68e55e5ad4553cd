"""The GPU: finding it, checking its memory, and every copy to or from it."""

from collections.abc import Iterator
from contextlib import contextmanager
from subprocess import CalledProcessError

import numpy as np
import torch
import triton

from penchant.errors import SettingsError
from penchant.gpu import USE_CPU

# Left to itself, ptxas spills a few values to stay within 128 registers.
BUILD_OPTIONS = {"maxnreg": 168}

_OLDEST = (8, 0)  # the compute capability that Triton supports
_OLDEST_RELEASES = {torch: (2, 8), triton: (3, 4)}


class Card:
    """PyTorch's current GPU, or host memory when Triton interprets the kernels."""

    def __init__(self) -> None:
        _check_releases()
        self.interpreted = bool(triton.knobs.runtime.interpret)
        self.device = torch.device("cpu") if self.interpreted else _usable_gpu()

    def upload(self, array: np.ndarray) -> torch.Tensor:
        return torch.tensor(np.ascontiguousarray(array), device=self.device)

    def download(self, tensor: torch.Tensor, into: np.ndarray | None = None) -> np.ndarray:
        """Copy a tensor to the host, waiting for the work queued so far."""
        if into is None:
            return tensor.cpu().numpy()
        torch.from_numpy(into).copy_(tensor)
        return into

    def empty(self, *shape: int, dtype: torch.dtype = torch.float32) -> torch.Tensor:
        return torch.empty(shape, dtype=dtype, device=self.device)

    def free_bytes(self) -> float:
        if self.interpreted:
            return float("inf")
        cached = torch.cuda.memory_reserved(self.device) - torch.cuda.memory_allocated(self.device)
        return torch.cuda.mem_get_info(self.device)[0] + cached

    def require_memory(self, needed: int, job: str) -> None:
        if needed > (free := self.free_bytes()):
            raise SettingsError(
                f"{job} needs about {needed / 2**30:,.2f} GiB of GPU memory, and "
                f"{free / 2**30:,.2f} GiB is free. Use fewer factors or a larger GPU, or {USE_CPU}"
            )

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Make this the current GPU, and report running out of memory plainly.

        Triton launches on the current GPU, which a callback or another thread may have moved.
        """
        try:
            with torch.cuda.device(self.device.index if self.device.type == "cuda" else -1):
                yield
        except RuntimeError as error:
            # Loading a kernel takes memory too, and the driver's refusal has no class of its own.
            if not isinstance(error, torch.OutOfMemoryError) and "out of memory" not in str(error):
                raise
            raise SettingsError(
                f"The GPU ran out of memory. Stop other programs that use it, or {USE_CPU}"
            ) from error


def _check_releases() -> None:
    """Refuse an old PyTorch or Triton, which may be there without the extra."""
    for package, oldest in _OLDEST_RELEASES.items():
        if tuple(map(int, package.__version__.split(".")[:2])) < oldest:
            raise SettingsError(
                f'device="cuda" needs {package.__name__} {_dotted(oldest)} or later, and '
                f"{package.__version__} is installed. Install Penchant's [gpu] extra, or {USE_CPU}"
            )


def _dotted(version: tuple[int, int]) -> str:
    return ".".join(map(str, version))


def _usable_gpu() -> torch.device:
    if torch.version.cuda is None:
        raise SettingsError(
            f'device="cuda" needs a CUDA build of PyTorch, and {torch.__version__} is not one. '
            f"Install one on a machine with an NVIDIA GPU, or {USE_CPU}"
        )
    if not torch.cuda.is_available():
        raise SettingsError(
            'device="cuda" found no NVIDIA GPU. Check the driver with nvidia-smi, and '
            f"CUDA_VISIBLE_DEVICES, or {USE_CPU}"
        )
    try:
        device = torch.device("cuda", torch.cuda.current_device())
        capability = torch.cuda.get_device_capability(device)
        if capability >= _OLDEST:
            # The first work fails on a card that is full, reserved, or too new for this PyTorch.
            torch.ones(1, device=device)
    except RuntimeError as error:
        cause = str(error).partition("\n")[0].rstrip(".")
        raise SettingsError(
            f"The GPU could not be started: {cause}. Check with nvidia-smi that it is free, and "
            f"that this PyTorch supports it, or {USE_CPU}"
        ) from error
    if capability < _OLDEST:
        found, oldest = _dotted(capability), _dotted(_OLDEST)
        raise SettingsError(
            f"This GPU has compute capability {found}, and {oldest} or later is needed. "
            f"Choose another with CUDA_VISIBLE_DEVICES, or {USE_CPU}"
        )
    try:
        triton.runtime.driver.active.get_current_target()  # builds Triton's C module
    except (AssertionError, CalledProcessError, OSError, RuntimeError) as error:
        raise SettingsError(
            f"Triton could not start: {str(error).strip().rstrip('.'):.300}. It needs a C "
            "compiler, Python's headers, libcuda.so.1 and a cache folder that it can write to "
            f"(TRITON_CACHE_DIR). Supply what is missing, or {USE_CPU}"
        ) from error
    return device
