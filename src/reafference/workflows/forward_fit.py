"""From a camera's recordings to a saved model and its page."""

from collections.abc import Sequence
from pathlib import Path

from reafference.core.model_file import save
from reafference.errors import InputError
from reafference.files import page_beside
from reafference.forward.camera.evidence import CameraFit, CameraRecipe
from reafference.forward.camera.fit import fit_camera
from reafference.forward.page.fit import write_fit_page
from reafference.logs.video.options import ReadOptions
from reafference.logs.video.read import Source, read_footages


def fit_files(
    sources: Sequence[Source],
    out: Path,
    options: ReadOptions,
    recipe: CameraRecipe,
    force: bool = False,
) -> tuple[CameraFit, Path]:
    """Write the model to `out`, and return it with the path of its page."""
    page = page_beside(
        out, [path for source in sources for path in source if path and path.is_file()], force
    )
    if options.start is not None and len(sources) > 1:
        raise InputError("--start belongs to one recording, but there are several.")
    fitted = fit_camera(read_footages(sources, options), recipe)
    save(fitted.camera, out, force)
    write_fit_page(fitted, page)
    return fitted, page
