import csv

import numpy as np

from reafference.logs.results import write_csv


def test_names_and_text_stay_text_and_numbers_stay_exact(tmp_path):
    columns = [("time", [1.7e9 + 0.001]), ('=1+1,"x"', np.array([-0.1])), ("time", ["@cell"])]
    write_csv(tmp_path / "out.csv", columns)
    with (tmp_path / "out.csv").open() as file:
        header, row = csv.reader(file)
    assert header == ["time", '\'=1+1,"x"', "time_3"]
    assert [float(row[0]), float(row[1]), row[2]] == [1.7e9 + 0.001, -0.1, "'@cell"]
