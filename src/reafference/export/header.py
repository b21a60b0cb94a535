"""A filter and its alarms as one C99 header."""

import re
import textwrap
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from reafference.core.channels.kinds import Kind
from reafference.core.model import Filter, freeze_filter
from reafference.errors import InputError
from reafference.export.c_text import Real, identifier, render
from reafference.export.self_test import self_test_data
from reafference.export.stages import Function, Program, largest_input
from reafference.files import PathLike, atomic_write, require_replaceable


@dataclass(frozen=True)
class Export:
    """What `export_c` wrote: the prefix of its C names, and what the header needs.

    `instructions` is an estimate for one step in float on a Cortex-M4F.
    """

    name: str
    constant_bytes: int
    state_bytes: int
    instructions: int


def export_c(
    fitted: object,
    path: PathLike,
    double: bool = False,
    self_test: bool = False,
    force: bool = False,
) -> Export:
    """Write a C99 header that runs the model one sample at a time.

    With NAME the file's name, it defines ``NAME_INPUTS``, ``NAME_OUTPUTS``, ``NAME_real``,
    ``NAME_state``, ``NAME_reset`` and ``NAME_step``. Its opening comment shows their use.

    Parameters
    ----------
    fitted : Monitor, fitted filter or SFA, or a Pipeline of them
    path : path
        The header to write.
    double : bool
        Compute in double, not float.
    self_test : bool
        Also write ``NAME_self_test.c`` beside it, which compares the header's results on the
        target with those of Python.
    force : bool
        Replace files that `export_c` did not write.

    Examples
    --------
    >>> import tempfile, reafference as rf
    >>> X = np.random.default_rng(0).standard_normal((2000, 8))
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     export_c(rf.SlowFilter().fit(X), f"{folder}/sway.h").name
    'sway'
    """
    path = Path(path)
    export, files = sources(freeze_filter(fitted), path, double, self_test)
    write_sources(files, force)
    return export


def sources(
    model: Filter, path: Path, double: bool, self_test: bool
) -> tuple[Export, dict[Path, str]]:
    """The text of the header at `path`, and of any self-test beside it."""
    real: Real = np.float64 if double else np.float32
    if not double:
        _require_float_suffices(model)
    export, header = _header(model, identifier(path.stem), real)
    files = {path: header}
    if self_test:
        if re.search(r'["\\]|\?\?', path.name) or not path.name.isprintable():
            raise InputError(f"C cannot include a file named {path.name!r}. Choose a plainer name.")
        data = self_test_data(model, real) | {"name": export.name, "file_name": path.name}
        files[self_test_path(path)] = render(__package__, "self_test.c.jinja", real, **data)
    return export, files


def write_sources(files: dict[Path, str], force: bool) -> None:
    """Write all, or none if one would replace a file that is not ours."""
    for path in files:
        require_replaceable(path, "header", force)
    for path, text in files.items():
        with atomic_write(path) as handle:
            handle.write(text.encode())


def self_test_path(header: Path) -> Path:
    return header.parent / f"{identifier(header.stem)}_self_test.c"


def _header(model: Filter, name: str, real: Real) -> tuple[Export, str]:
    program, size = Program(name, real), real().itemsize
    step = _step(model, program)
    if program.history and program.history.is_shared:
        program = Program(name, real, planned=program.history)
        step = _step(model, program)
    if shared := program.shared_state():
        step.fields["history"] = f"{shared.name} history;", shared.state_bytes, shared.alignment
    export = Export(
        name, program.constant_bytes, step.state_bytes, int(float(f"{program.instructions:.2g}"))
    )
    return export, render(
        __package__,
        "header.h.jinja",
        real,
        **vars(export),
        functions=program.functions,
        step=step,
        shared=shared,
        inputs=model.inputs.names,
        outputs=model.outputs,
        rate=model.rate,
        raised=model.judge.raised,
        remarks=[line for remark in model.remarks for line in textwrap.wrap(remark, 96)],
        type="double" if size == 8 else "float",
        bits=8 * size,
        largest=largest_input(real),
        largest_bits=int(real(largest_input(real)).view(f"u{size}")),
        infinity_bits=int(real(np.inf).view(f"u{size}")),
    )


def _step(model: Filter, program: Program) -> Function:
    step = Function(program.name, {"sample": tuple(range(model.stage.n_inputs))})
    surprise = "surprise; /* The last sample's: above 1 is an alarm, -1 not usable. */"
    size = program.real().itemsize
    step.fields["surprise"] = f"{program.name}_real {surprise}", size, size
    calls = [(model.judge, "verdict"), (model.stage, "out")]
    step.body = "\n".join(f"    {program.run(step, stage, 'sample', out)}" for stage, out in calls)
    return step


def _require_float_suffices(model: Filter) -> None:
    inputs = model.inputs
    is_idle = inputs.known_kinds.are(Kind.STEPPING, Kind.HELD, Kind.CONSTANT)
    for name, mean, std, idle in zip(inputs.names, inputs.mean, inputs.std, is_idle, strict=True):
        if idle and name not in model.outputs and abs(mean) < largest_input(np.float32):
            continue
        step = abs(mean) * float(np.finfo(np.float32).eps)
        # A spread within double's own rounding is a constant, which has nothing to lose.
        if 1e-6 * step < std < 30 * step or abs(mean) + 100 * std > largest_input(np.float32):
            raise InputError(
                f"float cannot hold the channel {name!r}, which moves by {std:.3g} around "
                f"{mean:.6g}. Export as double (--double), or fit without that channel."
            )
