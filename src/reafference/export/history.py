"""The past samples that several stages of a header share."""

from collections.abc import Hashable
from dataclasses import dataclass

# Where a stage's inputs come from. Equal ones hold equal values in every step.
Signals = tuple[Hashable, ...]


@dataclass
class SharedHistory:
    """A ring of rows that the first stage with a past writes, and that later ones may read.

    The writer may put values of its own in the place of unusable ones. So each row has a mask of
    those, by which a reader goes on with the last usable value.
    """

    signals: Signals
    length: int
    is_shared: bool = False

    def admit(self, signals: Signals, length: int) -> list[int] | None:
        """The columns that hold `signals`, if reading them here takes less memory than a copy."""
        longer = max(length - self.length, 0) * len(self.signals)
        if len(self.signals) > 64 or longer >= length * len(signals):
            return None
        if not set(signals) <= set(self.signals):
            return None
        self.length, self.is_shared = max(self.length, length), True
        return [self.signals.index(signal) for signal in signals]

    @property
    def mask_bytes(self) -> int:
        return next(size for size in (1, 2, 4, 8) if 8 * size >= len(self.signals))

    @property
    def mask_type(self) -> str:
        return f"uint{8 * self.mask_bytes}_t"


@dataclass(frozen=True)
class Ring:
    """A stage's history: its own, or the `shared` one, which it writes unless it has `columns`."""

    length: int
    shared: SharedHistory | None = None
    columns: list[int] | None = None
