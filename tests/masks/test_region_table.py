import pytest

from labctl.errors import InputError
from labctl.networks.region_table import read_regions


def regions(folder, text):
    (folder / "r.csv").write_bytes(text.encode())
    return [(r.label, r.x, r.y, r.width, r.sign) for r in read_regions(folder / "r.csv")]


@pytest.mark.parametrize(
    "text",
    [
        "label,x (mm),y (mm),width (um),sign\nno,-0.5,1,80,1\nno,0.5,1,80,-1\n",
        "\ufeffLabel;X [mm];Y/mm;Width in µm;Sign\r\nno;-0,5;1;80;+\r\nno;0,5;1;80;−\r\n;;;;\r\n",
        "sign,width,y,x,class,notes\n,80 um,1mm,-500 µm,no,left\n-1,0.08 mm,1 mm,0.5 mm,no\n",
        "Regions, May\n\n,label,x_mm,y_mm,w_mm,sign\n0,no,-.5,1,8e-2,1\n1,no,.5,1,80 um,-1\n",
        "label x_mm y_mm size_um sign\nno -0.5 1 80 1\nno 0.5 1 80 -1\n",
        "label,x,y,width (um),sign\n-,mm,[mm],-\nno,-0.5,1,80,1\nno,0.5,1,80,-1\n",
        "label,x\uff08mm\uff09,y_mm,w\uff08um\uff09,sign\nno,-0.5,1,80,1\nno,0.5,1,80,-1\n",
    ],
)
def test_spreadsheet_forms(tmp_path, text):
    assert regions(tmp_path, text) == [("no", -5e-4, 1e-3, 8e-5, 1), ("no", 5e-4, 1e-3, 8e-5, -1)]


@pytest.mark.parametrize(
    ("written", "read"),
    [
        ("0.0 10.0", "0 10"),
        ("7.000e+00 1.000e+01", "7 10"),
        ("1.0 1.5", "1.0 1.5"),
        ("07 8", "07 8"),
    ],
)
def test_classes_that_were_saved_as_floats(tmp_path, written, read):
    rows = "".join(f"{label},0,0,1\n" for label in written.split())
    assert [r[0] for r in regions(tmp_path, "label,x_mm,y_mm,w_mm\n" + rows)] == read.split()


def test_a_label_may_start_like_a_comment(tmp_path):
    found = regions(tmp_path, "label,x_mm,y_mm,w_mm\n#1,0,0,1\n# 2,1,0,1\n")
    assert [region[0] for region in found] == ["#1", "# 2"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("label,x,y,width\na,1,1 mm,1 mm", "line 2: x: 1 has no unit"),
        ("label,x (px),y,width\na,1,1 mm,1 mm", "line 2: x: 'px' is not a unit"),
        ("label,x,y,width,hieght\n", "line 1: unknown column 'hieght'. Did you mean 'height'"),
        ("label,x,y,x\n", "more than one column gives the x"),
        ("label,x_mm,y_mm,w_mm\na,0,5,1,1", "line 2: 5 cells, but only 4 headings"),
        ("label,x_mm,y_mm,w_mm\n\na,0,,1", "line 3: the key 'y' is missing"),
        ("label;x_um;y_um;w_um\na;0;0;1.200", "line 2: .*'1.200'"),
        ("label,x_mm,y_mm,w_mm\n,um,mm,mm\na,1,1,1", "line 2: x is in um here, but in mm"),
        ("a,1,1,1", "no heading row"),
        ("label,x,y,width", "no regions"),
    ],
)
def test_refusals(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        regions(tmp_path, text)
