import { expect, test } from 'vitest';
import { mentionedFiles, mentionedSources, mentionedValuesFiles } from '../../src/bundle/mentions.js';

const shown = (mentions) => mentions.map(({ kind, text }) => `${kind} ${text}`);

test.each([
  ['{{ Files.get( "a.txt" ) }} {{ Files.glob(\'b/*\') }}', ['exact a.txt', 'glob b/*']],
  ['{{ {"a": {"b": 1}} | merge(Files.get("a.yaml") | fromyaml) }}', ['exact a.yaml']],
  ['{{ Files.get("a/" ~ x) }} {{ Files.get("b/%s.txt" | format(x)) }}', ['prefix a/', 'prefix b/']],
  ['{{ Files.get("a" if x else "b") }}', ['prefix ']],
  ['{% set read = Files.get %}', ['prefix ']],
  ['{% for f in Files.glob("a/*") | sort %}{{ Files.get(f) }}{% endfor %}', ['glob a/*']],
  [
    '{%- include "a" ignore missing %}{% from "b" import c %}{% extends "d/" + e -%}',
    ['exact a', 'exact b', 'prefix d/'],
  ],
  ['{% include ["a", "b"] %}', ['prefix ']],
  ['{# Files.get("a") #}{% raw %}{{ Files.get(x) }}{% endraw %} title: Files {{ Values.Files }}', []],
])('%s', (template, expected) => expect(shown(mentionedFiles(template))).toEqual(expected));

test('valuesFiles are found in a list with conditions and comments', () => {
  const template = `valuesFiles:\r
  - a.yaml # base\r
  {% if x %}\r
  - "v/{{ x }}.yaml"\r
  {% endif %}\r
values: {b: c}\r
---\r
valuesFiles: [d.yaml, 'e f.yaml']`;
  expect(shown(mentionedValuesFiles(template))).toEqual([
    'exact a.yaml',
    'glob v/*.{yaml,yml,json}',
    'glob v/*/**/*.{yaml,yml,json}',
    'exact d.yaml',
    'exact e f.yaml',
  ]);
});

test('only sources that are written in full are found', () => {
  const document = (kind, spec) => `---\nkind: ${kind}\nspec:\n${spec}\n`;
  const template =
    document('Package', '    values:\n      package: ./value\n    package: "./a b"') +
    document('Application', '  package: ./{{ x }}') +
    document('Widget', '  package: ./other') +
    document('HelmChart', '  repository: ./charts\n  chart: c') +
    document('HelmChart', '  repository: ./charts\n  chart: d\n  version: {{ x }}');
  expect(mentionedSources(template)).toEqual({
    packages: ['./a b'],
    charts: [{ repository: './charts', chart: 'c', version: '' }],
  });
});
