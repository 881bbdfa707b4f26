"""The stand-in for torch_memory_saver, in the ways that serving engines use it."""

import warnings

import torch
from checks import MIB, all_equal, check, gpu_bytes, main, stall
from torch_memory_saver import torch_memory_saver as saver

import snugalloc


def released_by_pause(tag):
    torch.cuda.empty_cache()
    before = torch.cuda.memory_reserved()
    saver.pause(tag)
    return before - torch.cuda.memory_reserved()


def overwrite_free_memory():
    gpu_bytes(512 * MIB, 255)
    torch.cuda.empty_cache()


@check
def graphs_that_share_a_pool_replay_after_a_pause():
    pool, source = torch.cuda.graph_pool_handle(), torch.ones(32 * MIB, device="cuda")
    graphs, sums = [torch.cuda.CUDAGraph() for _ in range(2)], []
    for factor, graph in enumerate(graphs, 2):
        with saver.cuda_graph(cuda_graph=graph, pool=pool, tag="shared"):
            sums.append((source * factor).mean())
    assert released_by_pause("shared") >= 128 * MIB
    overwrite_free_memory()
    saver.resume("shared")
    for factor, graph in enumerate(graphs, 2):
        graph.replay()
        assert sums[factor - 2].item() == factor


@check
def a_graphs_backup_has_what_only_the_graph_refers_to():
    graph, result = torch.cuda.CUDAGraph(), gpu_bytes(8 * MIB)
    with saver.cuda_graph(graph, tag="state", enable_cpu_backup=True):
        state = gpu_bytes(8 * MIB)
        result.copy_(state)
    state.fill_(7)
    del state
    assert released_by_pause("state") >= 8 * MIB
    overwrite_free_memory()
    saver.resume("state")
    graph.replay()
    assert all_equal(result, 7)


@check
def other_graphs_and_products_work_during_a_pause():
    matrix = torch.ones(64, 64, device="cuda")
    paused, other = torch.cuda.CUDAGraph(), torch.cuda.CUDAGraph()
    with saver.region("first"):
        matrix @ matrix
    with saver.cuda_graph(paused, tag="first"):
        torch.rand(64, 64, device="cuda") @ matrix
    with torch.cuda.graph(other):
        product = (torch.rand(64, 64, device="cuda") + 1).floor() @ matrix
    saver.pause("first")
    other.replay()
    assert torch.allclose(product, matrix @ matrix, atol=2)
    saver.resume("first")


@check
def a_region_goes_before_an_outer_pool_or_capture():
    outer, graph = torch.cuda.MemPool(), torch.cuda.CUDAGraph()
    with torch.cuda.use_mem_pool(outer), saver.region("inner", enable_cpu_backup=True):
        first = gpu_bytes(4 * MIB, 1)
    with saver.cuda_graph(graph, tag="inner"), saver.region("inner", enable_cpu_backup=True):
        second = gpu_bytes(4 * MIB, 2)
    with saver.region("inner"), saver.disable():
        awake = gpu_bytes(4 * MIB, 3)
    graph.replay()
    saver.pause("inner")
    assert all_equal(saver.get_cpu_backup(first), 1) and all_equal(saver.get_cpu_backup(second), 2)
    assert all_equal(awake, 3)
    saver.resume("inner")
    graph.replay()


@check
def a_shared_pool_that_cannot_do_as_asked_is_named():
    def capture(pool, **region):
        graph = torch.cuda.CUDAGraph()
        with saver.cuda_graph(graph, pool, **region) if region else torch.cuda.graph(graph, pool):
            gpu_bytes(MIB, 1)
        return graph

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        plain = capture(None)
        capture(plain.pool(), tag="late")
        assert any("outside any region" in str(each.message) for each in caught)
        lossy = capture(None, tag="late")
        try:
            capture(lossy.pool(), tag="late", enable_cpu_backup=True)
        except snugalloc.Error as error:
            assert "would lose its contents" in str(error)
        else:
            raise AssertionError("the capture was not refused")


@check
def a_pause_saves_what_other_streams_are_still_writing():
    kinds = [{}, {"cpu_backup_backend": "mmap"}]
    kinds = [{"enable_cpu_backup": True} | each for each in kinds] + [{"enable_disk_backup": True}]
    for kind in kinds:
        with saver.region("busy", **kind):
            tensor = gpu_bytes(16 * MIB, 1)
        torch.cuda.synchronize()
        with torch.cuda.stream(torch.cuda.Stream()):
            stall()
            tensor.fill_(2)
        saver.pause("busy")
        overwrite_free_memory()
        saver.resume("busy")
        with torch.cuda.stream(torch.cuda.Stream()):
            assert all_equal(tensor, 2)
        del tensor


@check
def backups_have_the_type_and_shape_of_any_view():
    with saver.region("views", enable_cpu_backup=True):
        flat = torch.randn(4096, device="cuda").bfloat16()
    views = [flat, flat[3:99].view(4, 1, 24), flat[7], flat.view(torch.uint8)[1:]]
    expected = [view.cpu() for view in views]
    saver.pause("views")
    found = [saver.get_cpu_backup(view, zero_copy=True) for view in views]
    assert found[0].is_pinned()
    saver.resume("views")
    assert all(map(torch.equal, found, expected))


@check
def a_pause_during_a_capture_is_refused_and_harmless():
    with saver.region("captured", enable_cpu_backup=True):
        tensor = gpu_bytes(MIB, 1)
    graph, refusal = torch.cuda.CUDAGraph(), ""
    with torch.cuda.graph(graph):
        tensor += 1
        try:
            saver.pause("captured")
        except snugalloc.UnsupportedError as error:
            refusal = str(error)
    graph.replay()
    assert "being captured" in refusal and all_equal(tensor, 2)


if __name__ == "__main__":
    main()
