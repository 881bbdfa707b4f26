"""The stand-in for torch_memory_saver."""
