class CuMemAllocator:
    instance = None

    @staticmethod
    def get_instance():
        CuMemAllocator.instance = CuMemAllocator.instance or CuMemAllocator()
        return CuMemAllocator.instance
