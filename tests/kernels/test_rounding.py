"""A pair's score and a list's are rounded alike, as the machine code for other CPUs shows."""

import re

import numba
import numpy as np
import pytest
from llvmlite import binding
from numba.core.codegen import CPUCodeLibrary

from penchant.kernels import products, simd

TABLE = np.zeros((4, 16), np.float32)
LOOPS = {
    "pair_products": (TABLE, TABLE, TABLE[0]),
    "multiply_rows": (TABLE, np.zeros(16, np.int32), 1, TABLE[0], TABLE[0], TABLE),
}
KINDS = {"fused": r"v?fmadd\w*|fmla\S*", "split": r"f(?:mul|add)\S*|v?(?:mul|add)[sp]s"}


def unoptimised(name, monkeypatch):
    """The loop's LLVM module, before it is tuned for this machine."""
    modules, add = [], CPUCodeLibrary.add_ir_module
    monkeypatch.setattr(
        CPUCodeLibrary, "add_ir_module", lambda self, ir: (modules.append(str(ir)), add(self, ir))
    )
    loop = getattr(products, name)
    options = {key: loop.targetoptions[key] for key in ("fastmath", "error_model", "_nrt")}
    numba.njit(**options)(loop.py_func).compile(tuple(map(numba.typeof, LOOPS[name])))
    return next(each for each in modules if re.search(f"define .*{name}", each))


def assembly(source, triple, cpu):
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    machine = binding.Target.from_triple(triple).create_target_machine(cpu=cpu, opt=3)
    module = binding.parse_assembly(source)
    module.triple, module.data_layout = triple, str(machine.target_data)
    passes = binding.create_pass_builder(machine, binding.create_pipeline_tuning_options(3))
    passes.getModulePassManager().run(module, passes)
    return machine.emit_assembly(module)


@pytest.mark.parametrize("loop", LOOPS)
@pytest.mark.parametrize(
    ("triple", "cpu", "rounding"),
    [
        ("aarch64-unknown-linux-gnu", "neoverse-n1", "fused"),
        ("arm64-apple-darwin", "apple-m1", "fused"),
        ("x86_64-unknown-linux-gnu", "haswell", "fused"),
        ("x86_64-unknown-linux-gnu", "skylake-avx512", "fused"),
        ("x86_64-unknown-linux-gnu", "nehalem", "split"),
        ("x86_64-unknown-linux-gnu", "haswell", "split"),  # as when its features are not named
    ],
)
def test_every_step_of_a_score_is_rounded_in_one_way(loop, triple, cpu, rounding, monkeypatch):
    monkeypatch.setattr(simd, "_HAS_FMA", rounding == "fused")
    code = assembly(unoptimised(loop, monkeypatch), triple, cpu)
    assert [kind for kind in KINDS if re.search(rf"\t({KINDS[kind]})\t", code)] == [rounding]
    assert "fmaf" not in code  # the slow stand-in for a missing instruction
