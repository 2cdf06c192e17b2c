import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Redactor } from '../../src/model/redactor.js';

function redactorOf(...secrets) {
  const redactor = new Redactor();
  redactor.add(secrets);
  return redactor;
}

test('no secret survives, however secrets overlap', () => {
  const word = (minLength, maxLength) => fc.string({ unit: fc.constantFrom(...'xyé😀'), minLength, maxLength });
  const property = fc.property(fc.array(word(6, 9), { minLength: 1 }), word(0, 8), (secrets, glue) => {
    const redacted = redactorOf(...secrets).redact(glue + secrets.join(glue));
    expect(secrets.filter((secret) => redacted.includes(secret))).toEqual([]);
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});

test('the usual encodings are found, base64 at any offset', () => {
  const secret = 'p@ss "word"\nline two';
  const redactor = redactorOf(secret);
  for (const text of [encodeURIComponent(secret), JSON.stringify(secret).slice(1, -1), 'line two', btoa(secret)]) {
    expect(redactor.redact(`a ${text} b`)).toBe('a <redacted> b');
  }
  for (const lead of ['a', 'ab'])
    expect(redactor.redact(btoa(`${lead}${secret}!`))).toMatch(/^.{1,4}<redacted>.{1,5}$/);
});

test('a short secret is masked as a whole word, also when it is added later', () => {
  const redactor = redactorOf('no');
  expect(redactor.redact('no node 007')).toBe('<redacted> node 007');
  redactor.add('007');
  expect(redactor.redact('no node 007')).toBe('<redacted> node <redacted>');
  expect(redactor.redactDistinctive('no')).toBe('no');
});

test('a secret of one digit leaves versions and places readable', () => {
  expect(redactorOf('1').redact('1.34.0 a.yaml:1:3 a[1] pin "1"')).toBe('1.34.0 a.yaml:1:3 a[1] pin "<redacted>"');
});
