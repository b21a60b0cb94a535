"""Where a ROS 2 message's numbers lie in its bytes, so that none has to be decoded or encoded."""

import re
import struct
from collections.abc import Callable, Mapping
from types import SimpleNamespace

import numpy as np

from reafference.errors import InputError

# From the name of a message's type to the type of each field, as rclpy writes them.
FieldTypes = Callable[[str], Mapping[str, str]]

_HEADER = 4  # bytes, which give the byte order. Each number is aligned from their end.
_CODES = {
    "boolean": "?",
    "octet": "B",
    "char": "B",
    "int8": "b",
    "uint8": "B",
    "int16": "h",
    "uint16": "H",
    "int32": "i",
    "uint32": "I",
    "int64": "q",
    "uint64": "Q",
    "float": "f",
    "double": "d",
}
_LONGEST_ARRAY = 2048  # Longer ones are images or point clouds.


class Places:
    """The places in `raw`, a message of this `kind`, and in all others that it `fits`.

    Attributes
    ----------
    message : SimpleNamespace
        The message, with each number's offset in place of the number. Only a −1 that marks other
        fields as not valid is left as it is.
    codes : dict
        The `struct` code of the number at each offset.
    size : int
        The bytes that the message takes up, without any padding after it.
    """

    def __init__(self, raw: bytes, kind: str, field_types: FieldTypes) -> None:
        self._raw, self._field_types, self.size = raw, field_types, _HEADER
        self.order = "<" if raw[1] & 1 else ">"
        self.codes: dict[int, str] = {}
        self._fixed, self._marks = {0: "2s"}, dict[int, str]()  # Texts and lengths; validity.
        self.message = self._message(kind)
        self._read_fixed, self._read_marks = map(self.reader, (self._fixed, self._marks))
        self._shape = self._shape_of(raw)

    def fits(self, raw: bytes) -> bool:
        return len(raw) == len(self._raw) and self._shape_of(raw) == self._shape

    def reader(self, codes: Mapping[int, str]) -> Callable[[bytes], tuple[float, ...]]:
        """A function that gives the values at these offsets, in the order of the bytes."""
        form, end = self.order, 0
        for offset, code in sorted(codes.items()):
            form += f"{offset - end}x{code}"
            end = struct.calcsize(form)
        return struct.Struct(form).unpack_from

    def _shape_of(self, raw: bytes) -> object:
        return self._read_fixed(raw), [mark == -1 for mark in self._read_marks(raw)]

    def _message(self, kind: str) -> SimpleNamespace:
        fields = self._field_types(kind)
        self.size += not fields  # An empty message is one byte.
        return SimpleNamespace(**{name: self._field(name, form) for name, form in fields.items()})

    def _field(self, name: str, form: str) -> object:
        kind = re.findall(r"[\w/]+", form.removeprefix("sequence<"))[0]
        count = int(form[:-1].rpartition("[")[2]) if form.endswith("]") else None
        count = self._length() if form.startswith("sequence<") else count
        if kind not in _CODES:
            items = [self._item(kind) for _ in range(1 if count is None else count)]
            return items[0] if count is None else items
        offsets = self._numbers(_CODES[kind], 1 if count is None else count)
        if offsets and (name == "status" or name.endswith("covariance")):
            self._marks[offsets[0]] = code = _CODES[kind]
            if struct.unpack_from(self.order + code, self._raw, offsets[0]) == (-1,):
                offsets[0] = -1
        return offsets[0] if count is None else np.array(offsets, int)

    def _item(self, kind: str) -> object:
        if "/" in kind:
            return self._message(kind)
        if kind != "string":
            raise InputError(f"Messages with a field of type {kind} are not read.")
        size = self._length()
        start, self.size = self.size, self.size + size
        self._fixed[start] = f"{size}s"
        return self._raw[start : self.size - 1].decode(errors="replace")

    def _length(self) -> int:
        [offset] = self._numbers("I", 1)
        self._fixed[offset] = "I"
        return int(struct.unpack_from(self.order + "I", self._raw, offset)[0])

    def _numbers(self, code: str, count: int) -> list[int]:
        size = struct.calcsize(self.order + code)
        start = self.size + (_HEADER - self.size) % size if count else self.size
        self.size = start + count * size
        offsets = list(range(start, self.size, size)) if count <= _LONGEST_ARRAY else []
        self.codes |= dict.fromkeys(offsets, code)
        return offsets
