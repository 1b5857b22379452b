"""The hand-written LLVM: its meaning, its bounds checks, and that it is no processor's own."""

import re

import llvmlite.binding as llvm
import numba
import numpy as np
import processes
import pytest

from boostjit._jit import intrinsics as ops
from boostjit._jit import u64
from boostjit._jit.decorators import compile_lazily
from boostjit.tree.histogram.coarse import add_to_cell
from boostjit.tree.histogram.quantize import CELL
from boostjit.tree.histogram.vectors import add_cells, load_cell, store_cell, subtract_cells


def use_all(cells, codes, rows, buffer, counter, mask, a, b):
    cells[0].grad, cells[0].packed = 3, -4
    value = load_cell(cells, u64(0))
    add_to_cell(ops.prevent_hoisting(cells, u64(mask)), u64(1), value)
    store_cell(cells, u64(0), subtract_cells(value, add_cells(value, value)))
    ops.compare_and_swap(counter, 0, ops.atomic_exchange(counter, 0, 7) + 7, 0)
    ops.prefetch(codes, u64(10**9))
    ops.partition_eight(rows, u64(0), u64(mask), u64(0), buffer, u64(0))
    before = ops.atomic_add(counter, 0, 5)
    return (
        ops.load_word(codes, u64(1)),
        ops.atomic_load(counter, 0) - before,
        ops.bits_to_float(ops.float_to_bits(a) + 1),
        ops.count_ones(u64(mask)),
        ops.less_mask(a, b),
    )


def buffers(cells=2, codes=9, rows=8, buffer=8, counter=1):
    return (
        np.zeros(cells, CELL),
        np.arange(codes, dtype=np.uint8),
        np.arange(rows, dtype=np.uint32),
        np.zeros(buffer, np.uint32),
        np.zeros(counter, np.int64),
    )


checked = compile_lazily(use_all, boundscheck=True)


def test_each_intrinsic_does_what_it_says():
    for mask in range(256):
        cells, _, rows, buffer, _ = arrays = buffers()
        a, b = 1.5, (1.5, 2.0, np.nan)[mask % 3]
        ones = [bit for bit in range(8) if mask >> bit & 1]
        word = int.from_bytes(range(1, 9), "little")
        assert checked(*arrays, mask, a, b) == (word, 5, np.nextafter(a, 2), len(ones), -(a < b))
        assert cells.tolist() == [(-3, 4), (3, -4)]
        assert rows[: len(ones)].tolist() == ones
        assert buffer[: 8 - len(ones)].tolist() == sorted(set(range(8)) - set(ones))


@pytest.mark.parametrize(
    "short", [{"cells": 1}, {"codes": 8}, {"rows": 7}, {"buffer": 7}, {"counter": 0}], ids=str
)
def test_bounds_checks_cover_the_last_byte_that_is_touched(short):
    with pytest.raises(IndexError):
        checked(*buffers(**short), 0, 0.0, 0.0)


@pytest.mark.parametrize(
    "triple", ["aarch64-unknown-linux-gnu", "arm64-apple-darwin", "x86_64-pc-windows-msvc"]
)
def test_the_intrinsics_compile_for_other_systems(triple):
    """Some builds of llvmlite lack other processors' back ends."""
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    try:
        machine = llvm.Target.from_triple(triple).create_target_machine()
    except RuntimeError:
        pytest.skip(f"This llvmlite can't compile for {triple}.")
    sources = []

    def keep(library, module):
        sources.append(str(module))  # before it is optimised for this machine
        add(library, module)

    with pytest.MonkeyPatch.context() as patch:
        add = numba.core.codegen.CPUCodeLibrary.add_ir_module
        patch.setattr(numba.core.codegen.CPUCodeLibrary, "add_ir_module", keep)
        compile_lazily(use_all)(*buffers(), 0, 0.0, 0.0)
    [source] = (each for each in sources if "atomicrmw" in each)
    module = llvm.parse_assembly(re.sub(r"^target .*", "", source, flags=re.MULTILINE))
    module.triple, module.data_layout = triple, str(machine.target_data)
    module.verify()
    assert b"use_all" in machine.emit_object(module)


@pytest.mark.slow
def test_with_bounds_checks_on_an_overrun_on_any_thread_is_an_error(tmp_path):
    script = """
        import numpy as np, pytest
        from boostjit._jit import inline, thread_kernel, u64
        from boostjit._jit.calls import ThreadCall
        from boostjit._parallel import ThreadPool, wait_at_barrier

        @inline
        def read(values, index):
            return values[u64(index)]

        @thread_kernel
        def overrun(thread, barrier, values, culprit):
            values[0] = read(values, len(values) if thread == culprit else 0)
            wait_at_barrier(barrier, 3)

        for culprit in range(3):
            with ThreadPool(3) as pool, pytest.raises(IndexError):
                pool.call(ThreadCall(overrun).bind(3, pool.barrier, np.zeros(4), culprit))
    """
    processes.run(script, tmp_path, NUMBA_BOUNDSCHECK=1, BOOSTJIT_CACHE_DIR=tmp_path)
