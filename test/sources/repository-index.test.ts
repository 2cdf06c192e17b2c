import fc from 'fast-check';
import { expect, test } from 'vitest';
import { stringify } from 'yaml';
import { RepositoryIndex } from '../../src/sources/repository-index.js';

const DIGEST = 'a'.repeat(64);

test('finds the same entries in every style of YAML, whatever the descriptions hold', () => {
  const lookalikes = [
    'version: 9.9.9',
    '- version: 8.8.8',
    'entries:',
    '  web:',
    'urls:',
    '# note',
    '',
    'word '.repeat(30),
  ];
  const text = fc.array(fc.constantFrom(...lookalikes)).map((lines) => lines.join('\n'));
  const entry = fc.record({
    annotations: fc.record({ version: text, changes: text }),
    dependencies: fc.constant([{ name: 'common', version: '2.x' }]),
    description: text,
    digest: fc.constant(DIGEST),
    urls: fc.constantFrom(['a.tgz'], ['https://host/b.tgz', 'c.tgz']),
    version: fc.constantFrom('1.0.0', '1.10', 'v2.0.0+x'),
  });
  const entries = fc.dictionary(fc.constantFrom('web', 'web-ui', '007', 'true'), fc.array(entry, { maxLength: 3 }), {
    noNullPrototype: true,
  });
  const style = fc.record({
    indent: fc.constantFrom(2, 4),
    indentSeq: fc.boolean(),
    aliasDuplicateObjects: fc.boolean(),
    blockQuote: fc.boolean(),
    collectionStyle: fc.constantFrom('any', 'any', 'any', 'flow'),
    sortMapEntries: fc.constantFrom(false, (a, b) => (a.key.value < b.key.value ? 1 : -1)),
  });
  fc.assert(
    fc.property(entries, style, fc.constantFrom('lf', 'crlf', 'json'), (entries, style, format) => {
      const data = { apiVersion: 'v1', entries, generated: 'now' };
      const yaml = stringify(data, { ...style, sortMapEntries: !style.aliasDuplicateObjects && style.sortMapEntries });
      const source = { lf: yaml, crlf: yaml.replaceAll('\n', '\r\n'), json: JSON.stringify(data) }[format];
      const index = new RepositoryIndex(source, 'url');
      expect(index.names.sort()).toEqual(Object.keys(entries).sort());
      for (const [name, list] of Object.entries(entries)) {
        expect(index.entries(name)).toEqual(
          list.map(({ version, urls }) => ({ version, url: urls[0], digest: DIGEST })),
        );
      }
    }),
    { seed: 1, numRuns: 300 },
  );
});

test('parses neither other charts nor unused fields', () => {
  const text = `entries:
  broken:
  - version: [
  web:
  - description: "unclosed
    urls:
    - web.tgz
    version: 1.10
`;
  expect(new RepositoryIndex(text, 'url').entries('web')).toEqual([{ version: '1.10', url: 'web.tgz' }]);
});

test.each(['', '<html>sign in: now: please</html>', '{"error": 1}'])('refuses %j', (text) => {
  expect(() => new RepositoryIndex(text, 'url').entries('web')).toThrow(/not the index of a Helm repository/);
});
