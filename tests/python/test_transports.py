"""Case 25: libraries that would register or export mapped pages wrongly."""

import json

import pytest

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
