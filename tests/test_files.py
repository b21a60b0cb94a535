import pytest

from reafference.errors import InputError
from reafference.files import as_cell, atomic_write, refuse_overwrite


def test_an_interrupted_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "model.npz"
    path.write_bytes(b"old")
    with pytest.raises(KeyboardInterrupt), atomic_write(path) as handle:
        handle.write(b"half")
        raise KeyboardInterrupt
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]


def test_an_input_is_recognised_under_another_name(tmp_path):
    log = tmp_path / "logs/walk.csv"
    log.parent.mkdir()
    log.touch()
    (tmp_path / "link.csv").symlink_to(log)
    for output, source in ((tmp_path / "link.csv", log), (log, log.parent)):
        with pytest.raises(InputError, match="would overwrite the input"):
            refuse_overwrite([output], [source])
    refuse_overwrite([log.with_name("new.csv")], [log, log.parent])


def test_a_formula_stays_text():
    assert [as_cell(text) for text in ("=1+1", " @x", "acc-x")] == ["'=1+1", "' @x", "acc-x"]
