"""Sleep behind other projects' interfaces: torch_memory_saver's, and vLLM's. Not public."""
