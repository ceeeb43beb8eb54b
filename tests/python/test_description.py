"""The description of the C API: what the parser makes of a header, and that the committed files are current."""

import ctypes
import subprocess
import sys

import pytest

import reference
from describe import HeaderError, describe
from generate import as_json
from support import ROOT
from treadle import _c
from treadle._header import Headers

pytestmark = pytest.mark.runs_on("cpu")

HEADER = """// An example.
#ifndef EXAMPLE_H
#define EXAMPLE_H
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define TD_FEW (2 * 3)
#define TD_ALL UINT64_MAX
#define TD_HALF 0.5
#define TD_TWICE(x) (2 * (x))

typedef struct td_model td_model;
typedef uint32_t td_token;

typedef enum td_mode { TD_FIRST, TD_THIRD = TD_FIRST + 2 /* = 9, */, TD_FOURTH } td_mode;

// A remark on what follows.

typedef struct td_node td_node;
struct td_node {
    bool is_leaf; ///< No children; see td_walk(a, b);
    /// Two lines
    /// of text.
    const td_node *next;
    td_token grid[2][TD_FEW], last;
    void (*visit)(td_node *node, const char *name);
};

typedef union td_number { int8_t small; double real; } td_number;

/// Both of them.
int td_walk(td_model *const *models, const int64_t steps[3], bool (*stop)(void));
int td_say(const char *format, ...);
#endif
"""


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    folder = tmp_path_factory.mktemp("include")
    (folder / "treadle_example.h").write_text(HEADER)
    return describe(folder)


@pytest.fixture(scope="module")
def declared(api):
    return {declaration["name"]: declaration for declaration in api["headers"][0]["declarations"]}


def test_the_committed_files_are_current():
    result = subprocess.run(
        [sys.executable, ROOT / "scripts/generate.py", "--check"], capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr


def test_constants_have_the_compilers_values(declared):
    assert (declared["TD_FEW"]["value"], declared["TD_ALL"]["value"]) == (6, 2**64 - 1)
    assert declared["TD_HALF"]["kind"] == declared["TD_TWICE"]["kind"] == "macro"
    assert [member["value"] for member in declared["td_mode"]["values"]] == [0, 2, 3]


def test_types_keep_their_structure(declared):
    models, steps, stop = (parameter["type"] for parameter in declared["td_walk"]["parameters"])
    assert models == {"pointer": {"pointer": "td_model", "const": False}, "const": True}
    assert steps == {"pointer": "int64_t", "const": True}
    assert stop == {"returns": "bool", "parameters": []}
    assert declared["td_model"]["kind"] == "handle"
    assert declared["td_say"]["variadic"]
    assert declared["td_node"]["layout"] == {
        "64": {"size": 80, "offsets": [0, 8, 16, 64, 72]},
        "wasm32": {"size": 64, "offsets": [0, 4, 8, 56, 60]},
    }


def test_comments_stay_with_what_they_describe(api, declared):
    docs = [field["doc"] for field in declared["td_node"]["fields"]]
    assert docs == ["No children; see td_walk(a, b);", "Two lines\nof text.", "", "", ""]
    assert declared["td_walk"]["doc"] == declared["td_say"]["doc"] == "Both of them."
    page = reference.page(api)
    assert "### td_walk, td_say\n\nBoth of them." in page
    assert "A remark on what follows." in page


def test_a_header_that_does_not_compile_is_refused_with_its_line(tmp_path):
    (tmp_path / "bad.h").write_text("\ntd_missing td_f(void);\n")
    with pytest.raises(HeaderError, match=r"bad.h:2.*td_missing"):
        describe(tmp_path)


def test_ctypes_lays_every_struct_out_as_the_compiler_does(api, tmp_path):
    (tmp_path / "api.json").write_text(as_json(api))
    for description, headers in [
        (api, Headers(tmp_path / "api.json")),
        (describe(ROOT / "include"), _c.headers),
    ]:
        for header in description["headers"]:
            for struct in (each for each in header["declarations"] if "layout" in each):
                ctype = headers.ctype(struct["name"])
                offsets = [getattr(ctype, field["name"]).offset for field in struct["fields"]]
                assert {"size": ctypes.sizeof(ctype), "offsets": offsets} == struct["layout"]["64"]
