import pytest

from upwell.runtime import memory

V1, V2 = "memory/{}/memory.limit_in_bytes", "{}/memory.max"


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        ("0::/", {V2.format("."): "1000\n"}, [1000]),
        ("0::/pod/app", {V2.format("pod/app"): "max\n", V2.format("pod"): "700\n"}, [700]),
        ("4:memory:/a/b\n1:cpu:/c", {V1.format("a/b"): "900", V1.format("a"): "50"}, [900, 50]),
        ("4:memory:/docker/unseen\n0::/", {V1.format("."): "300"}, [300]),
        ("0::/", {V2.format("other"): "5"}, []),
    ],
)
def test_limits_of_the_group_and_those_around_it(tmp_path, membership, files, expected):
    for name, text in {"../../../proc/self/cgroup": membership, **files}.items():
        path = (tmp_path / "sys/fs/cgroup" / name).resolve()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    assert list(memory.cgroup_limits(tmp_path)) == expected


def test_without_control_groups_the_limit_is_the_machine_s_memory(tmp_path, monkeypatch):
    psutil = pytest.importorskip("psutil")
    assert not list(memory.cgroup_limits(tmp_path))
    for limits, expected in [([2**63], psutil.virtual_memory().total), ([2**63, 500], 500)]:
        monkeypatch.setattr(memory, "cgroup_limits", limits.copy)
        assert memory.memory_limit.__wrapped__() == expected
