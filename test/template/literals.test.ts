import fc from 'fast-check';
import { expect, test } from 'vitest';
import { readYaml } from '../../src/model/yaml/read.js';
import { newTemplates, templateFile } from './support.js';

const word = fc.constantFrom(
  ...'web yes null 0644 1.10 1e3 0x1F 9007199254740993 ./a ../a a:b a: a- a/b@c=d a-very-long-word-that-outgrows-a-token .inf -1 ~ ... é'.split(
    ' ',
  ),
);
const FORMS = [
  ...[
    'K: W',
    'K: "W"',
    "K: 'W'",
    'K: W W',
    'K: "W W W"',
    'K: {a: W W, b: W W}',
    'K:\n  - W W W',
    'K: W # a: W',
    'K: &a W',
    'K: *a',
    'K: !!str W',
    'K: W,W',
    'K: W\n  W',
    'K: W\n  - W',
  ],
  ...[
    'K:\n  - W\n  - a: W',
    'K:\n  W: W\n  b: W',
    'K: {a: W, b: [W, c: "W"]}',
    'K: [\n  a: W\n ]',
    'K: |\n  a: W\n  - "W"',
  ],
  ...[
    'K: >-\n  a: W\n  b: W',
    'K: "a: W\n  b: \'W\'\n  c: W"',
    "K: 'a: W\n  - W'",
    'K:\n  - W,x: W',
    '? - W\n: W',
    'K: "W',
    'K: W: W',
    '--- W',
  ],
];
const entry = fc
  .tuple(fc.constantFrom(...FORMS), fc.infiniteStream(word))
  .map(([form, words]) => form.replace(/W/g, () => words.next().value));
const document = fc
  .array(entry, { minLength: 1, maxLength: 3 })
  .map((entries) => entries.map((text, i) => `${text.replace('K', `k${i}`)}\n`).join(''));

function pathsIn(value, path = []) {
  const entries = value instanceof Map || Array.isArray(value) ? [...value.entries()] : [];
  return [path, ...entries.flatMap(([step, item]) => pathsIn(item, [...path, step]))];
}

function outcome(read) {
  try {
    return read().map(({ value, locate }) => ({ value, places: pathsIn(value).map((path) => locate(path)) }));
  } catch (error) {
    return { failed: error.name };
  }
}

test('documents that share a parse give the values and places of a parse of their own', () => {
  const templates = newTemplates();
  let read = 0;
  const agrees = fc.property(fc.array(document, { minLength: 1, maxLength: 3 }), (documents) => {
    const file = templateFile(documents.join('---\n'));
    const expected = outcome(() => readYaml(file.text, file.path));
    expect(outcome(() => templates.render(file, {}))).toEqual(expected);
    if (!expected.failed) read++;
  });
  fc.assert(agrees, { seed: 1, numRuns: 1500 });
  expect(read).toBeGreaterThan(300);
});
