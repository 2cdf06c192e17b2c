import { basename } from 'node:path';
import { describe, expect, test } from 'vitest';
import { failure, renderDocuments } from './support.js';

const place = ({ file, line, column }) => `${basename(file)}:${line}:${column}`;

test('an error reads like a compiler’s', () => {
  const { shown } = failure('spec:\n  replicas: {{ Values.replcas }}\n', { Values: { replicas: 1 } });
  expect(shown.replace(/\S*main.yaml/, 'main.yaml').split('\n')).toEqual([
    'error: Values.replcas is not defined',
    '  main.yaml:2:16',
    '  2 |   replicas: {{ Values.replcas }}',
    '    |                ^',
    'hint: did you mean "replicas"?',
  ]);
});

describe('each error has its place and a next step', () => {
  const context = { Values: { port: 80, 'my-key': 1, list: [] } };
  const files = {
    'bad.j2': '\n{% if %}',
    'lib.j2': '{% macro m(x) %}\n\nk: {{ x + "a" }}{% endmacro %}',
    'yaml.j2': 'a: 1\n\tb: 2',
  };

  test.each([
    ['k: {{ values.port }}', 'main.yaml:1:7', 'did you mean "Values"?'],
    ['k: {{ port }}', 'main.yaml:1:7', 'did you mean "Values.port"?'],
    ['k: {{ instance }}', 'main.yaml:1:7', '{% raw %}'],
    ['k: {{ Values.my-key }}', 'main.yaml:1:7', '["my-key"]'],
    ['k: {{ Values.a.b.c }}', 'main.yaml:1:7', 'Values.a is not defined'],
    ['k: {{ Values.port.b }}', 'main.yaml:1:7', 'in a number'],
    ['k: {{ Secrets.a.get("b") }}', 'main.yaml:1:7', 'only the deployment reads secrets'],
    ['k: {{ .Values.port }}', 'main.yaml:1:7', 'not a Go template'],
    ['k: {{ $labels.pod }}', 'main.yaml:1:7', '{% raw %}'],
    ['k: {{ Values.port | to_yaml }}', 'main.yaml:1:21', 'did you mean "toyaml"?'],
    ['k: {{ Values | combine({}) }}', 'main.yaml:1:16', 'did you mean "merge"?'],
    ['k: {{ "a" | indent(widht=2) }}', 'main.yaml:1:13', 'did you mean "width"?'],
    ['k: {{ "a".startwith("a") }}', 'main.yaml:1:7', 'did you mean "startswith"?'],
    ['k: {{ Values.port + "a" }}', 'main.yaml:1:19', 'a number and a string'],
    ['{% for k, v in Values %}{% endfor %}', 'main.yaml:1:16', '.items()'],
    ['a: 1\r\n{% for x in [] %}\r\n', 'main.yaml:2:4', 'add {% endfor %}'],
    ['{% if 1 %}\n{% endfor %}', 'main.yaml:2:4', 'ends with "endif"'],
    ['{% inclde "a" %}', 'main.yaml:1:4', 'did you mean "include"?'],
    ['\n{% include "nope" %}', 'main.yaml:2:4', 'no template "nope"'],
    ['{% include "bad.j2" %}', 'bad.j2:2:7', 'expected an expression'],
    ['{% import "lib.j2" as lib %}{{ lib.m(1) }}', 'lib.j2:3:9', '"+" does not work'],
    ['{% macro m(a) %}{% endmacro %}\n{{ m(b=1) }}', 'main.yaml:2:4', 'no argument "b"'],
    ['{% include "yaml.j2" %}', 'yaml.j2:2:1', 'indent with spaces'],
    [
      '{% for x in [1, 2] %}\n---\na: {{ x }}\n{% if x > 1 %}b: c: d{% endif %}\n{% endfor %}',
      'main.yaml:4:18',
      'invalid YAML',
    ],
    ['{% for x in [1, 2] %}\na: {{ x }}\n{% endfor %}', 'main.yaml:2:1', 'the key "a" appears twice'],
    ['{{ "a: b: c" | safe }}', 'main.yaml:1:16', 'invalid YAML'],
  ])('%j', (template, where, text) => {
    const { location, shown } = failure(template, context, files);
    expect(place(location)).toBe(where);
    expect(shown).toContain(text);
  });
});

test.each([
  'k: {{ s }}: [',
  'k: "{{ s }}',
  'k: "a" {{ s }}',
  'k: |{{ s }}\n  a',
  'k: !{{ s }} a',
  'k: !x!{{ s }} a',
  'k: *{{ s }}',
  '{{ s }}: 1\n{{ s }}: 2',
  'k: {{ {}[s] }}',
  'k: {{ s + 1 }}',
  'k: {{ s | b64decode }}',
  'k: {{ s | fromjson }}',
  'k: {{ ("[" ~ s) | fromyaml }}',
  'k: {{ s.index("?") }}',
  'k: {{ "%d" % s }}',
  'k: {{ ("{" ~ s ~ "}").format() }}',
  'k: {{ "a" | regex_search("(" ~ s) }}',
  'k: "a" {{ s | safe }}',
  'k: |{{ s | safe }}\n  a',
  'k: !x!{{ s | safe }} a',
  '%{{ s | safe }}\nk: 1',
  'k: [a] {{ s | safe }}',
])('the error for %j quotes no data and no placeholder', (template) => {
  const { message, hint } = failure(template, { s: 'canary.42' });
  expect(`${message} ${hint}`).not.toMatch(/canary|z\w{10}s\d/);
});

test('documents locate their parts in the template, through loops, macros and includes', () => {
  const files = {
    '_ports.yaml': '{% macro port(n) %}\nname: p{{ n }}\nport: {{ n }}\n{% endmacro %}',
    '_meta.yaml': '# meta\nmetadata: {name: {{ x }} }',
  };
  const template = [
    '{% from "_ports.yaml" import port %}{% for x in ["a", "b"] %}',
    '---',
    'kind: Service',
    '{% include "_meta.yaml" %}',
    '{{ x }}: {{ {"deep": 1} }}',
    'ports:',
    '  {{ [1, 2] | toyaml | indent(2) }}',
    '  - {{ port(80) | trim | indent(4) }}',
    '{% endfor %}',
  ].join('\n');
  const { locate } = renderDocuments(template, {}, files)[1];
  const paths = [[], ['metadata', 'name'], ['b', 'deep'], ['ports', 1], ['ports', 2, 'port'], ['nothing']];
  expect(paths.map((path) => place(locate(path)))).toEqual([
    'main.yaml:3:1',
    '_meta.yaml:2:12',
    'main.yaml:5:4',
    'main.yaml:7:15',
    '_ports.yaml:3:1',
    'main.yaml:3:1',
  ]);
  expect(locate(['ports', 2, 'port']).excerpt).toBe('port: {{ n }}');
});
