import pytest

from textgauge.core.errors import InputError, TextgaugeWarning
from textgauge.inputs import read_aligned, read_lines


@pytest.mark.parametrize("text", ["Schön 😀", "今天下午下雨了，我们没有出门", "Привет, мир"])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_unicode_is_read_with_or_without_a_mark(write, encoding, mark, text):
    data = read_aligned([write(f"{mark}{text}\r\n{text}\r\n".encode(encoding))])
    assert [row.candidate for row in data] == [text, text]


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1252", "café"),
        ("cp1252", "Größe: 5 € – “très” bien… ¿Qué? informação"),
        ("cp1251", "Сегодня идёт дождь и мы остались дома"),
        ("cp1251", "Привет мир"),
        ("gb18030", "今天下午下雨了，我们没有出门。"),
        ("cp932", "今日は雨が降っているので、家にいます。"),
        ("cp949", "오늘은 비가 와서 집에 있습니다."),
        ("cp1250", "Dziś pada deszcz więc zostałem w domu i czytałem książkę"),
    ],
)
def test_code_pages_are_recognised_and_reported(read, encoding, text):
    data = read(f"candidate;reference\n{text};{text}\n".encode(encoding))
    assert [row.candidate for row in data] == [text]
    assert encoding in data.warnings[0]


def test_a_code_page_is_recognised_after_much_ascii(write):
    with pytest.warns(TextgaugeWarning, match="cp1252"):
        lines = list(read_lines(write((b"x" * 99 + b"\n") * 6000 + b"caf\xe9\n")))
    assert lines[-1] == "café"


def test_a_named_encoding_is_used_without_a_warning(read):
    data = read("mt\nřeč\n".encode("cp1250"), encoding="windows-1250")
    assert ([row.candidate for row in data], data.warnings) == (["řeč"], ())


def test_a_stray_zero_byte_does_not_make_a_file_utf16(write):
    assert list(read_lines(write(b"It rained.\0\nAll day\n"))) == ["It rained.\0", "All day"]


@pytest.mark.parametrize(
    ("content", "encoding", "message"),
    [
        ("mt\nschön\nüber\n".encode() + b"a\xffb\n", None, "line 4: byte 0xFF is not valid utf-8"),
        ("mt\nschön\nüber\n".encode()[:-5], None, "line 3: byte 0xC3"),
        ("mt\nschön\nüber\n".encode("cp1252") + "café\n".encode(), None, "line 4: this line is UTF-8"),
        (b"mt\ncaf\xe9\n", "utf-8", "line 2"),
        (b"mt\na\n", "klingon", "--encoding 'klingon' is unknown"),
        (b"mt\na\n", "hex", "--encoding 'hex' is unknown"),
        (bytes(range(256)) * 4, None, "binary data"),
    ],
    ids=range(7),
)
def test_undecodable_files_are_refused(read, content, encoding, message):
    with pytest.raises(InputError, match=message):
        read(content, encoding=encoding)
