import os
import subprocess
import sys
from typing import NamedTuple

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from quad_il.compute.compiling import compiled_sources
from quad_il.compute.elementwise import sin_cos, tanh
from quad_il.compute.lanes import pack, spread, unpack
from quad_il.compute.records import field_names
from quad_il.flight.geometry import Vec3


class Nested(NamedTuple):
    size: float
    place: Vec3


def test_fields_are_named_in_order():
    assert field_names(Nested) == ("size", "place.x", "place.y", "place.z")


@given(st.integers(1, 200), st.sampled_from([None, 1, 3]))
def test_unpack_undoes_pack(count, steps):
    shape = (steps, count) if steps else (count,)
    values = np.arange(np.prod(shape)).reshape(shape)
    back = unpack(Nested, pack(Nested(values, Vec3(1.0, -values, 2.0)), count, steps), count)
    assert np.array_equal(back.size, values)
    assert np.array_equal(back.place.y, -values)
    assert np.array_equal(back.place.z, np.full(shape, 2))


@given(st.integers(1, 50), st.integers(1, 8))
def test_spread_gives_each_block_to_one_thread(blocks, threads):
    seen = []
    spread(lambda first, stop: seen.extend(range(first, stop)), blocks, threads)
    assert sorted(seen) == list(range(blocks))


def test_compiled_tanh_and_sine_match_libm():
    compiled = numba.njit(lambda x: (tanh(x), *sin_cos(x)))
    for x in np.linspace(-12, 12, 2001, dtype=np.float32):
        assert compiled(x) == pytest.approx([np.tanh(x), np.sin(x), np.cos(x)], abs=1e-6)
    assert np.isnan(compiled(np.float32("nan"))).all()


def test_the_run_that_compiles_flies_the_same_flight_as_later_ones(tmp_path):
    program = """
from quad_il.api import load_policy
from quad_il.control.rollout import fly
from quad_il.flight.shapes import circle
policy = load_policy("agile_paper")
flight = fly(policy.airframe, circle(), 3, policy=policy)
print([part[-1].item() for part in flight.samples.state.rates])
"""
    cold = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    first, second = (
        subprocess.check_output([sys.executable, "-c", program], env=cold) for _ in "12"
    )
    assert first == second


def test_the_kernel_cache_depends_on_the_constants_that_kernels_use_and_not_on_the_nodes():
    names = compiled_sources().keys()
    assert {"safety.stage", "safety.limits", "formats.tracks", "compute.compiling"} <= names
    assert not [name for name in names if name.startswith(("ros.", "cli."))]
