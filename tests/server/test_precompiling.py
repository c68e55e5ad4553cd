import numba

from penchant.online.precompiling import on_first_compile


def test_only_a_real_compile_is_announced_and_only_once():
    ready, notes = numba.njit(lambda x: x + 1), []
    ready(1)
    with on_first_compile(lambda: notes.append("compiling")):
        ready(2)
        assert not notes
        ready(0.5)
        ready(1j)
    assert notes == ["compiling"]
