import { execa } from 'execa';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { parse, stringify } from 'yaml';
import { releaseObjects, splitOutput } from '../../src/helm/output.js';
import { toResources } from '../../src/model/manifest.js';
import { Resource } from '../../src/model/resource.js';
import { toStandardYaml } from '../../src/model/yaml/lenient.js';
import { readForeignYaml } from '../../src/model/yaml/read.js';
import { scanBody, scanDocument } from '../../src/model/yaml/scan.js';
import { readCases } from '../support/files.js';
import { configMap, origin } from './support.js';

const RUNS = 1000;

const split = (text) => splitOutput(text, origin).map((object) => Resource.fromText(object, object.summary, origin));
const parsed = (text) => readForeignYaml(text, 'output').flatMap((document) => toResources(document, origin));

const facts = (resources) =>
  resources.map((resource) => ({
    summary: resource.summary,
    body: resource.body,
    moved: readForeignYaml(resource.inNamespace('moved').yaml, 'moved'),
  }));

const expectAsParser = (text) => expect(facts(split(text))).toEqual(facts(parsed(text)));

async function readByKubectl(input) {
  const patch = ['patch', '--local', '--type=merge', '--patch={}', '--output=json', '--filename=-'];
  const { stdout } = await execa('kubectl', patch, { input });
  return stdout.split(/^(?=\{$)/m).map((text) => JSON.parse(text));
}

const CRD = `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    "helm.sh/hook": 'pre-install, Post-Upgrade' # why
  name: things.example.com
spec:
  group: example.com
  names:
    categories: ["all", things]
    kind: Thing
  versions:
  - name: v1
    schema:
      description: |-
        scope: Namespaced

        served: false
      required:
      - name
# a comment
      name: no-version
    served: true
  -
    served: false
    name: v2
  scope: Cluster
`;

const WORKLOAD = `# Source: demo/templates/web.yaml
kind: Deployment
apiVersion: "apps/v1"
metadata:

    labels: {}
    name: web   # the name
spec:
  text: a plain scalar
    over two lines
  quoted: "one \\" and
    kind: two"
  single: 'it''s'
  lists:
  - - a
    - b: 0644
      c:
  - >+
    kept

  script: |2
      indented
    name: inside
`;

describe('the scanner', () => {
  test('summarizes a CRD without changing its text', () => {
    const [object] = splitOutput(`---\n# Source: demo/crds/a.yaml\n${CRD}`, origin);
    expect(object.yaml).toBe(`# Source: demo/crds/a.yaml\n${CRD}`);
    expect(object.summary).toMatchObject({
      name: 'things.example.com',
      hooks: ['pre-install', 'post-upgrade'],
      defines: { group: 'example.com', kind: 'Thing', namespaced: false, versions: ['v1'] },
    });
  });

  test('adds a namespace as one line', () => {
    const expected = WORKLOAD.replace('spec:', '    namespace: shop\nspec:').replace('0644', '420');
    expect(split(WORKLOAD)[0].inNamespace('shop').yaml).toBe(expected);
  });

  test.each([
    ['flow style', '{apiVersion: v1, kind: Secret, metadata: {name: a}}\n'],
    ['anchors', 'apiVersion: v1\nkind: Secret\nx: &m\n  name: a\nmetadata: *m\n'],
    ['a merge', 'apiVersion: v1\nkind: Secret\nmetadata:\n  <<:\n    namespace: b\n  name: a\n'],
    ['duplicate keys', `${configMap('a: x')}metadata:\n  name: later\n`],
    ['an end marker', `${configMap('a: x')}...\n`],
  ])('leaves %s to the parser', (_, text) => {
    expect(scanDocument(text)).toBeUndefined();
    expectAsParser(text);
  });

  test.each([
    ['an empty namespace', configMap('a: x', 'demo\n  namespace: ""')],
    ['escapes', configMap('a: x', '"d\\x65mo"')],
    ['a folded name', configMap('a: x', '>-\n    demo')],
    ['a key that is a prototype', configMap('__proto__: {}')],
    ['a null namespace', configMap('a: x', 'demo\n  namespace:')],
    ['CRLF', `---\n${CRD}---\n${WORKLOAD}`.replaceAll('\n', '\r\n')],
    ['empty documents', `---\n---\n# nothing\n--- # more\n${configMap('a: x')}---\n\n---`],
    ['content after a marker', '--- {apiVersion: v1, kind: Secret, metadata: {name: a}}\n'],
    ['dashes that are no marker', `${configMap('a: |\n    ---\n    b')}---x: 1\n`],
    ['nested Lists', 'apiVersion: v1\nkind: List\nitems:\n- apiVersion: v1\n  kind: SecretList\n  items: []\n'],
    ['generateName', 'apiVersion: batch/v1\nkind: Job\nmetadata:\n  generateName: a-\n'],
    ...['|', '|-', '|+', '>+', '|2+', '|+2'].map((style) => [
      `blank lines after ${style}`,
      `${configMap(`a: ${style}\n    x`)}\n\n---\n${configMap(`a: ${style}\n    x\n      `)}\n`,
    ]),
  ])('reads %s as the parser does', (_, text) => expectAsParser(text));

  test('reads what only go-yaml accepts, as kubectl does', async () => {
    const bodies = [
      'a: "one\ntwo\n\n three\\\nfour"\n  b: |\n    c: "open\n    [\n  d: it\'s\n    "so',
      'a: [\n"b",#c\n  d "e, {"f":"]"},\n&x \'g\nh\'\n]#i',
      'a:\n  - &x {\n"b": [\n1\n]\n}\n  - *x\n  -\n    "c\nd"',
      'a: "b\\\'c\\\\\'"#d',
    ];
    const input = bodies.map((body) => configMap(body)).join('---\n');
    expect(split(input).map(({ body }) => body)).toEqual(await readByKubectl(input));
  });

  test('reads scalars of several lines as kubectl does', async () => {
    const starts = ['|', '|-', '|+', '>', '>-', '>+', '|1\n       x', '>2+\n       x', 'a', '"', "'", '[a, "b", true]'];
    const content = fc.constantFrom('', '', 'x', 'x y ', '# x', '- x', 'x\\', '\\n', "''", '1', 'k: v');
    const line = fc.tuple(fc.nat(7), content).map(([indent, text]) => `\n${' '.repeat(indent)}${text}`);
    const place = fc.constantFrom('a: ', 'a:\n  - ', 'a:\n    - b: ', 'a:\n    ');
    const documents = fc
      .tuple(place, fc.constantFrom(...starts), fc.array(line, { maxLength: 4 }), fc.constantFrom('', '\n  z: 1'))
      .map(([at, start, lines, after]) =>
        configMap(at + start + lines.join('') + (/^["']/.test(start) ? start : '') + after),
      );
    const scanned = fc.sample(documents, { seed: 7, numRuns: 3 * RUNS }).filter(scanBody);
    expect(scanned.length).toBeGreaterThan(RUNS);
    expect(scanned.map(scanBody)).toEqual(await readByKubectl(scanned.join('---\n')));
  });

  test('keeps lines of spaces where a block scalar states its indentation, as kubectl and the parser do', async () => {
    const header = fc.constantFrom('|1', '|2-', '|+2', '>1', '>2+', '>-1 # a comment');
    const line = fc
      .tuple(fc.nat(9), fc.constantFrom('', '', '        x'))
      .map(([n, text]) => `\n${' '.repeat(n)}${text}`);
    const place = fc.constantFrom('a: ', 'a:\n  - ', 'a:\n    - b: ');
    const documents = fc
      .tuple(place, header, fc.array(line, { maxLength: 4 }), fc.constantFrom('', '\n  z: 1'))
      .map(([at, start, lines, after]) => configMap(at + start + lines.join('') + after));
    const texts = fc.sample(documents, { seed: 7, numRuns: RUNS });
    const expected = await readByKubectl(texts.join('---\n'));
    expect(texts.map(scanBody)).toEqual(expected);
    expect(readForeignYaml(texts.join('---\n'), 'output')).toEqual(expected);
  });

  test('names the file of each document', () => {
    const text = `---\n# Source: a\n${CRD}---\n${CRD}---\n# Source: b\n${configMap('a: x')}`;
    expect(splitOutput(text, origin).map(({ chartFile }) => chartFile)).toEqual(['a', 'a', 'b']);
  });

  test('refuses what is no object, and names its file', () => {
    expect(() => split('---\n# Source: demo/a.yaml\nfoo: bar\n')).toThrow(/not a Kubernetes object.*demo\/a.yaml/);
    expect(() => split('---\n# Source: demo/crds/a.yaml\nfoo: [\n')).toThrow(/invalid YAML.*demo\/crds\/a.yaml/);
    expect(() => split(configMap('a: x', '123'))).toThrow('metadata.name must be a string');
  });

  test.each(['1.1', '1.2'])('a YAML %s reader gets what Kubernetes would', (version) => {
    for (const { yaml, json } of readCases('yaml-scalars.json')) {
      for (const text of [
        configMap(`v:\n  - ${yaml}`),
        configMap(`v: [${yaml}]`),
        configMap(`v: 0\n  v:\n  - ${yaml}`),
      ]) {
        expect(parse(split(text)[0].yaml, { version }).data.v, text).toEqual([JSON.parse(json)]);
      }
    }
    expect(split(CRD.replace('- name\n', '- =\n'))[0].yaml).toContain('- "="\n');
  });
});

describe('the scanner agrees with the parser', () => {
  const words = ['kind', 'name', 'namespace', 'metadata', 'spec', 'items', 'served', 'versions', 'helm.sh/hook'];
  const pieces = [
    ...words,
    ...' |  |\n|\n\n|: |- |#| #|"|\'|\\|---|...|yes|0644|=|{}|[a]|&a|*a|!|\t|é|>|?'.split('|'),
    '|',
  ];
  const text = fc.array(fc.constantFrom(...pieces), { maxLength: 6 }).map((parts) => parts.join(''));
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 3 },
      fc.oneof(text, fc.integer(), fc.boolean(), fc.constant(null)),
      fc.array(tie('value'), { maxLength: 3 }),
      fc.dictionary(
        fc.oneof(
          fc.constantFrom(...words),
          text.map((key) => `k${key}`),
        ),
        tie('value'),
        { maxKeys: 4 },
      ),
    ),
  }));
  const name = fc.constantFrom('a', 'b.c', 'x y', 'no', '1');
  const version = fc.record({ schema: value, name, served: fc.boolean() });
  const object = fc.record(
    {
      apiVersion: fc.constantFrom('v1', 'apiextensions.k8s.io/v1'),
      kind: fc.constantFrom('Secret', 'CustomResourceDefinition'),
      data: value,
      metadata: fc.record(
        { labels: value, name, namespace: name, annotations: fc.record({ 'helm.sh/hook': text, other: value }) },
        { requiredKeys: ['name'] },
      ),
      spec: fc.record({
        group: name,
        other: value,
        versions: fc.array(version, { maxLength: 2 }),
        scope: fc.constantFrom('Cluster', 'Namespaced'),
      }),
    },
    { requiredKeys: ['apiVersion', 'kind', 'metadata'] },
  );
  const style = fc.record({
    version: fc.constant('1.1'),
    indent: fc.integer({ min: 2, max: 4 }),
    indentSeq: fc.boolean(),
    lineWidth: fc.constantFrom(0, 24),
    minContentWidth: fc.constant(4),
    collectionStyle: fc.constantFrom('any', 'any', 'any', 'flow'),
    defaultStringType: fc.constantFrom('PLAIN', 'PLAIN', 'QUOTE_SINGLE', 'QUOTE_DOUBLE'),
  });

  /** The parser may refuse a text, but if it reads one, the scanner reads the same. */
  function compare(stream) {
    let expected = [];
    try {
      expected = facts(parsed(stream));
    } catch {
      return false;
    }
    expect(facts(split(stream)), stream).toEqual(expected);
    expect(facts(parsed(toStandardYaml(stream))), stream).toEqual(expected);
    return scanDocument(stream) !== undefined;
  }

  function expectAgreement(streams) {
    const scanned = fc.sample(streams, { seed: 7, numRuns: RUNS }).filter(compare);
    expect(scanned.length).toBeGreaterThan(RUNS / 10);
  }

  test('on objects in any style', () => {
    expectAgreement(fc.tuple(object, style).map(([data, options]) => stringify(data, options)));
  });

  test('on damaged documents', () => {
    const edit = fc.tuple(fc.nat(), fc.nat(3), fc.constantFrom('', ...pieces));
    const damage = (stream, [at, length, piece]) => {
      const offset = at % stream.length;
      return `${stream.slice(0, offset)}${piece}${stream.slice(offset + length, -1)}\n`;
    };
    const seed = fc.constantFrom(CRD, WORKLOAD);
    expectAgreement(
      fc
        .tuple(seed, fc.array(edit, { minLength: 1, maxLength: 3 }))
        .map(([start, edits]) => edits.reduce(damage, start)),
    );
  });
});

test('the CRDs of subcharts have one order, whichever Helm prints', () => {
  const names = (files) => {
    const printed = files.map((file) => `---\n# Source: top/${file}.yaml\n${configMap('{}')}\n`);
    return releaseObjects(printed.join(''), origin).map(({ chartFile }) => chartFile.slice(4, -5));
  };
  const [own, a, b] = [['crds/z', 'crds/y'], ['charts/a/crds/x'], ['charts/b/crds/x']];
  const templates = ['templates/crds/w', 'charts/b/templates/v', 'charts/a/templates/v'];
  expect(names([...own, ...b, ...a, ...templates])).toEqual([...own, ...a, ...b, ...templates]);
});
