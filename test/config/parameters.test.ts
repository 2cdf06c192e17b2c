import { expect, test } from 'vitest';
import { application, configMap, deployment, packageMetadata } from '../support/manifests.js';
import { errorOf, objectsOf } from '../support/render.js';

const files = (parameters, values = {}) => ({
  'nyl-deployment.yaml': deployment(),
  'apps.yaml': application('a', { package: './p', values }),
  'p/nyl-package.yaml': packageMetadata({ parameters }),
  'p/cm.yaml': configMap('a', '{{ Values }}'),
});
const valuesOf = async (parameters, values) => (await objectsOf(files(parameters, values)))[0].data;
const map = (properties, rest = {}) => ({ type: 'object', properties, ...rest });

test('defaults apply at any depth, also in lists, maps of maps, references and maps that were left out', async () => {
  const port = map({ protocol: { default: 'TCP' }, number: {} });
  const parameters = map(
    {
      a: map({ b: map({ c: { default: 1 } }) }),
      ports: { type: 'array', items: { $ref: '#/$defs/port' } },
      named: { additionalProperties: { $ref: '#/$defs/port' } },
      partial: map({ x: { default: 1 }, z: {} }, { default: { z: 2 } }),
      off: { default: true },
      gone: { default: 'x' },
    },
    { $defs: { port } },
  );
  expect(await valuesOf(parameters, { ports: [{ number: 1 }], named: { k: {} }, off: false, gone: null })).toEqual({
    a: { b: { c: 1 } },
    ports: [{ number: 1, protocol: 'TCP' }],
    named: { k: { protocol: 'TCP' } },
    partial: { x: 1, z: 2 },
    off: false,
    gone: null,
  });
});

test('an optional map stays out when defaults cannot complete it, and a recursive schema ends', async () => {
  const tls = map({ secret: {}, port: { default: 443 } }, { required: ['secret'] });
  const node = map({ weight: { default: 1 }, next: { $ref: '#/definitions/node' } });
  const parameters = map({ tls, tree: { $ref: '#/definitions/node' } }, { definitions: { node } });
  expect(await valuesOf(parameters)).toEqual({ tree: { weight: 1 } });
});

test('all violations are reported together, each at its value', async () => {
  const parameters = map(
    { image: { type: 'string' }, replicas: { type: 'integer' }, tag: { type: 'string' } },
    { required: ['image'] },
  );
  const message = await errorOf(files(parameters, { replcas: 1, tag: 1.5 }));
  expect(message).toMatch(/Values.replcas is not a known field\n {2}apps.yaml:5:\d+[\s\S]*did you mean "replicas"/);
  expect(message).toMatch(/Values.image is required/);
  expect(message).toMatch(/Values.tag must be a string, but is a number[\s\S]*put it in quotes/);
  expect(message).toMatch(/in application "a" \(apps.yaml:2\) > package p/);
});

test('keys that a sibling schema declares, and open maps, are not rejected', async () => {
  const parameters = map(
    {
      free: { type: 'object' },
      open: map({ a: {} }, { additionalProperties: true }),
      tls: map({ enabled: {}, name: {} }),
    },
    {
      allOf: [{ properties: { extra: {} } }],
      if: { properties: { tls: { properties: { enabled: { const: true } } } } },
      else: {},
    },
  );
  const values = { free: { x: 1 }, open: { x: 1 }, tls: { enabled: true, name: 'x' }, extra: 9007199254740993n };
  expect(await valuesOf(parameters, values)).toEqual(values);
  expect(await errorOf(files(parameters, { tls: { nme: 'x' } }))).toMatch(/Values.tls.nme is not a known field/);
});

test('formats and the 2020 draft work', async () => {
  const parameters = map({ url: { format: 'uri' }, pair: { prefixItems: [{ type: 'string' }] } }, { 'x-note': 1 });
  expect(await errorOf(files(parameters, { url: '::', pair: [1] }))).toMatch(
    /format "uri"[\s\S]*pair\[0\] must be a string/,
  );
});

test.each([{ requried: ['a'] }, { type: 'strnig' }, { required: true }, { $ref: '#/nowhere' }])(
  '%j is no schema',
  async (schema) => {
    expect(await errorOf(files(map({ a: schema })))).toMatch(/not a valid JSON Schema.*\n {2}p\/nyl-package.yaml:4/);
  },
);

test('a sensitive value is not shown beside its violation', async () => {
  const message = await errorOf(files(map({ token: { minLength: 99, sensitive: true } }), { token: 'hunter2-token' }));
  expect(message).toMatch(/Values.token must NOT have fewer/);
  expect(message).not.toContain('hunter2');
});

test('a pattern may have needless escapes, or Unicode classes', async () => {
  const parameters = map({ a: { pattern: '^[\\w-.]+\\_\\:$' }, b: { pattern: '^\\p{L}$' } });
  expect(await valuesOf(parameters, { a: 'a-b_:', b: 'é' })).toEqual({ a: 'a-b_:', b: 'é' });
  expect(await errorOf(files(parameters, { a: '!' }))).toContain('Values.a must match pattern');
});
