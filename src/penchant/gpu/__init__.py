"""Training and ranking on an NVIDIA GPU. Arrays in, arrays out; the modules import PyTorch."""

import platform
from typing import TYPE_CHECKING

from penchant.errors import SettingsError
from penchant.extras import require_extra

if TYPE_CHECKING:
    from penchant.gpu.card import Card

MAX_FACTORS = 512
USE_CPU = 'use device="cpu" (--device cpu).'


def wants_gpu(device: object) -> bool:
    if not isinstance(device, str) or device not in ("cpu", "cuda"):
        raise SettingsError(
            f'device must be "cpu" or "cuda"; got {device!r:.80}. '
            "CUDA_VISIBLE_DEVICES chooses among several GPUs."
        )
    return device == "cuda"


def find_card() -> "Card":
    """Find the GPU, or say why not. After that, the package's modules can be imported."""
    if platform.system() != "Linux":
        raise SettingsError(
            f'device="cuda" needs Triton, which runs on Linux only. Move to Linux, or {USE_CPU}'
        )
    require_extra("gpu", "torch", "triton")
    from penchant.gpu.card import Card

    return Card()
