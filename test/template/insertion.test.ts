import { describe, expect, test } from 'vitest';
import { readCases } from '../support/files.js';
import { render } from './support.js';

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
