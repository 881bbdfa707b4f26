"""What the plug-in asks of vLLM."""
