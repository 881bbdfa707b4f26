"""Case 25: libraries that would register or export mapped pages wrongly."""

import json
import sys
from types import SimpleNamespace

import pytest

from snugalloc import UnsupportedError
from snugalloc.adapters import torch_nccl

SHOW = "import json, os; print(json.dumps(dict(os.environ)))"


def environment(box, **env):
    done = box.run(SHOW, **env)
    return json.loads(done.stdout), done.stderr


def test_their_unsafe_defaults_are_switched_off_without_a_word(box):
    env, said = environment(box)
    assert env["NCCL_GRAPH_REGISTER"] == env["OMPI_MCA_btl_smcuda_use_cuda_ipc"] == "0"
    assert (env["UCX_TLS"], env["UCX_CUDA_COPY_REG_WHOLE_ALLOC"]) == ("^cuda_ipc", "off")
    assert said == ""


def test_install_does_the_same(box):
    source = "import os, snugalloc; snugalloc.install(); print(os.environ['NCCL_GRAPH_REGISTER'])"
    assert box.python(source).stdout == "0\n"


@pytest.mark.parametrize(
    ("name", "given", "safe"),
    [
        ("NCCL_GRAPH_REGISTER", "1", "0"),
        ("TORCH_NCCL_USE_TENSOR_REGISTER_ALLOCATOR_HOOK", "True", "0"),
        ("UCX_TLS", "all", "^cuda_ipc"),
        ("UCX_TLS", "^tcp", "^tcp,cuda_ipc"),
        ("UCX_TLS", "rc,cuda", "rc,cuda_copy"),
        ("UCX_TLS", "rc,cuda_copy,cuda_ipc", "rc,cuda_copy"),
        ("UCX_TLS", "rc,cuda_copy", "rc,cuda_copy"),
    ],
)
def test_a_users_value_is_changed_only_if_it_must_be_and_then_openly(box, name, given, safe):
    env, said = environment(box, **{name: given})
    assert env[name] == safe
    assert said.count(name) == (given != safe)


def test_plain_allocations_need_none_of_it(box):
    env, _ = environment(box, SNUGALLOC_CONF="backend:sim, strategy:segments", UCX_TLS="all")
    assert env["UCX_TLS"] == "all"
    assert "NCCL_GRAPH_REGISTER" not in env


class Adapter:
    hides = False

    def snug_torch_prepare_to_register(self, _first, _second, symmetric):
        return int(not symmetric.value)

    def snug_torch_hide_pages(self, hide):
        self.hides = hide.value


def test_nccl_sees_no_page_of_a_pool_and_the_user_is_told_once(monkeypatch, capsys):
    adapter = Adapter()

    class Group:
        def register_mem_pool(self, pool, symm=False):
            return adapter.hides

        def deregister_mem_pool(self, pool):
            raise RuntimeError(f"hidden: {adapter.hides}")

    def pool(paged):
        segment = {"is_expandable": paged, "allocated_size": 512}
        return SimpleNamespace(id=(0, 1), snapshot=lambda: [segment])

    monkeypatch.setitem(sys.modules, "torch.distributed", SimpleNamespace(ProcessGroupNCCL=Group))
    torch_nccl.guard_registration(adapter)
    for paged, lines in [(False, 0), (True, 1), (True, 0)]:
        assert Group().register_mem_pool(pool(paged)) is True
        assert capsys.readouterr().err.count("as unregistered") == lines
    with pytest.raises(UnsupportedError, match="before its first use"):
        Group().register_mem_pool(pool(True), symm=True)
    with pytest.raises(RuntimeError, match="hidden: True"):
        Group().deregister_mem_pool(pool(True))
    assert not adapter.hides
