"""PyTorch on the pluggable allocator, and the limits that docs/pytorch.md states."""

import importlib.util
import os
import sys
import unittest
from pathlib import Path

LIBRARY = Path(os.environ.get("SNUG_BUILD", "build")) / "lib" / "libsnugalloc.so"
SKIPPED = 77

if importlib.util.find_spec("torch"):
    import torch
else:
    torch = None


class Pluggable(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        memory = torch.cuda.memory
        memory.change_current_allocator(
            memory.CUDAPluggableAllocator(str(LIBRARY), "snug_torch_malloc", "snug_torch_free")
        )

    def test_gradients_match_the_cpu(self):
        torch.manual_seed(0)
        weight, inputs = torch.randn(2, 700, 700, dtype=torch.float64)
        gradients = []
        for device in ("cpu", "cuda"):
            w = weight.to(device, copy=True).requires_grad_()
            (inputs.to(device) @ w).tanh().square().sum().backward()
            gradients.append(w.grad.cpu())
        torch.testing.assert_close(*gradients)

    def test_out_of_memory_raises_and_the_next_tensor_works(self):
        kept = torch.ones(1 << 28, device="cuda")
        with self.assertRaisesRegex(
            RuntimeError, r"^CUDA out of memory\. snugalloc: .* live 1\.\d"
        ):
            torch.empty(torch.cuda.mem_get_info()[1], dtype=torch.uint8, device="cuda")
        self.assertEqual((kept + 1).min().item(), 2)

    def test_streams_that_run_ahead_keep_their_own_tensors(self):
        streams = [torch.cuda.Stream() for _ in range(4)]
        sums = []
        for turn in range(200):
            with torch.cuda.stream(streams[turn % 4]):
                count = (1 + turn * 7 % 40) << 20
                values = torch.full((count,), turn, device="cuda")
                torch.cuda._sleep(2_000_000)
                sums.append((values.sum(), turn * count))
        torch.cuda.synchronize()
        self.assertEqual([found.item() for found, _ in sums], [wanted for _, wanted in sums])

    def test_allocating_during_capture_raises(self):
        ones = torch.ones(8, device="cuda")
        with self.assertRaisesRegex(RuntimeError, "capturing a graph"):  # noqa: SIM117
            with torch.cuda.graph(torch.cuda.CUDAGraph()):
                ones.add_(1)
                torch.empty(8, device="cuda")
        self.assertEqual(ones.sum().item(), 8)

    def test_statistics_and_sharing_raise(self):
        tensor = torch.ones(8, device="cuda")
        with self.assertRaises(RuntimeError):
            torch.cuda.memory_stats()
        with self.assertRaises(RuntimeError):
            tensor.untyped_storage()._share_cuda_()


if __name__ == "__main__":
    if torch is None or not torch.cuda.is_available():
        print("Skipped: this needs PyTorch and an NVIDIA GPU")
        sys.exit(SKIPPED)
    unittest.main()
