"""The language itself, against jinja2: each line gives the same text, or fails in both."""

import itertools
import random

import pytest
from support.templates import ask, render

VARIABLES = {
    "s": " Añb,  c\u3000",
    "n": None,
    "xs": [3, 1, 2, 1],
    "d": {"b": 1, "items": {"type": "x"}, "A": [1.0, None, "it's é<\n"], "e": {}},
    "ms": [{"r": "u", "k": {"i": 2}}, {"r": "A", "k": {"i": 1}, "x": 0}, {"r": "u", "k": {"i": 0}}],
}

EXPRESSIONS = r"""
'a' + s|trim ~ 1 ;; not 1 in xs ;; 4 not in xs ;; 1 + 2 * 3 - 4 / 8 ;; -7 // 2 ;; -7 % 3
7 % -3 ;; -xs[0]|string|length ;; 0 or '' or 'x' ;; 1 and [] ;; 0 == false ;; 0 is false
'' == false ;; 1 if n ;; 1 if n else 2 if 0 else 3 ;; 'ab' * 2 ;; 1 / 0 ;; 1 == 1.0
[1, 2] < [1, 3] ;; (1,) == [1] ;; u ;; u.x ;; u[0] ;; u + 1 ;; u > 1 ;; u|tojson ;; u|length
u is none ;; n.x ;; d.zz ;; xs[9] ;; u ~ 1 ;; u|default('z') ;; n|default('z')
''|default('z', true) ;; u|default ;; f() ;; 1 if 1 else f() ;; 'a' + 1 ;; 'a' + n ;; n|length
1 in n ;; 1 in s ;; 'b' in d ;; 'x' in u ;; xs + [0] ;; xs + 1 ;; d['items']
d.items is defined ;; d.items.type ;; d.e['items'] is defined ;; xs.0 ;; ms.1.k.i
'<' + 'a>'|safe + '"&' ;; ('a'|safe) ~ '<' ;; (' <'|safe|trim) + '<' ;; xs.append(1) ;; s|length
s[2] ;; s[-1] ;; s[::-1] ;; s|list ;; s|trim ;; s.strip() ;; s.lstrip(' A') ;; s.rstrip()
'éaé'.strip('é') ;; '\x1f a\xa0'|trim ;; s.split() ;; s.split(' ') ;; s.split(' ', 1)
s.split(None, 1) ;; ''.split() ;; ''.split(',') ;; s.split('') ;; s.replace(' ', '_')
s|replace(' ', 1, 2) ;; 12|trim ;; s.startswith(' A') ;; s.endswith(('x', '\u3000'))
'a bC-d'.title() ;; 'aB c'|capitalize ;; 'aB'|upper ;; 'aB'.lower() ;; '-'.join(['a', 'b'])
'a\n\nb'|indent(2) ;; 'a\n\nb'|indent(1, first=true, blank=true) ;; 'a' "b"
'\t\r\\\'\"\q\u00e9\U0001F642' ;; '}} %}' ;; {'a': {'b': 1}} ;; [True, False, None, none] ;; 1.0
1e-5 ;; 1e16 ;; 0.1 + 0.2 ;; 123456789012345.0 ;; d ;; (1,) ;; () ;; ['"\'', '\x07\xa0\u200b']
d|tojson ;; d|tojson(indent=2) ;; d|tojson(true)
d|tojson(separators=(',', ':'), sort_keys=true) ;; [[], {}]|tojson(indent=0)
'🙂\x7f\x08'|tojson(ensure_ascii=true) ;; '\x7f\x01'|tojson ;; {1: (2,)}|tojson ;; '12'|int
' 1.5 '|int ;; 'x'|int(7) ;; '1.5'|float ;; n|int ;; xs|first ;; xs|last ;; []|first ;; xs|min
xs|max ;; xs|sort ;; xs|sort(reverse=true) ;; xs|unique|list ;; xs|reverse|list ;; xs|join
xs|join(', ') ;; ms|join('/', attribute='r') ;; ms|sort(attribute='r')
ms|sort(attribute='k.i') ;; d|dictsort ;; d|dictsort(true) ;; d|items|list ;; u|items|list
d.keys()|list ;; d.values()|list ;; d.get('b') ;; d.get('z') ;; d.get('z', 5) ;; d|list
d|length ;; dict(a=1) ;; {'a': 1, 'a': 2} ;; ms|map(attribute='r')|map('upper')|list
ms|map(attribute='x', default=9)|list ;; n|map('upper')|list
ms|selectattr('r', 'equalto', 'u')|list ;; ms|rejectattr('x', 'defined')|list
ms|selectattr('k.i')|list ;; xs|reject('==', 1)|list ;; xs|select('in', [2, 3])|list
1 if []|select else 2 ;; xs|select|length ;; range(3)|list ;; range(5, 0, -2)|list
range(100001)|length ;; raise_exception('no') ;; 1 is sameas 1
strftime_now('%d %b %B %Y-%m %H:%M:%S %A') ;; strftime_now is defined ;; 1 is equalto(1)
{} == {}
"""

STATEMENTS = [
    "a\r\nb\rc{{ 'x\r\ny' }}\n\n",
    "{% for x in xs if x > 1 %}{{ loop.index }}/{{ loop.length }}{{ loop.last }}{% endfor %}",
    "{% for x in xs %}{{ loop.previtem }}<{{ loop.nextitem }}{{ loop.revindex0 }}{% endfor %}",
    "{% set v = 1 %}{% for x in xs %}{{ v }}{% set v = x %}{{ v }}{% endfor %}{{ v }}{{ x }}",
    "{% if 1 %}{% set v = 1 %}{% elif 2 %}b{% else %}c{% endif %}{{ v }}",
    "{% set c = namespace(v=0) %}{% for x in xs %}{% set c.v = c.v + x %}{% endfor %}{{ c.v }}",
    "{% set d.b = 2 %}",
    "{% for k, v in d.items() %}{{ k }}{% for c in k %}{{ loop.index0 }}{% endfor %}{% endfor %}",
    "{% for a, b in xs %}{% endfor %}",
    "{% for x in n %}{% endfor %}",
    "{% for x in u %}a{% endfor %}",
    "{% for x in xs %}{% if x == 1 %}{% continue %}{% elif x == 2 %}{% break %}{% endif %}{{ x }}"
    "{% endfor %}",
    "{% set g = xs|select %}{{ g|list }}{{ g|list }}",
    "{% set a, b = 1, 2 %}{% set t %}{% set a = 5 %}{{ a }}{{ b }}{% endset %}{{ t }}{{ a }}",
    "{% macro m(a, b=a + 1) %}{{ a }}{{ b }}{{ x }}{{ top }}{% endmacro %}{% set top = 't' %}"
    "{% for x in xs %}{{ m(x) }}{{ m(b=0, a=x)|length }}{% endfor %}",
    "{% macro m(i) %}{{ i }}{{ m(i - 1) if i }}{% endmacro %}{{ m(9) }}",
    "{% macro m(a) %}{% endmacro %}{{ m(1, 2) }}",
    "{% macro m(a) %}{% endmacro %}{{ m(b=2) }}",
    "{% macro range(a) %}mine{% endmacro %}{{ range(1) }}",
    "{% generation %}{% set v = 1 %}a{% endgeneration %}{{ v }}",
    "{% filter trim %} a {% endfilter %}",
    "{% if 0 %}{{ 1|nothing }}{% endif %}a",
    "{% if 1 %}",
    "{% endif %}",
    "{% break %}",
    "{{ 'a",
    "{# a",
]


def check(ullm, template):
    request = {"messages": [{"role": "user", "content": ""}], "variables": VARIABLES}
    try:
        text = render(template, **request)
    except Exception:  # noqa: BLE001
        text = None
    (answer,) = ask(ullm, template, [request])
    assert answer.get("text") == text, answer
    return text


@pytest.mark.parametrize("line", EXPRESSIONS.strip().splitlines())
def test_expressions(ullm, line):
    for expression in line.split(" ;; "):
        check(ullm, "{{ " + expression + " }}")


@pytest.mark.parametrize("template", STATEMENTS)
def test_statements(ullm, template):
    check(ullm, template)


def test_each_test_on_each_type(ullm):
    values = ["u", "n", "true", "false", "0", "1.5", "s", "xs", "(1,)", "d", "(xs|select)"]
    tests = "defined undefined none boolean integer float number string mapping sequence iterable"
    pairs = itertools.product(values, [*tests.split(), "true", "not false"])
    assert check(ullm, "".join(f"{v} {t} {{{{ {v} is {t} }}}}\n" for v, t in pairs))


def test_slices(ullm):
    bounds = ["", "-20", "-2", "0", "1", "3", "20"]
    slices = itertools.product(["s", "xs"], bounds, bounds, ["", "2", "-1", "-3", "99"])
    assert check(ullm, "".join(f"{{{{ {v}[{a}:{b}:{c}] }}}}\n" for v, a, b, c in slices))


def test_white_space(ullm):
    draw = random.Random(1)

    def tag():
        left, right = draw.choices(["", "", "-", "+"], k=2)
        printed = f"{{{{{left} 1 {right.strip('+')}}}}}"
        return draw.choice([f"{{%{left} set a = 1 {right}%}}", f"{{#{left} c {right}#}}", printed])

    for _ in range(100):
        texts = ["", " ", "\t", "\n", "\n", "\r\n", "x", "\u3000"]
        parts = (tag() if draw.random() < 0.3 else draw.choice(texts) for _ in range(40))
        assert check(ullm, "".join(parts)) is not None
