"""PyTorch with more than 1 GiB live. Each check gives its result, and the heap's figures."""

import os

import torch
import torch.multiprocessing as multiprocessing
from checks import MIB, check, main, on_snugalloc

os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"


def figures():
    """The peak is since the last call."""
    if not on_snugalloc():
        return {}
    import snugalloc

    stats = snugalloc.stats()
    snugalloc.reset_peak()
    return {"spilled": stats.spilled.peak, "held": stats.all.held.peak, "moves": stats.moves}


def whole_numbers(count):
    """Tensors of 64 MiB."""
    return [torch.randint(251, (16 * MIB,), dtype=torch.int32, device="cuda") for _ in range(count)]


def stir(tensor):
    tensor.mul_(7).add_(3).remainder_(251)


def work_on(tensors):
    for tensor in tensors:
        for _ in range(8):
            stir(tensor)


def fingerprint(tensor):
    """It depends on where each value is."""
    rows = tensor.view(-1, 4096).sum(1, dtype=torch.int32).cpu().long()
    return (rows * torch.arange(1, len(rows) + 1)).sum().item()


@check
def training():
    figures()
    with torch.device("cuda"):
        layers = [
            part for _ in range(24) for part in (torch.nn.Linear(2048, 2048), torch.nn.GELU())
        ]
        model = torch.nn.Sequential(*layers)
        for layer in model[::2]:  # So that the loss depends on the first layers too.
            torch.nn.init.kaiming_normal_(layer.weight)
        inputs, targets = torch.randn(2, 256, 2048)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-5)
    losses = []
    for _ in range(6):
        loss = torch.nn.functional.mse_loss(model(inputs), targets)
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        losses.append(loss.item())
    bits = [layer.weight.detach().view(torch.int32).sum().item() for layer in model[::2]]
    return {"result": [losses, bits], **figures()}


@check
def graph():
    figures()
    tensors, others = whole_numbers(4), whole_numbers(20)

    def step():
        for tensor, neighbour in zip(tensors, tensors[1:] + tensors[:1], strict=True):
            tensor.copy_((tensor + neighbour) % 251)

    step()
    captured = torch.cuda.CUDAGraph()
    with torch.cuda.graph(captured):
        step()
    before = figures()
    for _ in range(4):
        work_on(others)
        for _ in range(3):
            captured.replay()
    result = [fingerprint(tensor) for tensor in tensors + others]
    return {"result": result, "moves_at_capture": before.get("moves"), **figures()}


def receive(connection):
    tensors = connection.recv()
    while connection.recv() == "stir":
        seen = [fingerprint(tensor) for tensor in tensors]
        for tensor in tensors:
            stir(tensor)
        torch.cuda.synchronize()
        connection.send(seen)


@check
def sending():
    figures()
    context = multiprocessing.get_context("spawn")
    connection, theirs = context.Pipe()
    child = context.Process(target=receive, args=(theirs,), daemon=True)
    child.start()
    theirs.close()
    # No kernel has touched them, so the first has device pages and the last has host pages.
    tensors = [torch.empty(16 * MIB, dtype=torch.int32, device="cuda") for _ in range(24)]
    sent = [tensors[0], tensors[-1]]
    connection.send(sent)
    for tensor in tensors:
        tensor.random_(251)
    seen = []
    for _ in range(3):
        work_on(tensors)  # It would move the pages that the child has, if that were allowed.
        torch.cuda.synchronize()
        connection.send("stir")
        seen.append(connection.recv())
    connection.send("end")
    child.join()
    return {"result": [seen, [fingerprint(t) for t in tensors], child.exitcode], **figures()}


if __name__ == "__main__":
    main()
