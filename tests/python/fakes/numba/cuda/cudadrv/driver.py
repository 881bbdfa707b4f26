from types import SimpleNamespace

driver = SimpleNamespace(devices={})
