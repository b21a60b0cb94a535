import gc

import numpy as np
from numba import typeof

from reafference.numerics.calls import Call, compiled_for, joined
from reafference.numerics.jit import kernel


@kernel(_nrt=False)
def scale_and_add(factor, is_negated, where, table, total):
    total[0] = total[0] * factor + (-1 if is_negated else 1) * table[where]


def call(*arguments):
    return Call(compiled_for(scale_and_add, *map(typeof, arguments)), arguments)


def test_joined_calls_run_in_order_and_keep_their_arrays():
    total = np.ones(1)
    replay = joined(
        [
            call(2.0, False, (1, 2), np.arange(6.0).reshape(2, 3), total),
            call(0.5, True, (0, 1), np.full((1, 2), 3.0), total),
        ]
    )
    gc.collect()
    clutter = [np.full(6, np.nan) for _ in range(100)]
    replay()
    assert total[0] == (1 * 2 + 5) * 0.5 - 3
    replay()
    assert total[0] == (0.5 * 2 + 5) * 0.5 - 3
    del clutter


def test_python_can_run_between_kernels():
    total, seen = np.zeros(1), []
    add = call(1.0, False, (0, 0), np.ones((1, 1)), total)
    joined([add, lambda: seen.append(total[0]), add])()
    assert (seen, total[0]) == ([1], 2)
