import pkgutil


class CuMemBackend:
    pass


class SleepModeBackendFactory:
    @classmethod
    def register_backend(cls, name, module, attribute):
        if hasattr(cls, name):
            raise ValueError(name)
        setattr(cls, name, lambda: pkgutil.resolve_name(f"{module}:{attribute}")())
