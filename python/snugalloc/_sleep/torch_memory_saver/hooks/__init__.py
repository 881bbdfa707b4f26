"""The stand-in hooks nothing. This holds a name that programs import."""
