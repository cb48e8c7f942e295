"""Models given as C source."""

import textwrap
import time

import pytest
from support.builder import Builder

import mcugen
from mcugen.errors import ModelError
from mcugen.frontend import load_bytes


def dense_model(seed=0):
    b = Builder(seed)
    return b.finish(b.dense(b.input((1, 40)), 20))


MODEL = dense_model()


def listed(form="0x{:02x}".format, model=MODEL, comma=", "):
    return "\n".join(textwrap.wrap(comma.join(map(form, model)), 70, break_long_words=False, break_on_hyphens=False))


def xxd(body=None, name="model_tflite", model=MODEL):
    return f"unsigned char {name}[] = {{\n{body or listed(model=model)}\n}};\nunsigned int {name}_len = {len(model)};\n"


def strings(form):
    return "\n".join('"' + "".join(map(form, MODEL[at : at + 16])) + '"' for at in range(0, len(MODEL), 16))


def character(byte):
    return f"'{chr(byte)}'" if 32 <= byte < 127 and chr(byte) not in "'\\" else f"'\\{byte:o}'"


FORMS = {
    "xxd": xxd(),
    "decimal": xxd(listed(str)),
    "no spaces": xxd(listed(str, comma=",")),
    "upper case and suffixes": xxd(listed("0X{:X}U".format)),
    "signed": xxd(listed(lambda byte: str(byte - 256 * (byte > 127)))),
    "octal": xxd(listed("0{:o}".format)),
    "binary": xxd(listed("0b{:b}".format)),
    "casts": xxd(listed("(uint8_t)0x{:x}".format)),
    "characters": xxd(",".join(map(character, MODEL))),
    "trailing comma": xxd(listed() + ","),
    "comments": "// it's { 1, 2\n" + xxd(listed().replace("\n", " /* 0xff, } \" */ // 7, don't\n")),
    "commented-out model": f"/* {xxd(model=dense_model(1))} */\n" + xxd(),
    "disabled model": f"#if 0\n{xxd(model=dense_model(1))}#endif\n" + xxd(),
    "attributes": f'alignas(16) uint8_t m[{len(MODEL)}] __attribute__((section(".a{{"))) PROGMEM = {{{listed()}}};',
    "c++": f'namespace a {{ extern "C" {{ constexpr std::array<uint8_t, {len(MODEL)}> m{{{{ {listed()} }}}}; }} }}',
    "neighbours": 'const char *names[] = {"a", "// b"};\nfloat f[2][1] = {{.5f}, {1e3}};\n' + xxd() + "int z[] = {1};",
    "twice the same": xxd() + xxd(name="copy"),
    "macro": "#define MODEL { \\\n" + listed().replace("\n", " \\\n") + " }\n",
    "hex strings": "const char m[] =\n" + strings("\\x{:02x}".format) + ";",
    "octal strings": "const char m[] = {" + strings("\\{:03o}".format) + "};",
    "crlf": xxd().replace("\n", "\r\n"),
    "cr": ("// comment\n" + xxd()).replace("\n", "\r"),
    "no-break spaces": xxd().replace(", ", ",\xa0"),
}


@pytest.mark.parametrize("form", FORMS)
def test_forms(form):
    assert load_bytes(FORMS[form].encode()) == MODEL


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"])
def test_encodings(encoding):
    assert load_bytes(("/* modèle */\n" + xxd()).encode(encoding)) == MODEL


LINES = xxd().splitlines()
BROKEN = {
    "no closing brace": xxd()[:2000],
    "truncated: it has": "\n".join(LINES[:9] + LINES[10:]),
    "too long: it has": "\n".join(LINES[:10] + LINES[9:]),
    "line 6 .* has '0x100'": "\n".join([*LINES[:5], "0x100,", *LINES[5:]]),
    "line 6 .* has 'N . 1'": "\n".join([*LINES[:5], "N + 1,", *LINES[5:]]),
    "line 6 .* has '1 2'": "\n".join([*LINES[:5], "1 2,", *LINES[5:]]),
    "line 6 .* has '#ifdef": "\n".join([*LINES[:5], "#ifdef A\n1,\n#endif", *LINES[5:]]),
    "has ''": xxd().replace("0x33,", "0x33,,", 1),
    "2 models: model_tflite, other": xxd() + xxd(name="other", model=dense_model(1)),
    "only declares": "extern const unsigned char g_model[];\n",
}


@pytest.mark.parametrize("message", BROKEN)
def test_broken_source_is_refused(message):
    with pytest.raises(ModelError, match=message):
        load_bytes(BROKEN[message].encode())


@pytest.mark.parametrize("piece", ["{", "'", '"', '\\"', "/*", '="', "{a", "= ", "char ", "#if 0\n", "{'"])
def test_repetitive_text_is_refused_quickly(piece):
    start = time.process_time()
    with pytest.raises(ModelError):
        load_bytes((piece * 50_000).encode())
    assert time.process_time() - start < 2


def test_content_decides_and_not_the_name(tmp_path):
    (tmp_path / "a.tflite").write_text(xxd())
    (tmp_path / "a.h").write_bytes(MODEL)
    first, second = (mcugen.compile(tmp_path / name, target="host") for name in ("a.tflite", "a.h"))
    assert first.files == second.files
