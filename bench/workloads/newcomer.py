"""Makes a context and one tensor, and prints how that went as JSON."""

import json
import time

import torch

SIZE = 256 << 20


def main() -> None:
    began = time.perf_counter()
    try:
        last = torch.ones(SIZE, dtype=torch.uint8, device="cuda")[-1].item()
        answer = {"outcome": "complete" if last == 1 else "wrong bytes"}
    except RuntimeError as error:
        outcome = "out of memory" if "out of memory" in str(error) else type(error).__name__
        answer = {"outcome": outcome, "message": str(error)}
    print(json.dumps({"ms": (time.perf_counter() - began) * 1e3, **answer}))


if __name__ == "__main__":
    main()
