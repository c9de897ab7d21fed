import pytest

from textgauge.core.decoding import read_toml
from textgauge.core.errors import InputError
from textgauge.rows import read_aligned, read_lines

CZECH = "Příliš žluťoučký kůň"


@pytest.mark.parametrize("named", [None, "cp1250"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_a_byte_order_mark_decides(write, encoding, named):
    text = "Schön 😀 今天下雨了"
    data = read_aligned([write(f"\ufeff{text}\r\n{text}\r\n".encode(encoding))], encoding=named)
    assert [row.candidate for row in data] == [text, text]
    assert read_toml(write(f'\ufeffkey = "{text}"'.encode(encoding))) == {"key": text}


@pytest.mark.parametrize(
    ("codec", "name", "text"),
    [
        ("cp1250", "cp1250", CZECH),
        ("cp1250", "Windows-1250", CZECH),
        ("cp1252", "latin-1", "café"),
        ("cp932", "cp932", "今日は雨です。"),
        ("gbk", "gbk", "今天下雨了"),
        ("utf-16-le", "utf-16", "It rained."),
    ],
)
def test_any_other_encoding_is_refused_until_it_is_named(read, codec, name, text):
    content = f"mt\n{text}\n".encode(codec)
    with pytest.raises(InputError, match=r"data, line [12]: .* --encoding"):
        read(content)
    data = read(content, encoding=name)
    assert ([row.candidate for row in data], data.warnings) == ([text], ())


def test_a_stray_zero_byte_is_kept(write):
    assert list(read_lines(write(b"It rained.\0\nAll day\n"))) == ["It rained.\0", "All day"]


def test_the_line_of_a_bad_byte_is_counted_across_blocks(write):
    with pytest.raises(InputError, match="line 6001: byte 0xE9"):
        list(read_lines(write((b"x" * 99 + b"\n") * 6000 + b"caf\xe9\n")))


@pytest.mark.parametrize(
    ("content", "encoding", "message"),
    [
        ("mt\nschön\nüber\n".encode() + b"a\xffb\n", None, "line 4: byte 0xFF is not valid utf-8"),
        ("mt\nschön\nüber\n".encode()[:-5], None, "line 3: byte 0xC3"),
        ("mt\na\n".encode("utf-32"), None, "line 1: this has zero bytes.* Save it as UTF-8"),
        (b"mt\na\n", "klingon", "--encoding klingon is an unknown"),
        (b"mt\na\n", "hex", "--encoding hex is an unknown"),
    ],
    ids=range(5),
)
def test_undecodable_files_are_refused(read, content, encoding, message):
    with pytest.raises(InputError, match=message):
        read(content, encoding=encoding)
