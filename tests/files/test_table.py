import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from labctl.errors import InputError
from labctl.files.binary import MIB
from labctl.files.table import read_matrix


def matrix(folder, text):
    path = folder / "m.csv"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_matrix(path, MIB, 8).tolist()


@settings(max_examples=30)
@given(
    arrays(float, array_shapes(min_dims=2, max_dims=2, min_side=2), elements=st.floats(2, 1e9)),
    st.sampled_from(",;\t "),
)
def test_reads_what_numpy_writes(tmp_path, values, delimiter):
    np.savetxt(tmp_path / "m.csv", values, delimiter=delimiter, header="phase, in radians")
    assert np.array_equal(read_matrix(tmp_path / "m.csv", MIB, 8), values)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff0.5,1.125,-2\r\n3,4.25,5\r\n",
        "0,5;1,125;-2\n3;4,25;5",
        "sep=;\n0,5;1,125;−2\r3;4,25;5\r",
        "0,5\t1,125\t-2\n3\t4,25\t5\n",
        '"0,5","1,125",-2\n3,"4,25",5\n',
        "Mask 3,,\n2024-01-05,,\n,,\n0.5,1.125,-2\n\n3,4.25,5\n,,\n",
        "a,b,c\n 0.5 , 1.125 , -2 ,\n3,4.25,5,,\n",
        ",0,1,2\n0,0.5,1.125,-2\n1,3,4.25,5\n",
        ",,,\n,0.5,1.125,-2\n,3,4.25,5\n",
        "   5.0e-01   1.125e+00  -2.0e+00\n   3.0e+00   4.25e+00   5.0e+00\n",
    ],
)
def test_spreadsheet_forms(tmp_path, text):
    assert matrix(tmp_path, text) == [[0.5, 1.125, -2], [3, 4.25, 5]]


def test_a_ramp_is_data(tmp_path):
    assert matrix(tmp_path, "0,1,2\n0,1,2") == [[0, 1, 2], [0, 1, 2]]


REFUSED = {
    "line 2: 2 values, but the rows above have 3": "5,2,3\n4,5\n",
    "line 2: column 2 is empty": "5,2,3\n4,,6\n",
    "line 1: column 1 is empty": ",7,3\n4,5,6\n",
    "line 2: column 3 holds '#DIV/0!'": "5,2,3\n4,5,#DIV/0!\n",
    "line 2: column 1 holds '#N/A'": "5,2,3\n#N/A,5,6\n1,1,1\n",
    "line 1: column 1 holds '#N/A'": "#N/A,#N/A\n5,6\n1,1\n",
    "line 1: '1,024' may have a decimal mark or a thousands": '"1,024",5\n7,"2,048"\n',
    "line 2: .*mixes points and commas": "0,5;1\n1.024;2\n",
    "first row counts up like a heading": "0,1,2\n0.5,0.1,0.7\n",
    "first column counts up like a heading": "id,a\n1,0.5\n2,0.1\n3,0.7\n",
    "not UTF-8": "µ\n1,2".encode("cp1252"),
    "no rows of numbers": "",
    "line 9: over the limit of 8": "5,5\n" * 9,
    "larger than 1 MiB": "1," * MIB,
}


@pytest.mark.parametrize("message", REFUSED)
def test_refusals(tmp_path, message):
    with pytest.raises(InputError, match=message):
        matrix(tmp_path, REFUSED[message])
