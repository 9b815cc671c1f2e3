"""Selection of the training device and precision."""

import torch


def get_device() -> str:
    return "cuda" if torch.cuda.is_available() else "cpu"


def enable_autocast(device_type: str) -> torch.autocast:
    """Use bfloat16 if the hardware supports it. Emulated bfloat16 is much slower than float32."""
    return torch.autocast(
        device_type, torch.bfloat16, enabled=device_type == "cuda" or torch.cpu._is_avx512_bf16_supported()
    )
