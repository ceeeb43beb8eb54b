"""The subset of Jinja gives jinja2's text, and refuses the rest by name."""

import re
from typing import Any

import pytest

import treadle as td
from llm_files import LLAMA, write_folder
from llm_templates import CHATS, TEMPLATES, TURNS, render_with_jinja2
from support import ROOT

pytestmark = pytest.mark.runs_on("cpu")

TOKENS = {"bos_token": "<s>", "eos_token": "</s>"}
VALUES = {
    "s": " Ab, cé d ",
    "n": -7,
    "x": 0.1,
    "l": [3, 1, 2, 1],
    "d": {"b": None, "a": [True, 1e22], "é\n": "'"},
}
EXPRESSIONS = r"""
n // 2, n % 3, n / 2, 2 ** 10, -n * x, 1 + 2 * 3 - 4, 1e-7, 10 / 5, n | abs, 3.9 | int, '12' | int, 'x' | int(5)
1 < 2 < 3, 1 < 3 < 2, 'a' <= 'b', [1, 2] > [1], 1 == 1.0, true == 1, none == 0, not n, n and s, 0 or l
'b' in s, 5 not in l, 'a' in d, (1,), (), [l, d], d, s ~ n ~ none ~ missing, 'ab' * 2, l + l, 'a' 'b'
s[1], s[-3], s[1:6:2], s[::-1], l[1:], l[-9:9], l[::-2], l.0, l[7] is defined, d.a[1], d['é\n'], d.z is undefined
s.strip(), s.lstrip(' A'), s.rstrip(), s.split(), s.split(',', 1), s.replace(' ', '_', 2), s.upper(), s.lower()
s.startswith(('x', ' A')), s.endswith('d'), s.find('d'), '-'.join(['a', 'b']), '{} {}'.format(1, s), 'a b'.title()
d.get('b', 1), d.get('z'), d.get('z', 2), d.keys() | list, d.values() | list, d.items() | list, d | items | list
s | trim | capitalize, s | length, s | first, l | last, l | reverse | list, s | list, l | join(', '), n | string
l | sort, l | sort(reverse=true), l | unique | list, l | min, l | max, d | dictsort, l | map('string') | list
missing | default('no'), '' | default('no', true), none | default(1), 'a\nb\n\nc' | indent(2), s | safe | length
l | select('odd') | list, l | reject('eq', 1) | list
messages | selectattr('role', 'equalto', 'user') | list | length
messages | map(attribute='role') | join('/'), messages | rejectattr('role', 'in', ['user']) | list
d | tojson, d | tojson(indent=1), d | tojson(ensure_ascii=true, sort_keys=true), l | tojson(separators=(',', ':'))
s is string, d is mapping, l is iterable, s is sequence, n is number, x is float, none is none, n is not boolean
n is divisibleby 7, true is true, 1 is true, n is sameas none, 'y' if n else 'z', ('y' if 0) ~ ''
range(5, 0, -2) | list, dict(a=1), {'k': n, 2: x}, '\u00e9\t\'\x41', "\""
s | replace('b', 'B') | upper, s.count(' ')
""".strip().splitlines()
STATEMENTS = [
    "a \n  {%- if n -%} \n b {%+ endif +%}\n  {# note #}\n",
    "  {% if 0 %}x{% elif 1 %}\n c\n  {% else %}d{% endif %}\r\ne\n",
    "{% for i in l %}{{ loop.index, loop.revindex0, loop.first, loop.last, loop.previtem is defined }}{% endfor %}",
    "{% for i in l if i > 1 %}{{ loop.length }}{% endfor %}{% for i in [] %}x{% else %}none{% endfor %}",
    "{% for i in l %}{% if i == 1 %}{% continue %}{% elif i == 2 %}{% break %}{% endif %}{{ i }}{% endfor %}",
    "{% set a = 1 %}{% for i in l %}{{ a }}{% set a = a + i %}{{ a }}{% endfor %}{{ a }}",
    "{% set c = namespace(a=1) %}{% for k, v in d.items() %}{% set c.a = c.a ~ k %}{% endfor %}{{ c.a }}",
    "{% set t | trim %} {{ n }} {% endset %}[{{ t }}]{% filter upper %}a{{ s }}{% endfilter %}",
    "{% macro f(a, b=2) %}{{ a }}{{ f(a - 1, b=b) if a else b }}{% endmacro %}{{ f(2) }}{{ f(0, 'z') | length }}",
    "{{ '%}' }}{{ {'a': {'b': 1}} }}",
]


@pytest.fixture(scope="module")
def model(tmp_path_factory: pytest.TempPathFactory) -> Any:
    return td.llm.Model(write_folder(tmp_path_factory.mktemp("model"), LLAMA))


@pytest.mark.parametrize(
    "template", [*(f"{{{{ [{line}] }}}}" for line in EXPRESSIONS), *STATEMENTS], ids=lambda text: text[:30]
)
def test_each_construct_gives_jinja2s_text(model: Any, template: str) -> None:
    expected = render_with_jinja2(template, messages=TURNS, **VALUES)
    assert model.render(TURNS, template=template, variables=VALUES) == expected


def disagreements(model: Any, template: str, reference: Any) -> list[str]:
    """Where the reference raises, so must Treadle."""
    found = []
    for number, (messages, variables) in enumerate(CHATS):
        try:
            expected = reference(template, messages, variables | TOKENS)
        except Exception:
            expected = None
        try:
            if model.render(messages, template=template, variables=variables | TOKENS) != expected:
                found.append(f"chat {number}: another text")
        except td.Error as error:
            if expected is not None:
                found.append(f"chat {number}: {error}")
    return found


@pytest.mark.parametrize("name", TEMPLATES)
def test_whole_templates_give_jinja2s_text(model: Any, name: str) -> None:
    def reference(template: str, messages: Any, variables: Any) -> str:
        return render_with_jinja2(template, messages=messages, **variables)

    assert disagreements(model, TEMPLATES[name], reference) == []


@pytest.mark.slow
def test_every_familys_template_gives_transformers_text(model: Any) -> None:
    """The package trl collects the templates of published models."""
    from transformers.utils.chat_template_utils import _compile_jinja_template

    def reference(template: str, messages: Any, variables: Any) -> str:
        usual = {"add_generation_prompt": True, "tools": None, "documents": None}
        return str(_compile_jinja_template(template).render(messages=messages, **usual | variables))

    families = r"qwen|gemma3|gemma\.|phi|mistral|llama|smollm|deepseek_r1|olmo"
    files = [
        file
        for file in (ROOT / ".deps/trl/trl/chat_templates").glob("*.jinja")
        if re.match(families, file.name)
    ]
    assert len(files) > 50, "`make chat-templates` installs them"
    found = {file.stem: disagreements(model, file.read_text(), reference) for file in files}
    assert {name: each for name, each in found.items() if each} == {}


@pytest.mark.parametrize(
    ("template", "words"),
    [
        ("{% include 'a' %}", 'the tag "include" is not supported'),
        ("\n\n{{ s | wordwrap(3) }}", 'line 3: the filter "wordwrap" is not supported'),
        ("{% raw %}", 'the tag "raw"'),
        ("{{ s.zfill(3) }}", 'the method "zfill" of str'),
        ("{{ s is lower }}", 'the test "lower"'),
        ("{{ lipsum() }}", 'the function "lipsum"'),
        ("{% for i in l recursive %}{% endfor %}", "a recursive loop"),
        ("{{ '%s' % s }}", "formatting a string"),
        ("{{ missing.a }}", "missing is undefined"),
        ("{{ raise_exception('No ' ~ n) }}", "No -7"),
        ("{% if n %}", "expected endif"),
        ("{{ s", "a tag has no end"),
        ("{# open", "a comment has no end"),
        ("{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}", "nests more than"),
        ("{{ s * 10000000000 }}", "repeats something"),
        ("{{ s * 100000 * 100000 }}", "MiB of memory"),
        ("{% set r = range(99999) %}{% for a in r %}{% for b in r if 0 %}{% endfor %}{% endfor %}", "steps"),
    ],
)
def test_the_rest_is_refused_by_name(model: Any, template: str, words: str) -> None:
    with pytest.raises(td.Error, match=f"the chat template: .*{re.escape(words)}"):
        model.render(TURNS, template=template, variables=VALUES)
