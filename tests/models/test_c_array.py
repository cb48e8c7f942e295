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
    "declaration under #if": f"#ifdef RAM\nchar m[] DATA = {{\n#else\nconst char m[] = {{\n#endif\n{listed()}}};",
    "nested declarations": "#ifndef M_H\n#define M_H\n#if defined(A) && \\\n B > 2\nchar m[] = {\n#elif C\n"
    f"#  ifdef D\nchar m[] = {{\n#  else\nchar n[] = {{\n#  endif\n#else\n#error no\n#endif\n{listed()}}};\n#endif",
    "opposite conditions": "#ifdef A\nchar m[] = {\n#endif\n#if !defined(A)\nconst char m[] = {\n#endif\n"
    f"{listed()}\n#if defined A\n}} RAM;\n#endif\n#ifndef A\n}};\n#endif\n",
    "extern C": f'#ifdef __cplusplus\nextern "C" {{\n#endif\n{xxd()}#ifdef __cplusplus\n}}\n#endif',
    "only under a flag": f"#if A\n#else\n#if B\n{xxd()}#endif\n#endif",
    "the same in each branch": f"#if A\n{xxd()}#else\n{xxd(listed(str))}#endif",
    "else of #if 1": f"#if (1)\n{xxd()}#else\n{xxd(model=dense_model(1))}#endif",
    "else of #if 0": f"#if 0 // old\n#if A\n#endif\n{xxd(model=dense_model(1))}#else\n{xxd()}#endif",
    "disabled bytes": xxd(listed().replace("\n", "\n#if 0\n1, 2,\n#endif\n", 1)),
    "chosen by a macro": f"#define V 2\n#if V == 1\n{xxd(model=dense_model(1))}#elif V >= 2\n{xxd()}#endif",
    "chosen by #undef": f"#define V\n#undef V\n#ifdef V\n{xxd(model=dense_model(1))}#else\n{xxd()}#endif",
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
    "too long: it has .* says": "\n".join([*LINES[:5], "#ifdef A\n1,\n#endif", *LINES[5:]]),
    "line 11 .* has 'N'": "\n".join([*LINES[:5], "#if 0\n1,\n#else\n\n#endif\nN,", *LINES[5:]]),
    "An #if chooses": f"#ifdef A\n{xxd()}#else\n{xxd(model=dense_model(1))}#endif",
    "cannot know": f"#ifndef V\n#define V 1\n#endif\n#if V == 2\n{xxd()}#else\n{xxd(model=dense_model(1))}#endif",
    "Delete the other": "\n".join([*LINES[:5], "#ifndef A\n1,\n#else\n2,\n#endif", *LINES[5:-1]]),
    "limit is 200 branches": "#if A\n#endif\n" * 100 + xxd(),
    "EON Compiler.*dashboard": "const TfArray<2, int> tensor_dimension0 = { 2, { 1,33 } };\n"
    "const ALIGN(16) int8_t tensor_data1[3] = { 1, -2, 3, };\n",
    "has ''": xxd().replace("0x33,", "0x33,,", 1),
    "2 models: model_tflite, other": xxd() + xxd(name="other", model=dense_model(1)),
    "only declares": "extern const unsigned char g_model[];\n",
}


@pytest.mark.parametrize("message", BROKEN)
def test_broken_source_is_refused(message):
    with pytest.raises(ModelError, match=message):
        load_bytes(BROKEN[message].encode())


@pytest.mark.parametrize(
    "piece",
    ["{", "'", '"', '\\"', "/*", '="', "{a", "= ", "char ", "#if 0\n", "#define A\n", "#else\n", "TfArray<", "{'"],
)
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
