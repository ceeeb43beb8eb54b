"""Chat templates in the manners of the families, and jinja2 set up as transformers sets it up."""

import json
from typing import Any

import jinja2
import jinja2.ext
import jinja2.sandbox

TEMPLATES = {
    "markers": "{% for m in messages %}{{ '<s>' + m.role + '\\n' + m['content'] + '</s>\\n' }}{% endfor %}"
    "{% if add_generation_prompt %}<s>assistant\n{% endif %}",
    "alternating": """{{ bos_token }}
{%- if messages[0].role == 'system' %}{% set rules, turns = messages[0].content ~ '\n\n', messages[1:] %}
{%- else %}{% set rules, turns = '', messages %}{% endif %}
{%- for turn in turns %}
    {%- if (turn.role == 'user') != (loop.index0 % 2 == 0) %}{{ raise_exception('Roles must alternate') }}{% endif %}
    {%- if turn.role == 'user' %}[Q] {{ (rules if loop.first else '') + turn.content | trim }} [A]
    {%- else %} {{ turn.content.strip() }}{{ eos_token }}{% endif %}
{%- endfor %}""",
    "tools": """{% macro call(c, mark='<tool>') %}{{ mark }}{{ c.function | tojson }}{% endmacro %}
{% set state = namespace(last=-1) %}
{% for m in messages[::-1] if m.role == 'user' and state.last < 0 %}{% set state.last = loop.length %}{% endfor %}
{% for tool in tools or [] %}
{{ tool | tojson(indent=2) }}
{% endfor %}
{% for m in messages %}
  {% if m.content is string %}<s>{{ m.role | upper }} {{ m.content.split('</think>')[-1].lstrip('\n') }}{% endif %}
  {% for c in m.tool_calls | default([]) %}{{ call(c) }}{% endfor %}</s>
{% endfor %}{{ state.last }}""",
}

TOOLS = [
    {
        "type": "function",
        "function": {
            "name": "weather",
            "description": 'Says "rain" or <sun> for a café',
            "parameters": {
                "type": "object",
                "properties": {
                    "city": {"type": "string", "description": "Where"},
                    "days": {"type": "integer", "description": "How long", "default": 1},
                },
                "required": ["city"],
            },
        },
    }
]
CALL = {
    "type": "function",
    "id": "a1b2c3d4e",
    "function": {"name": "weather", "arguments": {"city": "Łódź", "days": 2.5}},
}
TURNS = [
    {"role": "user", "content": " Is it {{ wet }}?\n"},
    {"role": "assistant", "content": "<think>\nHmm.\n</think>\n\nNo: 日本 'is' dry. "},
    {"role": "user", "content": "Sure?"},
]
CHATS: list[tuple[list[dict[str, Any]], dict[str, Any]]] = [
    (TURNS[:1], {}),
    ([{"role": "system", "content": "Be brief."}, *TURNS], {"enable_thinking": False}),
    (TURNS[:2], {"add_generation_prompt": False}),
    ([TURNS[0], TURNS[0]], {}),
    ([{"role": "user", "content": [{"type": "text", "text": "In parts"}]}], {}),
    (
        [
            TURNS[0],
            {"role": "assistant", "content": "", "tool_calls": [CALL]},
            {"role": "tool", "name": "weather", "tool_call_id": CALL["id"], "content": "rain"},
        ],
        {"tools": TOOLS},
    ),
]


def render_with_jinja2(template: str, **variables: Any) -> str:
    def raise_exception(message: str) -> None:
        raise jinja2.TemplateError(message)

    def to_json(value: Any, ensure_ascii: bool = False, **style: Any) -> str:
        return json.dumps(value, ensure_ascii=ensure_ascii, **style)

    environment = jinja2.sandbox.ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=[jinja2.ext.loopcontrols]
    )
    environment.filters["tojson"] = to_json
    usual = {
        "add_generation_prompt": True,
        "tools": None,
        "documents": None,
        "raise_exception": raise_exception,
    }
    return environment.from_string(template).render(usual | variables)
