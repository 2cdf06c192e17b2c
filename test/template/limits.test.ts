import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { generate } from '../../src/template/syntax/compiler.js';
import { readCases } from '../support/files.js';
import { contextOf, failure, newTemplates, renderDocuments, templateFile } from './support.js';

const doubled = (start, step) =>
  `{% set ns = namespace(v=${start}) %}{% for i in range(60) %}{% set ns.v = ${step} %}{% endfor %}`;

describe('limits', () => {
  test.each([
    ['{% for i in range(99999) %}{% for j in range(99999) %}{% endfor %}{% endfor %}', '20,000,000 steps'],
    [`${doubled('[1]', '[ns.v, ns.v]')}{{ ns.v | string }}`, '20,000,000 steps'],
    [
      '{% set ns = namespace(v="a") %}{% for i in range(60) %}{% set ns.v %}{{ ns.v }}{{ ns.v }}{% endset %}{% endfor %}{{ ns.v }}',
      'steps',
    ],
    ["{{ ('[' ~ '1,' * 5000000 ~ ']') | safe }}", 'steps'],
    ["{% for i in range(99) %}{{ 'a' * 1000000 }}{% endfor %}", '33,554,432 characters'],
    [doubled("'a'", 'ns.v ~ ns.v'), 'characters'],
    ["{{ 'a' * 10 ** 12 }}", 'characters'],
    ["{{ 'a' | center(10 ** 12) }}", 'characters'],
    ["{{ 'a' | indent(10 ** 12) }}", 'characters'],
    ["{{ '%999999999999d' % 1 }}", 'characters'],
    ["{{ '{:>999999999999}'.format(1) }}", 'characters'],
    ["{{ ('a' * 99999) | replace('a', 'b' * 99999) }}", 'characters'],
    ['{{ range(10 ** 12) }}', '1,000,000 items'],
    ['{{ [0] * 10 ** 12 }}', 'items'],
    ['{{ [0] | batch(10 ** 12, 0) }}', 'items'],
    [doubled('[1]', 'ns.v + ns.v'), 'items'],
    ['{{ 9 ** (9 ** 9) }}', '16,384 bits'],
    ["{{ '%.999999999f' % 1 }}", 'bits'],
    [doubled('3', 'ns.v * ns.v'), 'bits'],
    ['{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}', '500 levels'],
    ['{% for x in [1] recursive %}{{ loop([1]) }}{% endfor %}', '500 levels'],
    ['{% include "includes" %}', '500 levels'],
    ['{% import "imports" as m %}', '500 levels'],
    ['{% extends "extends" %}', '500 levels'],
    ['{% set l = [] %}{% do l.append(l) %}{{ l }}', '200 levels'],
    ['{% set l = [] %}{% do l.append(l) %}{{ l | string }}', 'too deeply nested'],
    ["{{ ('a' * 50 ~ '!') | regex_search('^(a+)+$') }}", '2,000 ms'],
  ])('%j', (template, limit) => {
    const files = {
      includes: '{% include "includes" %}',
      imports: '{% import "imports" as m %}',
      extends: '{% extends "extends" %}',
    };
    const { message, location } = failure(template, {}, files);
    expect(message).toContain(limit);
    expect(location.line).toBe(1);
  });

  test('a template that is too deep or too long to compile is refused', () => {
    expect(failure(`{{ ${'('.repeat(9999)} }}`).message).toContain('100 levels');
    expect(failure('{% if 1 %}'.repeat(9999)).message).toContain('100 levels');
    expect(failure(`{{ ${'not '.repeat(99999)}1 }}`).message).toContain('too deeply nested');
    expect(failure(`{{ [${'1,'.repeat(500_000)}] }}`).message).toContain('1,000,000 words');
  });

  test('they leave room for a loop over 10,000 applications', () => {
    const template = `{% set seen = [] %}{% for i in range(10000) %}{% set name = ('App_' ~ i) | lower | regex_replace('_+', '-') %}
{% if name not in seen %}{% do seen.append(name) %}{% endif %}
---
metadata: {name: {{ name }} }
spec:
  {{ {'package': './web', 'values': {'index': i} } | toyaml | indent(2) }}
{% endfor %}`;
    expect(renderDocuments(template)).toHaveLength(10_000);
  });
});

describe('fuzzing', () => {
  const cases = [...readCases('jinja.json'), ...readCases('jinja-more.json')];
  const wordsOf = ({ template }) => template.match(/\{[{%#]-?|-?[}%#]\}|'[^']*'|\w+\s*|\s+|./gs);
  const hostile = [
    'CANARY',
    "'CANARY\");'",
    "'\\'`CANARY`\u2028'",
    'constructor',
    '__proto__',
    'prototype',
    'r',
    'k',
    'frame',
    'self',
    '\\',
    '\0',
  ];
  const word = fc.constantFrom(...new Set(cases.flatMap(wordsOf)));
  const edit = fc.tuple(fc.nat(), fc.nat(1), fc.oneof(word, fc.constantFrom('', ...hostile)));
  const mutant = fc
    .tuple(fc.constantFrom(...cases), fc.array(edit, { minLength: 1, maxLength: 2 }))
    .map(([origin, edits]) => {
      const words = wordsOf(origin);
      for (const [at, removed, added] of edits) words.splice(at % words.length, removed, added);
      return { ...origin, template: words.join('') };
    });

  /** The result of `work`, or undefined if it fails as it should. */
  function unlessRefused(work) {
    try {
      return work();
    } catch (error) {
      if (error.name !== 'NylError') throw error;
    }
  }

  test('a damaged template renders or is refused, and changes no prototype', () => {
    const templates = newTemplates();
    let rendered = 0;
    const survives = fc.property(mutant, ({ template, context }) => {
      if (unlessRefused(() => templates.render(templateFile(template), contextOf(context)))) rendered++;
    });
    fc.assert(survives, { seed: 1, numRuns: 6000 });
    expect(rendered).toBeGreaterThan(300);
    expect(Object.keys(Object.prototype)).toEqual([]);
  });

  test('no text of a template reaches the generated code', () => {
    // Every name, string and piece of text becomes the canary, except the words of the language.
    const marked = (template) =>
      template.replace(/'[^']*'|(?<![\w|]\s?|is |is not )\b[a-z]\b|(?<=[%}]\})/g, (text) =>
        text[0] === "'" ? hostile[2] : 'CANARY',
      );
    let compiled = 0;
    const check = (template) => {
      const code = unlessRefused(() => generate({ path: 'CANARY', text: template }).code);
      if (code === undefined) return;
      compiled++;
      expect(code.replaceAll("'render'", '')).not.toMatch(/CANARY|["'`\\]/);
    };
    for (const { template } of cases) check(marked(template));
    fc.assert(
      fc.property(mutant, ({ template }) => check(template)),
      { seed: 2, numRuns: 3000 },
    );
    expect(compiled).toBeGreaterThan(1000);
  });
});
