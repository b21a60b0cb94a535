"""The one page layout: a self-contained HTML file of text, tables and pictures."""

import base64
import io
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

import jinja2
import matplotlib
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from reafference.files import PathLike, atomic_write
from reafference.report.table import Table

OURS, RAW, INK, ALARM = "#0b62c4", "#b9c0c9", "#1d2430", "#d1342b"
OTHERS = ("#e08a00", "#2f9e6e", "#a35cc7", "#8a6b4e")

_STYLE: Any = {
    "axes.prop_cycle": cycler("color", [OURS, *OTHERS, ALARM]),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "font.size": 9,
    "legend.frameon": False,
    "lines.linewidth": 1.2,
    "text.parse_math": False,  # A channel's name may hold dollar signs.
}


def plot_style() -> Any:
    """The look of every plot. Decorate a function that draws with ``@plot_style()``."""
    return matplotlib.rc_context(_STYLE)


class Verdict(str):
    """A paragraph that stands out."""


class Code(str):
    """Text shown as typed."""


@dataclass(frozen=True)
class Image:
    content: bytes
    media_type: str = "image/png"

    @classmethod
    def of(cls, figure: Figure) -> "Image":
        buffer = io.BytesIO()
        with plot_style(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")
            figure.savefig(buffer, format="png", dpi=100, pil_kwargs={"compress_level": 1})
        return cls(buffer.getvalue())

    @property
    def url(self) -> str:
        return f"data:{self.media_type};base64,{base64.b64encode(self.content).decode()}"


@dataclass(frozen=True)
class Section:
    """A heading over paragraphs, tables and pictures. A figure 10 inches wide fills the page."""

    title: str
    parts: Sequence[str | Table | Figure | Image]


def write_page(path: PathLike, title: str, sections: Sequence[Section]) -> None:
    """Write the page. All text is escaped."""
    source = (files(__package__) / "templates/page.html").read_text(encoding="utf-8")
    template = jinja2.Template(source, autoescape=True, trim_blocks=True)
    drawn = [{"title": s.title, "parts": [_drawn(part) for part in s.parts]} for s in sections]
    with atomic_write(path) as handle:
        handle.write(template.render(title=title, sections=drawn).encode(errors="replace"))


def _drawn(part: object) -> tuple[str, object]:
    part = Image.of(part) if isinstance(part, Figure) else part
    return type(part).__name__, part
