"""What a run trains on, and the precision and settings that suit it."""

import ctypes
import os
import platform
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from deep_prototypes.errors import InputError

# By default glibc hands each freed feature map back to the kernel, and faults it in again.
# Each setting's environment variable, its number for `mallopt`, and its value.
_ALLOCATOR = {
    "MALLOC_TRIM_THRESHOLD_": (-1, 2**31 - 1),
    "MALLOC_MMAP_MAX_": (-4, 0),
    "MALLOC_ARENA_MAX": (-8, 1),
}
ALLOCATOR_ENVIRONMENT = {name: str(value) for name, (_, value) in _ALLOCATOR.items()}


@dataclass(frozen=True)
class Device:
    name: str
    is_gpu: bool
    precision: str

    def __str__(self) -> str:
        return f"{self.name}, {self.precision}"


@cache
def _cpu_info() -> str:
    path = Path("/proc/cpuinfo")
    return path.read_text() if path.exists() else ""


def has_native_bfloat16() -> bool:
    """Whether TensorFlow has oneDNN's bfloat16 kernels on this CPU. Its own are several times slower."""
    return os.environ.get("TF_ENABLE_ONEDNN_OPTS") == "1" and bool(
        re.search("avx512_bf16|amx_bf16", _cpu_info())
    )


def cores() -> int:
    """The cores that this process may use, within its CPU affinity and its container's quota."""
    from joblib import cpu_count

    return cpu_count()


def tune_allocator() -> None:
    """`ALLOCATOR_ENVIRONMENT` for a running process. It cannot be undone, so only the command calls it."""
    if platform.libc_ver()[0] == "glibc":
        for number, value in _ALLOCATOR.values():
            ctypes.CDLL(None).mallopt(number, value)


def prepare_process() -> None:
    """Settings that must be in place before the backend loads."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    os.environ.setdefault("TF_NUM_INTRAOP_THREADS", str(cores()))
    if "avx2" in _cpu_info():
        os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")


def load_backend() -> str:
    """Import Keras, without the start-up notices that TensorFlow prints whatever its log level."""
    prepare_process()
    stderr = os.dup(2)
    try:
        with Path(os.devnull).open("w") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        import keras
    except ModuleNotFoundError as error:
        raise InputError(
            f"Keras cannot load its backend ({error}). Install the `study` extra for TensorFlow, "
            "or install JAX and set KERAS_BACKEND=jax."
        ) from None
    finally:
        os.dup2(stderr, 2)
        os.close(stderr)
    return keras.backend.backend()


def _gpu(backend: str) -> tuple[str, int] | None:
    """The first GPU's name and major compute capability."""
    if backend == "tensorflow":
        import tensorflow as tf

        for gpu in tf.config.list_physical_devices("GPU"):
            details = tf.config.experimental.get_device_details(gpu)
            return details.get("device_name", "GPU"), details.get("compute_capability", (0,))[0]
    elif backend == "jax":
        import jax

        if (first := jax.devices()[0]).platform == "gpu":
            major = str(getattr(first, "compute_capability", "")).partition(".")[0]
            return first.device_kind, int(major) if major.isdigit() else 0
    return None


def find_device(backend: str, precision: str) -> Device:
    if gpu := _gpu(backend):
        name, capability = gpu
        best = "mixed_bfloat16" if capability >= 8 else "mixed_float16" if capability == 7 else "float32"
    else:
        model = re.search(r"model name\s*: (.+)", _cpu_info())
        threads = int(os.environ.get("TF_NUM_INTRAOP_THREADS") or 0) or cores()
        name = f"{model[1] if model else platform.machine()} CPU, {threads} thread{'s' * (threads != 1)}"
        best = "mixed_bfloat16" if backend == "tensorflow" and has_native_bfloat16() else "float32"
    return Device(name, gpu is not None, best if precision == "auto" else precision)
