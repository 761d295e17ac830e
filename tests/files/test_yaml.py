import json

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from labctl.errors import InputError
from labctl.files import yaml
from labctl.files.document import read_document
from labctl.files.model import FilePath, Model
from labctl.units import Duration


class Inner(Model):
    exposure: Duration = 1.0


class Sample(Model):
    name: str = ""
    file: FilePath | None = None
    steps: tuple[Inner, ...] = ()


def data(text):
    return yaml.parse(text if isinstance(text, bytes) else text.encode(), "f.yaml")[0]


def load(folder, text):
    path = folder / "f.yaml"
    path.write_text(text, encoding="utf-8")
    document = read_document(path)
    return document.validate(Sample, document.data)


words = st.text(st.characters(categories=("L", "N", "P", "S"), include_characters=" "), max_size=8)
numbers = st.integers(-(10**20), 10**20) | st.floats(allow_nan=False, allow_infinity=False)
trees = st.recursive(
    st.none() | st.booleans() | numbers | words,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(words, inner, max_size=3),
    max_leaves=8,
)


@settings(max_examples=60)
@given(trees, st.sampled_from([None, 2]))
@example({"<<": 1e-300}, None)
def test_json_reads_as_json_does(tree, indent):
    assert data(json.dumps(tree, ensure_ascii=False, indent=indent)) == tree


PIECES = [*"[]{}:,-?&*!|>'\"#%\\ \n\t\rab1", ": ", "- ", "---\n", "<<: ", "&a ", "*a", "\\U", "\0"]


@settings(max_examples=200)
@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join))
@example('a: "\\U99999999"')
@example('a: "\\U00110000"')
@example("%YAML 1.3\n---\na: 1")
@example("%YAML 2.0\n---\na: 1")
def test_any_text_is_read_or_refused_by_name(text):
    try:
        data(text)
    except InputError as error:
        assert str(error).startswith("f.yaml")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_notepad_files(encoding, newline):
    text = "# Größe\npitch: 8 µm\nnote: |\n  two\n  lines\nlast: 1".replace("\n", newline)
    content, lines = yaml.parse(text.encode(encoding), "f.yaml")
    assert content == {"pitch": "8 µm", "note": "two\nlines\n", "last": 1}
    assert lines["last",] == 6


@pytest.mark.parametrize(
    "name", ["no", "on", "Y", "010", "1.10", "1e3", "0x1F", "1_000", "12:30", "2024-01-01", "7"]
)
def test_names_stay_as_typed(tmp_path, name):
    assert load(tmp_path, f"name: {name}").name == name
    assert list(data(f"{name}: 1")) == [name]


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        (r"my masks\été 1.npz", "my masks/été 1.npz"),
        (r"'..\new\table.csv'", "../new/table.csv"),
        (r'"a\\b.npz"', "a/b.npz"),
        ("2024.10", "2024.10"),
        ("~old copy/m.npz", "~old copy/m.npz"),
    ],
)
def test_paths_start_at_the_file(tmp_path, written, meant):
    assert load(tmp_path, f"file: {written}").file == (tmp_path / meant).resolve()


def test_merged_keys_give_way_to_stated_ones():
    assert data("a: &a {x: 1, y: 2}\nb: {y: 3, <<: *a}")["b"] == {"x": 1, "y": 3}


LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(25))
TOWER = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(40))
REFUSED = {
    r"line 3: the key 'a' is repeated \(first on line 1\)": "a: 1\nb: 2\na: 3",
    "line 2: .*ordinary space follows": "a:\u00a01\nb: 2",
    "line 3: .*ordinary space follows": "a: 1\nb:2\nc: 3",
    "line 2: a tab": "a:\n\tb: 1",
    "line 1: a backslash": r'file: "masks\new.npz"',
    "line 1: .*Windows paths": r'file: "C:\Users\me"',
    "line 2: .*Windows paths": 'a: 1\nfile: "C:\\masks\\"\n',
    "line 3: a second document": "a: 1\n---\nb: 2",
    "line 4: a second document": "a: 1\n---\n---\nb: 2",
    "tags are not supported": "a: !!python/name:os.getcwd",
    "no finished anchor": "a: &a [*a]",
    "line 2: not UTF-8": "a: 1\npitch: 8 µm".encode("cp1252"),
    "line 3: .*invisible character": "é: é\nb: é\nc: \x07",
    "counting aliases in full": LAUGHS,
    "line 1: nested more than 32": "[" * 200,
    r"line \d\d: nested more than 32": TOWER,
    "larger than 256 KiB": "#" * (yaml.MAX_BYTES + 1),
}


@pytest.mark.parametrize("message", REFUSED)
def test_refusals_name_the_line_and_cause(message):
    with pytest.raises(InputError, match=message):
        data(REFUSED[message])


def test_every_fault_is_given_with_its_line(tmp_path):
    with pytest.raises(InputError) as caught:
        load(tmp_path, "steps:\n  - exposure: 20\n  - exposre: 1 s\n")
    first, second = str(caught.value).splitlines()
    assert "line 3: unknown key 'exposre'. Did you mean 'exposure'?" in first
    assert "line 2: exposure: 20 has no unit" in second


def test_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"absent\.yaml: cannot be read"):
        read_document(tmp_path / "absent.yaml")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name:", "line 1: name: has no value"),
        ("steps: 28", r"steps: expected a list in \[square brackets\], not 28"),
        ("NAME: a", "Did you mean 'name'"),
        ("```yaml\nname: a\n```", "line 1: a backtick. Remove the ``` lines"),
    ],
)
def test_slips_are_named_in_plain_words(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, text)
