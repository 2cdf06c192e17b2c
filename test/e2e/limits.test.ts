import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { failure, template } from '../support/cli.js';
import { writeTree } from '../support/files.js';
import { application, configMap, deployment, ids, packageMetadata, packageUse } from '../support/manifests.js';

const lines = (count, line) => Array.from({ length: count }, (_, index) => line(index)).join('\n');
const withValues = (text) => ({
  'nyl-deployment.yaml':
    deployment({ valuesFiles: ['values.yaml'] }) + application('a', '{package: ./p, values: {{ Values }} }'),
  'values.yaml': text,
  'p/all.yaml': configMap('a'),
});
const withManifest = (text) => ({
  'nyl-deployment.yaml': deployment() + application('a', { package: './p', templated: false }),
  'p/all.yaml': text,
});
const withSchema = (parameters, values = 'a: 1') => ({
  ...withValues(values),
  'p/nyl-package.yaml': packageMetadata({ parameters }),
});
const doubling = (levels) => `a0: &a0 x\n${lines(levels, (n) => `a${n + 1}: &a${n + 1} [*a${n}, *a${n}]`)}\n`;
const nestedAlias = (n) => `a${n + 1}: &a${n + 1} ${'['.repeat(150)}*a${n}${']'.repeat(150)}`;

// A run that needs more memory than this dies, which fails its test.
const env = { NODE_OPTIONS: '--max-old-space-size=800' };

describe.concurrent('input past a limit is refused, with its file', () => {
  test.for([
    ['nested brackets', withValues(`a: ${'['.repeat(1e6)}`), /nested more than 200.*values\.yaml:1/s],
    ['nested lists', withManifest(`${'- '.repeat(1e5)}x`), /nested more than 200.*all\.yaml:1/s],
    ['nesting by aliases', withValues(`a0: &a0 x\n${lines(99, nestedAlias)}`), /nested more than.*values\.yaml:3/s],
    [
      'too many values',
      withValues(`--- [${'1,'.repeat(1e5)}]\n`.repeat(11)),
      /3,000,000 words and signs.*values\.yaml:10/s,
    ],
    ['one long list', withValues(`a: [${'1,'.repeat(995_000)}]`), /document has more than 1,000,000.*values\.yaml:1/s],
    ['a list of many empty maps', withValues(`a: [${'{},'.repeat(300_000)}]`), /document has more than 1,000,000/],
    ['endless faults', withValues(`a: [${','.repeat(1e5)}]\n${']\n'.repeat(3e6)}`), /invalid YAML.*values\.yaml:1/s],
    ['aliases of aliases', withValues(doubling(50)), /aliases expand.*values\.yaml/s],
    [
      'aliases of long text',
      withManifest(`a: &a ${'x'.repeat(1e6)}\nb: [${'*a,'.repeat(2e4)}]`),
      /aliases.*all\.yaml/s,
    ],
    ['aliases in each document', withManifest(`---\n${doubling(16)}`.repeat(500)), /aliases expand.*all\.yaml/s],
    [
      'a runaway pattern',
      withSchema({ properties: { a: { pattern: '^(a+)+$' } } }, `a: ${'a'.repeat(60)}!`),
      /takes more than 3 s.*nyl-package\.yaml/s,
    ],
    ['a schema that is itself', withSchema({ allOf: [{ $ref: '#' }] }), /never ends.*nyl-package\.yaml/s],
    [
      'endless violations',
      withSchema(
        { properties: { a: {} } },
        lines(20_000, (n) => `k${n}: 1`),
      ),
      /19900 more faults.*nyl-deployment\.yaml/s,
    ],
    [
      'packages that multiply',
      {
        ...withValues(''),
        'p/all.yaml': `{% for _ in range(999) %}\n${packageUse({ package: '../q' })}{% endfor %}`,
        'q/all.yaml': configMap('a', '{{ range(99999) }}'),
      },
      /print more than.*q\/all\.yaml/s,
    ],
    [
      'braces that multiply',
      { ...withValues(''), 'p/all.yaml': '{{ Files.glob("{a,b}" * 30) }}' },
      /too many choices.*all\.yaml:1/s,
    ],
  ])('%s', async ([, files, expected]) => {
    expect(await failure(['template', writeTree(files)], { env })).toMatch(expected);
  });
});

test('links that lead in a circle add no template', async () => {
  const dir = writeTree({ 'templates/all.yaml': configMap('a') });
  for (const [name, target] of Object.entries({ x: '.', y: '.', up: '..' })) {
    symlinkSync(target, join(dir, 'templates', name));
  }
  expect(ids(await template(dir, [], { env }))).toEqual(['ConfigMap a']);
});
