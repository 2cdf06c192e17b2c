import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { SpelledNumber, toJson } from '../../src/model/value.js';
import { readCases } from '../support/files.js';
import { contextOf, failure, newTemplates, render, renderDocuments, templateFile } from './support.js';

const awkward = readCases('awkward-values.json');

function withString(expected, s) {
  if (typeof expected === 'string') return expected.split('<s>').join(s);
  if (Array.isArray(expected)) return expected.map((item) => withString(item, s));
  if (typeof expected !== 'object') return expected;
  return Object.fromEntries(Object.entries(expected).map((entry) => withString(entry, s)));
}

describe('awkward strings arrive byte for byte', () => {
  test.each(awkward.positions)('$template', ({ template, expected }) => {
    for (const s of awkward.strings) expect(render(template, { s })).toEqual(withString(expected, s));
  });
});

const PEM = '-----BEGIN K-----\nAAA\n\n  BBB\n-----END K-----\n';
const data = {
  pem: PEM,
  s: 'a: b #c',
  n: 80,
  one: 1,
  ten: 10,
  flag: true,
  nothing: null,
  empty: '',
  l: ['x', 'yes'],
  m: { a: '007', b: { c: [1, 'p\nq'] } },
  yaml: 'a: 1\nb: 2\n',
  version: new SpelledNumber(1.1, '1.10'),
  big: 9007199254740993n,
};
const { m, l, s } = data;
const M_YAML = 'a: "007"\nb:\n  c:\n    - 1\n    - |-\n      p\n      q\n';
const M_JSON = '{"a": "007", "b": {"c": [1, "p\\nq"]}}';
const indented = (text, pad) => text.replace(/^(?=.)/gm, pad);

describe('idioms', () => {
  test.each([
    // Whole scalars keep their type.
    ['k: [{{ n }}, {{ flag }}, {{ nothing }}, {{ l }}, {{ m }}, {{ big }}]', [80, true, null, l, m, data.big]],
    ['k: {{ n | string }}', '80'],
    ['k: {{ 4 / 2 }}', 2],
    ['k: {{ {1: (2.0, 3)} }}', { 1: [2, 3] }],
    ['k:\n  {{ m }}', m],
    ['k: {{ n }} # {{ nothing }} {{ pem }}', 80],
    ["k: {{ missing | default('') }}", ''],
    ['k: {{ flag | lower }}', true],
    ['k: "{{ flag | lower }}"', 'true'],
    ['k: {{ flag | lower | quote }}', 'true'],
    ['k: !!str {{ n }}', '80'],
    ["k: !!int {{ '80' | string }}", 80],
    // Anything else is text.
    ['k: "{{ n }}"', '80'],
    ['k: {{ n }}Mi', '80Mi'],
    ['k: {{ one }}{{ ten }}', '110'],
    ['k: {{ one }}.{{ ten }}', '1.10'],
    ['k: app:{{ version }}', 'app:1.10'],
    ["k: {{ 'v' ~ version }}", 'v1.10'],
    ['k: {{ {version: 1} }}', { '1.10': 1 }],
    ["k: {{ {'1.10': 'new', '1.1': 'old'}[version] }}", 'new'],
    ["k: {{ {'80': 'http'}[n] }}", 'http'],
    ['k: {{ 4 / 2 }}Gi {{ flag }}', '2Gi true'],
    ['k:\n  {{ n }}: 1\n  {{ flag }}: 2\n  {{ s | quote }}: 3', { 80: 1, true: 2, [s]: 3 }],
    ["k:\n  {{ '<<' | string }}: 1", { '<<': 1 }],
    ['k: one {{ n }}\n  {{ n }} two', 'one 80 80 two'],
    // Literals are source.
    ["k: {{ 'true' if flag else 'false' }}", true],
    ["k: {{ 'a' if not flag }}", null],
    ["k: {{ n }}{{ 'Mi' if not flag }}", 80],
    ['k: [{% for x in l %}{{ x }}{{ "," if not loop.last }}{% endfor %}]', l],
    ['{% set comma = joiner() %}k: [{% for x in l %}{{ comma() }}{{ x }}{% endfor %}]', l],
    ['k: "{{ \'{{\' }} $x }}"', '{{ $x }}'],
    ["k:\n{{ ' ' * 2 }}a: 1", { a: 1 }],
    // toyaml
    ['k: {{ m | toyaml }}', m],
    ['k:\n  {{ m | toyaml | indent(2) }}', m],
    ['k:\n  {{ m | toyaml }}', m],
    ['k:\n{{ m | toyaml | indent(2, true) }}', m],
    ['k: {{ m | toyaml | nindent(2) }}', m],
    ['k:\n  {{- m | toyaml | trim | nindent(4) }}', m],
    ['k:\n  x: 1\n  {{ m | toyaml | indent(2) }} # all\n  z: 2', { x: 1, ...m, z: 2 }],
    ['k:\n  x: 1\n  {{- {} | toyaml | nindent(2) }}', { x: 1 }],
    ['k: {{ {} | toyaml | nindent(2) }}', {}],
    ['k: {{ [] | toyaml | nindent(2) }}', []],
    ['k: {{ nothing | toyaml | nindent(2) }}', null],
    ['k: {{ pem | toyaml | indent(2) }}', PEM],
    ['k:\n{{ l | toyaml }}', l],
    ['k:\n  - a\n  {{ l | toyaml | indent(2) }}\n  - z', ['a', ...l, 'z']],
    ['k:\n  - {{ m | toyaml | indent(4) }}\n    z: 1\n  - {{ l | toyaml | indent(4) }}', [{ ...m, z: 1 }, l]],
    ['k: |\n  {{ m | toyaml | indent(2) }}\n', M_YAML],
    ['k: |\n  {{- m | toyaml | nindent(2) }}\n', M_YAML],
    ['k: |\n  {{ l | toyaml | indent(2) }}\n', '- x\n- "yes"\n'],
    ['k: |\n  top:\n    {{ m | toyaml | indent(4) }}\n', `top:\n${indented(M_YAML, '  ')}`],
    ['k: |\n  top:\n    {{ m | toyaml }}\n', `top:\n${indented(M_YAML, '  ')}`],
    ['k: |\n  - {{ m | toyaml | indent(4) }}\n', `- ${indented(M_YAML, '  ').slice(2)}`],
    ['k: |\n  v: {{ s | toyaml }}\n', 'v: "a: b #c"\n'],
    ['k: {{ m | toyaml | quote }}', M_YAML.trimEnd()],
    ["k: {{ {'p': pem} | toyaml | string | fromyaml }}", { p: PEM }],
    // tojson and quote
    ['k: {{ m | tojson }}', m],
    ["k: '{{ m | tojson }}'", M_JSON],
    ['k: "{{ m | tojson }}"', M_JSON],
    ['k: {{ m | tojson | quote }}', M_JSON],
    ['k: {{ m | tojson | tojson }}', M_JSON],
    ['k: --set={{ m | tojson }}', `--set=${M_JSON}`],
    ['k: |\n  {"s": {{ s | tojson }}, "m": {{ m | tojson }}}', `{"s": "${s}", "m": ${M_JSON}}\n`],
    ['k: |\n  {{ l | tojson(2) | indent(2) }}\n', '[\n  "x",\n  "yes"\n]\n'],
    ['k: |\n  {\n    "l": {{ l | tojson(2) | indent(4) }}\n  }\n', '{\n  "l": [\n    "x",\n    "yes"\n  ]\n}\n'],
    ['k: {{ n | quote }}', '80'],
    ['k: {{ pem | quote }}', PEM],
    ['k: |\n  name = {{ s | quote }}\n', `name = "${s}"\n`],
    // Text of several lines
    ['k: |\n  {{ pem | indent(2) }}\n', PEM],
    ['k: |\n{{ pem | indent(4, true) }}\n', PEM],
    ['k: | {{- pem | nindent(2) }}\n', PEM],
    ['k: |-\n  {{ pem }}\n', PEM],
    ['k: >-\n  {{ pem }}\n', PEM],
    ['k: >\n  {{ yaml | indent(2) }}\n', 'a: 1 b: 2\n'],
    ['k: |\n  ca: |\n    {{ pem | indent(4) }}\n', `ca: |\n${indented(PEM, '  ')}`],
    ["k: |\n  {{ l | join('\\n') | indent(2) }}\n", 'x\nyes\n'],
    ["k: |\n  {{ l | join('\\n  ') }}\n", 'x\nyes\n'],
    ["k: |\n  - {{ l | join('\\n  - ') }}\n", '- x\n- yes\n'],
    ["k: |\n  {{ pem | replace('\\n', '\\n  ') }}\n", PEM],
    ["k: {{ l | join(', ') }}", 'x, yes'],
    ["k: [\"{{ l | join(',') }}\", {{ l | join(',') | quote }}]", ['x,yes', 'x,yes']],
    ['k: >\n  {{ "a\\n  b\\nc\\nd" | string | indent(2) }}\n', 'a\n  b\nc d\n'],
    ['k: |\n  {% filter indent(2) %}{{ pem }}{% endfilter %}\n', PEM],
    ['k: |\n  a:\n    {% filter indent(4) %}c: 3\n{{ yaml | trim }}{% endfilter %}\n', 'a:\n  c: 3\n  a: 1\n  b: 2\n'],
    // Anchors
    ['k:\n  <<: {{ m }}\n  a: own', { ...m, a: 'own' }],
    ['k:\n  - &{{ l[0] }} {{ m }}\n  - *{{ l[0] }}\n  - <<: *x', [m, m, m]],
    // Macros and blocks
    ['{% macro f(x) %}{{ x }}-web{% endmacro %}k: {{ f(s) }}', `${s}-web`],
    ['{% macro f(x) %}{{ x }}{% endmacro %}k: [{{ f(n) }}, "{{ f(n) }}", {{ f(m) }}]', [80, '80', m]],
    ['{% macro f(x) %}v={{ x }}{% endmacro %}k: {{ {"a": f(s), "b": [f(n)]} }}', { a: `v=${s}`, b: ['v=80'] }],
    ['{% macro f(x) %}v: {{ x }}{% endmacro %}k: {{ f(s) | string }}', `v: ${s}`],
    ['{% macro f(x) %}v: {{ x }}{% endmacro %}k: {{ f(s) | fromyaml | merge({"w": 1}) }}', { v: s, w: 1 }],
    ['{% macro f(x) %}v: {{ x }}{% endmacro %}k:\n  {{ f(s) | indent(2) | safe }}', { v: s }],
    ['{% macro f() %}\na: 1\np: {{ pem }}\n{% endmacro %}k: {{ f() | trim | nindent(2) }}', { a: 1, p: PEM }],
    ['{% macro f() %}\n {{ " x " | string }}\n{% endmacro %}k: "{{ f() | trim }}"', 'x'],
    [
      '{% macro f() %}m:\n  {{ m | toyaml | indent(2) }}\nl: {{ l }}{% endmacro %}k:\n  {{ f() | indent(2) }}',
      { m, l },
    ],
    ['{% macro f() %}p: |\n  {{ pem | indent(2) }}{% endmacro %}k:\n  {{ f() | indent(2) }}', { p: PEM }],
    [
      '{% macro f() %}a:\n  {{ caller() | indent(2) }}{% endmacro %}k:\n  {% filter indent(2) %}{% call f() %}b: {{ s }}\nc: 1{% endcall %}{% endfilter %}',
      { a: { b: s, c: 1 } },
    ],
    ['{% set x %}a: {{ s }}\nb: {{ n }}{% endset %}k:\n  {{ x | indent(2) }}', { a: s, b: 80 }],
    ["k:\n{% filter replace('a', 'z') %}\n  a: {{ s }}\n  b: {{ n }}\n{% endfilter %}", { z: 'z: b #c', b: 80 }],
    ['k: |\n  {% filter upper %}a\n  {{ s }}{% endfilter %}', 'A\nA: B #C\n'],
    [
      "{% macro f() %}a: {{ s }}\nb: {{ n }}{% endmacro %}k:\n  {{ f() | replace('a', 'z') | indent(2) }}",
      { z: 'z: b #c', b: 80 },
    ],
    ['{% macro f() %}\na: {{ s }}\nb: 1\n{% endmacro %}k:\n  {{ f().strip() | indent(2) }}', { a: s, b: 1 }],
    ["{% macro f() %}a: X{% endmacro %}k: {{ f() | replace('X', s) }}", `a: ${s}`],
    ["{% set o = [] %}{% for x in l %}\n  {{ o.append(x) or '' }}{% endfor %}\nk: {{ o }}", l],
    // join in a flow list
    ["k: [{{ [s, n, 'yes', 'x, y'] | join(', ') }}]", [s, 80, 'yes', 'x, y']],
    ["k: [{{ [] | join(', ') }}]", []],
    ["{% set items = ', '.join(l) %}k: [a, {{ items }}]", ['a', ...l]],
    ["k: [{{ [s, n] | map('quote') | join(',') }}]", [s, '80']],
    ["k: [{{ [m, n] | map('tojson') | join(',') }}, z]", [m, 80, 'z']],
    ['k: ["{{ [s, n] | join(\'", "\') }}"]', [s, '80']],
    // safe
    ['k:\n  {{ yaml | indent(2) | safe }}', { a: 1, b: 2 }],
    ['k:\n  {{ yaml | safe | indent(2) }}', { a: 1, b: 2 }],
    ["k: [{{ l | join(', ') | safe }}]", ['x', true]],
    ['k: {{ yaml | fromyaml }}', { a: 1, b: 2 }],
  ])('%j', (template, expected) => {
    expect(render(template, data)).toEqual({ k: expected });
  });

  test.each([
    ['k: a{{ nothing }}', 'nothing is null, which cannot be part of a text'],
    ['k: "{{ l }}"', 'l is a list, which'],
    ['k: |\n  {{ m }}', 'm is a map, which'],
    ['{{ nothing }}: 1', 'is null, which'],
    ['k: {{ nothing | quote }}', 'is null, which'],
    ['k: {{ m | b64encode }}', 'is a map, which'],
    ['k:\n  {{ m | indent(2) }}', 'is a map, which'],
    ['k: {{ range }}', 'a function cannot be printed'],
    ["k: {{ 'inf' | float }}", 'no such number'],
    ["k: {{ {1: 'a', '1': 'b'} }}", 'read the same'],
    ["k: [a{{ l | join(', ') }}]", '"join" makes one string'],
    ["k: [{{ l | map('quote') | sort | join(',') }}]", '"join" makes one string'],
    ["k:\n- {{ l | join('\\n- ') }}", '"join" makes one string'],
    ["k:\n  - {{ l | join('\\n  - ') }}", 'print a list as'],
    ['k:\n  {{ yaml | indent(2) }}', 'outside a block scalar'],
    ['k: "{{ pem | indent(2) }}"', 'belongs under "key: |"'],
    ['k: "{{ pem | trim | indent(2) }}"', 'outside a block scalar'],
    ['k: |\n    {{ pem | indent(2) }}\nz: 1', 'invalid YAML'],
    ['k:\n  x: 1\n{{ m | toyaml | indent(2) }}', 'is indented by 2'],
    ['k:\n  j:\n    {{ m | toyaml | indent(2) }}', 'is indented by 2'],
    ['k: |\n  top:\n    {{ m | toyaml | indent(2) }}', 'is indented by 2'],
    ['z: 1\nk:\n{{ m | toyaml }}', 'beside the key above it'],
    ['k:\n{{ m | toyaml }}', 'beside the key above it'],
    ['k:\n  j:\n  {{ m | toyaml | indent(2) }}', 'beside the key above it'],
    ["{% set comma = ', ' %}k: [{{ n }}{{ comma }}{{ n }}]", 'cannot separate items'],
    ['k:\n  {{ m | toyaml }} {{ n }}', 'beside other text'],
    ['k:\n  {{ m | toyaml }}\n    lost', 'beside other text'],
    ['k:\n  {{ l | toyaml }} {{ n }}', 'beside other text'],
    ['k: x {{ m | toyaml }}', 'beside other text'],
    ['k:\n  x: 1\n  {{ m }}', '| toyaml'],
    ['k: 1\n  {{ yaml }}', 'the value on the line above'],
    ['k: 1\n  {{ empty }}', 'the value on the line above'],
    ["{% set pad = '  ' %}k:\n{{ pad }}a: 1", 'cannot indent a line'],
    ['x: 1\n{{ l[0] }}: 2', 'appears twice'],
    ['k:\n  a: 1\n  {{ m | toyaml | indent(2) }}', 'appears twice'],
    ['k: "\\{{ n }}"', 'invalid YAML'],
  ])('refuses %j', (template, message) => {
    expect(failure(template, data).shown).toContain(message);
  });

  test('a number keeps its spelling on its way to another template', () => {
    const [{ value }] = renderDocuments('a: {{ version }}\nb: {{ [version] | toyaml }}', data);
    expect([...value.values()]).toEqual([data.version, [data.version]]);
  });

  test('documents are split by source alone, and empty ones are left out', () => {
    const template =
      '# top\n---\n{% for x in l %}--- # c\nv: {{ x }}\n...\n{% endfor %}---\n{{ m }}\n---\n{{ nothing }}\n---';
    expect(renderDocuments(template, data).map(({ value }) => toJson(value))).toEqual([{ v: 'x' }, { v: 'yes' }, m]);
    expect(render('%YAML 1.1\n---\nv: {{ s }}', data)).toEqual({ v: s });
  });
});

describe('properties', () => {
  const syntax = fc.constantFrom(
    ...': ,- ,#,\n,\r\n,---,",\',\\,{{,}},[,&a,*a,|, ,\t,<<,~,1,e,\u2028,\x85,\0'.split(','),
    ',',
  );
  const text = fc.oneof(
    fc.string({ unit: syntax }),
    fc.string({ unit: 'grapheme' }),
    fc.constantFrom(...awkward.strings),
  );
  const { json } = fc.letrec((tie) => ({
    json: fc.oneof(
      { maxDepth: 3 },
      fc.oneof(text, fc.integer(), fc.boolean(), fc.constant(null)),
      fc.array(tie('json'), { maxLength: 3 }),
      fc.dictionary(text, tie('json'), { maxKeys: 3, noNullPrototype: true }),
    ),
  }));
  const templates = newTemplates();
  const rendered = (template, context) => toJson(templates.render(templateFile(template), contextOf(context))[0].value);

  test('any string arrives unchanged in every position', () => {
    const arrives = fc.property(text, (s) => {
      for (const { template, expected } of awkward.positions)
        expect(rendered(template, { s })).toEqual(withString(expected, s));
    });
    fc.assert(arrives, { seed: 1, numRuns: 300 });
  });

  test('any text without carriage returns arrives unchanged through indent', () => {
    const arrives = fc.property(text, (original) => {
      const s = `${original.replaceAll('\r', '')}.\n`;
      expect(rendered('k:\n  a: |\n    {{ s | indent(4) }}\n  b: 1', { s })).toEqual({ k: { a: s, b: 1 } });
    });
    fc.assert(arrives, { seed: 4, numRuns: 1000 });
  });

  test('any value arrives unchanged, directly and through toyaml and tojson', () => {
    const template = [
      'direct: {{ v }}',
      'yaml:\n  {{ v | toyaml | indent(2) }}',
      'item:\n  - {{ v | toyaml | indent(4) }}',
      'json: {{ v | tojson }}',
      'yamlText: {{ v | toyaml | string | fromyaml }}',
      'jsonText: {{ v | tojson | fromjson }}',
      'embedded: |\n  top: {{ v | tojson }}',
    ].join('\n');
    const arrives = fc.property(json, (v) => {
      const { embedded, ...others } = rendered(template, { v });
      expect(others).toEqual({ direct: v, yaml: v, item: [v], json: v, yamlText: v, jsonText: v });
      expect(JSON.parse(embedded.slice('top: '.length))).toEqual(v);
    });
    fc.assert(arrives, { seed: 2, numRuns: 400 });
  });

  test('a render that reuses a parse gives what a fresh one gives', () => {
    const template = '{% for x in l %}---\nv: {{ x }}\n{% if x %}w:\n  {{ x | toyaml }}\n{% endif %}{% endfor %}';
    const values = (engine, l) => engine.render(templateFile(template), contextOf({ l })).map(({ value }) => value);
    const agrees = fc.property(fc.array(json, { maxLength: 4 }), (l) => {
      expect(values(templates, l)).toEqual(values(newTemplates(), l));
    });
    fc.assert(agrees, { seed: 3, numRuns: 100 });
  });
});
