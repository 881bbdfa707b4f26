from types import SimpleNamespace

current_platform = SimpleNamespace(is_cuda_alike=lambda: True)
