"""A program that uses PyTorch before, during and after our loads is unharmed.

It calls libvips through ctypes, since a GPU host may have PyTorch but no pyvips.
"""

import ctypes
import os
import sys
import threading
from pathlib import Path

SKIP = 77
SAMPLE = Path(__file__).resolve().parents[1] / "data/sample.jph"

try:
    import torch  # type: ignore[import-not-found]
except ImportError:
    print("skipped: no PyTorch")
    sys.exit(SKIP)


def open_libvips() -> ctypes.CDLL:
    vips = ctypes.CDLL("libvips.so.42")
    vips.vips_image_new_from_file.restype = ctypes.c_void_p
    vips.vips_image_write_to_memory.restype = ctypes.c_void_p
    vips.vips_error_buffer.restype = ctypes.c_char_p
    assert vips.vips_init(b"test") == 0
    vips.vips_cache_set_max(0)
    assert vips.g_module_open(os.environb[b"HTJ2K_MODULE"], 0)
    return vips


def load(vips: ctypes.CDLL, engine: str) -> bytes:
    size = ctypes.c_size_t()
    image = ctypes.c_void_p(vips.vips_image_new_from_file(f"{SAMPLE}[engine={engine}]".encode(), None))
    assert image, vips.vips_error_buffer()
    memory = ctypes.c_void_p(vips.vips_image_write_to_memory(image, ctypes.byref(size)))
    assert memory, vips.vips_error_buffer()
    pixels = ctypes.string_at(memory, size.value)
    vips.g_free(memory)
    vips.g_object_unref(image)
    return pixels


def current_context() -> int | None:
    context = ctypes.c_void_p()
    assert ctypes.CDLL("libcuda.so.1").cuCtxGetCurrent(ctypes.byref(context)) == 0
    return context.value


def main() -> None:
    if not torch.cuda.is_available():
        print("skipped: no device")
        sys.exit(SKIP)

    numbers = torch.arange(1 << 20, device="cuda")
    tripled = (numbers * 3).cpu()
    context = current_context()
    vips = open_libvips()
    expected = load(vips, "cpu")

    # Our start, allocations and waits all happen while PyTorch captures a graph.
    results: list[bytes] = []
    loader = threading.Thread(target=lambda: results.extend(load(vips, "cuda") for _ in range(5)))
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        replayed = numbers * 3
        loader.start()
        loader.join()
    assert results == [expected] * 5

    for _ in range(20):
        graph.replay()
        assert load(vips, "cuda") == expected
        assert current_context() == context
        assert torch.equal(replayed.cpu(), tripled)
    torch.cuda.empty_cache()
    assert torch.equal((numbers * 3).cpu(), tripled)
    assert load(vips, "cuda") == expected
    print("PyTorch and the loads both gave the right results")


if __name__ == "__main__":
    main()
