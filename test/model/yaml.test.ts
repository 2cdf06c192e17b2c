import { execa } from 'execa';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { formatError } from '../../src/model/errors.js';
import { parseJson, stringifyJson } from '../../src/model/json.js';
import { toJson } from '../../src/model/value.js';
import { readForeignYaml, readYaml } from '../../src/model/yaml/read.js';
import { writeYaml } from '../../src/model/yaml/write.js';
import { readCases } from '../support/files.js';

const read = (text) => toJson(readYaml(text, 'f.yaml')[0].value);

function errorOf(text) {
  try {
    read(text);
  } catch (error) {
    return formatError(error);
  }
}

async function kubectlReads(yaml) {
  const input = `apiVersion: x.test/v1\nkind: X\nmetadata: {name: x}\n${yaml}`;
  const { stdout } = await execa('kubectl', ['annotate', '--local', '-f-', '-ojson', 'a=b'], { input });
  return parseJson(stdout).spec;
}

const joined = (parts, maxLength) => fc.array(fc.constantFrom(...parts), { maxLength }).map((list) => list.join(''));
const numberLike = joined([...'0011789_.+-eExXoObB:', 'inf', 'nan', 'Mi', 'm', 'T', '2024-01-02'], 6);
const awkward = joined(
  [...' \n\n\t\r#:-?|>\'"\\{}[],&*!%@`=<~ay\x00\x1b\x7f\x85\xa0\u2028\ufeff\uffffé😀', '---', '...', 'no', 'null'],
  7,
);
const text = fc.oneof(numberLike, awkward, awkward, fc.string({ unit: 'binary' }));
const { tree } = fc.letrec((tie) => ({
  tree: fc.oneof(
    { maxDepth: 3 },
    fc.oneof(text, text, fc.integer(), fc.constantFrom(true, null, 0.5, 1e-7, 1e21, 9007199254740993n)),
    fc.array(tie('tree'), { maxLength: 3 }),
    fc.dictionary(text, tie('tree'), { maxKeys: 3, noNullPrototype: true }),
  ),
}));

describe('reading', () => {
  test.each(readCases('yaml-scalars.json'))('$yaml is $json', ({ yaml, json }) => {
    expect(stringifyJson(read(`k: ${yaml}`).k)).toBe(json);
  });

  test('number-like scalars read as kubectl reads them', async () => {
    const scalars = fc.sample(numberLike, { seed: 1, numRuns: 8000 }).filter((s) => !/^-?$|:$|\.(inf|nan)$/.test(s));
    const yaml = `spec:\n${scalars.map((scalar) => `- ${scalar}\n`).join('')}`;
    const compared = (list) => list.map((v, i) => [scalars[i], typeof v === 'string' ? v : Number(v) + 0]);
    expect(compared(read(yaml).spec)).toEqual(compared(await kubectlReads(yaml)));
  });

  test("Helm's output reads as kubectl reads it", async () => {
    const yaml = 'base: &b {a: 1, c: 1}\nspec:\n  a: 0\n  <<: *b\n  c: 2\n  on: 1\n  010: !x y\n  d: 1\n  d: !!str 2\n';
    expect(readForeignYaml(yaml, 'chart')[0].spec).toEqual(await kubectlReads(yaml));
  });

  test.each([
    '!!omap [a: 1, b: 2]',
    '!!pairs [a: 1, a: 2]',
    '!!set {a, b}',
    '!!timestamp 2024-01-02',
    '!!binary |\n  aMOp\n  aQ==',
  ])('%j reads as kubectl reads it', async (value) => {
    const yaml = `spec: ${value}\n`;
    const expected = await kubectlReads(yaml);
    expect(read(yaml).spec).toEqual(expected);
    expect(readForeignYaml(yaml, 'chart')[0].spec).toEqual(expected);
  });

  test("in users' files keys stay as written, and own keys win over merged ones", () => {
    expect(read('b: &b {a: 1, c: 1}\nm: {a: 0, <<: *b, c: 2, on: 1, 010: 2}').m).toEqual({
      a: 0,
      c: 2,
      on: 1,
      '010': 2,
    });
  });

  test('CRLF and empty documents change nothing', () => {
    expect(read('# c\r\n---\r\n---\r\nk: |\r\n  a\r\n  b\r\n---\r\n')).toEqual({ k: 'a\nb\n' });
  });

  test.each([
    ['a: 1\na: 2', /"a" appears twice\n {2}f.yaml:2:1/],
    ['a:\n\tb: 1', /f.yaml:2:1[\s\S]*indent with spaces/],
    ['a: 1\nb:\u00a02\nc: 3', /no-break space/],
    ['a: {{ x }}', /a key must be text/],
    ['a: !important', /unknown YAML tag/],
    ['a: !!binary aGk=aGk=', /not base64\n {2}f.yaml:1:13/],
    ['a: !!binary /v8A', /does not hold UTF-8 text\n {2}f.yaml:1:13/],
    ['a: *x', /no anchor/],
    ['a: &x [*x]', /no anchor/],
    ['a: .inf', /no such number/],
    [`a: ${'['.repeat(300)}${']'.repeat(300)}`, /nested more than 200/],
  ])('%j is refused with its cause', (yaml, message) => {
    expect(errorOf(yaml)).toMatch(message);
  });

  test('many aliases are fine, and an alias bomb is refused', () => {
    expect(read(`a: &a {x: 1}\nl: [${'*a,'.repeat(5000)}]`).l).toHaveLength(5000);
    const levels = Array.from({ length: 30 }, (_, i) => `a${i + 1}: &a${i + 1} [*a${i}, *a${i}]`);
    expect(errorOf(`a0: &a0 x\n${levels.join('\n')}`)).toMatch(/aliases expand/);
  });
});

describe('writing', () => {
  const spec = [...fc.sample(tree, { seed: 2, numRuns: 6000 }), { ['k'.repeat(2000)]: { a: 1 } }];
  const yaml = writeYaml({ spec });

  test('kubectl reads back what was written', async () => {
    const got = await kubectlReads(yaml);
    for (const [index, value] of spec.entries()) expect(got[index], writeYaml(value)).toEqual(value);
  });

  test('so does nyl', () => {
    expect(read(yaml).spec).toEqual(spec);
  });

  test.each(['1.1', '1.2'])('strings stay strings for a YAML %s reader', (version) => {
    const strings = fc.sample(text, { seed: 3, numRuns: 4000 });
    expect(parse(writeYaml(strings), { version })).toEqual(strings);
  });

  test('a decimal keeps its zeros', () => {
    expect(writeYaml(readYaml('[1.10, 2.0, 0644, 1e3]', 'f')[0].value)).toBe('- 1.10\n- 2.0\n- 420\n- 1000\n');
  });

  test('the layout is the usual one', () => {
    expect(writeYaml({ a: [{ b: '1', c: 'x\ny\n' }, []], cpu: '100m', image: 'nginx:1.27' })).toBe(
      'a:\n  - b: "1"\n    c: |\n      x\n      y\n  - []\ncpu: 100m\nimage: nginx:1.27\n',
    );
  });
});
