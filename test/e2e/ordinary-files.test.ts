import { mkdirSync, renameSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { failure, template } from '../support/cli.js';
import { writeTree } from '../support/files.js';
import { application, chart, configMap, deployment } from '../support/manifests.js';
import { ageKey, encrypt } from '../support/sops.js';

const key = ageKey();

/** One of every kind of file that a render reads. */
const CLEAN = {
  'nyl-deployment.yaml': `apiVersion: nyl/v1
kind: Deployment
spec:
  valuesFiles: [values.yaml]
  searchPath: [./packages]
  secretStores:
    default: {type: Sops, path: secrets.yaml}
---
apiVersion: nyl/v1
kind: Application
metadata: {name: plain}
spec: {package: ./plain, templated: false}
`,
  'apps.yaml': `apiVersion: nyl/v1
kind: Application
metadata:
  name: web
spec:
  package: web
  values:
    password: {{ Secrets.default.get("password") }}
    note: {{ Values.note }}
    size: {{ Values.size }}
`,
  'values.yaml': 'note: |\n  one\n  two\n',
  '_flags.yaml': 'size: 2\n',
  'secrets.yaml': encrypt({ password: 'a: b' }, key),
  'plain/all.yaml': 'apiVersion: v1\nkind: ConfigMap\nmetadata: {name: plain}\ndata:\n  text: |\n    {{ a }}\n    b\n',
  'packages/web/nyl-package.yaml': `apiVersion: nyl/v1
kind: PackageMetadata
spec:
  parameters:
    properties: {password: {}, note: {}, size: {}, port: {default: 80}}
`,
  'packages/web/_labels.yaml': 'app: {{ Application.name }}\n',
  'packages/web/_chart-values.yaml': 'colour: red\n',
  'packages/web/templates/config.yaml': `apiVersion: v1
kind: ConfigMap
metadata:
  name: web
  labels:
    {% include "_labels.yaml" %}
data: {{ Values }}
`,
  'packages/web/chart.yaml': `apiVersion: templating.nyl/v1
kind: HelmChart
spec: {repository: ./charts, chart: c, valuesFiles: [_chart-values.yaml]}
`,
  ...Object.fromEntries(
    Object.entries(chart('c', configMap('c', '{colour: {{ .Values.colour }} }'))).map(([path, text]) => [
      `packages/web/${path}`,
      text,
    ]),
  ),
};

const EXPECTED = [
  { metadata: { name: 'plain' }, data: { text: '{{ a }}\nb\n' } },
  { metadata: { name: 'c', namespace: 'default' }, data: { colour: 'red' } },
  {
    metadata: { name: 'web', labels: { app: 'web' } },
    data: { password: 'a: b', note: 'one\ntwo\n', size: 2, port: 80 },
  },
].map((object) => ({ apiVersion: 'v1', kind: 'ConfigMap', ...object }));

const render = (dir, flags = '_flags.yaml') => template(dir, ['-f', join(dir, flags)], { env: key.env });

/** Helm reads a chart's files, and a partial is a piece of another document. */
const isWhole = (path) => !/\/charts\/|_labels/.test(path);
const changed = (change, applies = (_path) => true) =>
  Object.fromEntries(Object.entries(CLEAN).map(([path, text]) => [path, applies(path) ? change(text) : text]));

describe.concurrent('the same objects come from', () => {
  test.for([
    ['clean files', CLEAN],
    ['CRLF', changed((text) => text.replaceAll('\n', '\r\n'))],
    [
      'a BOM',
      changed(
        (text) => `\ufeff${text}`,
        (path) => !path.includes('/charts/'),
      ),
    ],
    [
      'a comment header',
      changed(
        (text) => `# © Ünï: "x\n\n${text}`,
        (path) => !path.includes('_labels'),
      ),
    ],
    ['a BOM, a header and CRLF', changed((text) => `\ufeff# a\n---\n${text}`.replaceAll('\n', '\r\n'), isWhole)],
    ['empty documents', changed((text) => `---\n# nothing\n---\n${text}---\n\n--- # end\n`, isWhole)],
    ['directives and end markers', changed((text) => `%YAML 1.1\n---\n${text}...\n`, isWhole)],
    ['blank lines with spaces at the end', changed((text) => `${text}\n \n`, isWhole)],
    [
      'a store that had empty documents',
      { ...CLEAN, 'secrets.yaml': encrypt('---\n# a\n---\n# b\npassword: "a: b"\n---\n', key) },
    ],
    [
      'anchors and merge keys',
      {
        ...CLEAN,
        'nyl-deployment.yaml': CLEAN['nyl-deployment.yaml']
          .replace('default: {type: Sops,', 'other: &sops {type: Sops, path: none}\n    default: {<<: *sops,')
          .replace('{name: plain}', '{name: &name plain}')
          .replace('{package:', '{description: *name, package:'),
        'values.yaml': 'base: &base {note: "one\\ntwo\\n"}\n<<: *base\n',
        'plain/all.yaml': CLEAN['plain/all.yaml'].replace('{name: plain}', '{<<: [{name: plain}, {name: other}]}'),
        'packages/web/nyl-package.yaml': CLEAN['packages/web/nyl-package.yaml'].replace(
          'password: {}, note: {}',
          'password: &text {type: string}, note: {<<: *text}',
        ),
      },
    ],
  ])('%s', async ([, files]) => {
    expect(await render(writeTree(files))).toEqual(EXPECTED);
  });

  test('.yml', async () => {
    const renamed = Object.entries(CLEAN).map((file) =>
      file[0].includes('/charts/') ? file : file.map((text) => text.replaceAll('.yaml', '.yml')),
    );
    expect(await render(writeTree(Object.fromEntries(renamed)), '_flags.yml')).toEqual(EXPECTED);
  });

  test.for(['my deployment', 'a [1] (b) {c,d}', 'données ü', '-x *!#'])('a folder named %s', async (name) => {
    expect(await render(writeTree(CLEAN, join(writeTree(), name)))).toEqual(EXPECTED);
  });

  test('packages and templates with such names', async () => {
    const odd = (text) =>
      text.replace(/(\.\/|^)plain(?=[/,])/, '$1plain (é)').replace('templates/config', 'templates/[a] b/ç');
    expect(await render(writeTree(Object.fromEntries(Object.entries(CLEAN).map((file) => file.map(odd)))))).toEqual(
      EXPECTED,
    );
  });

  test.for([
    ['packages', ['plain', 'packages/web']],
    ['the search path', ['packages']],
    ['files of the deployment', ['nyl-deployment.yaml', 'apps.yaml', 'values.yaml', 'secrets.yaml', '_flags.yaml']],
    ['files of packages', ['plain/all.yaml', 'packages/web/nyl-package.yaml', 'packages/web/chart.yaml']],
    ['the folders of templates and charts', ['packages/web/templates', 'packages/web/charts']],
  ])('links in place of %s', async ([, paths]) => {
    const [dir, elsewhere] = [writeTree(CLEAN), writeTree()];
    for (const path of paths) {
      mkdirSync(dirname(join(elsewhere, path)), { recursive: true });
      renameSync(join(dir, path), join(elsewhere, path));
      symlinkSync(join(elsewhere, path), join(dir, path));
    }
    expect(await render(dir)).toEqual(EXPECTED);
  });
});

describe.concurrent('the message names the cause of', () => {
  const mended = (path, from, to) => [path, { ...CLEAN, [path]: CLEAN[path].replace(from, to) }];

  test.for([
    ['a tab', ...mended('nyl-deployment.yaml', '  valuesFiles', '\tvaluesFiles'), 'indent with spaces'],
    ['a tab', ...mended('apps.yaml', '  name', '\tname'), 'indent with spaces'],
    ['a tab', ...mended('values.yaml', /^/, 'a:\n\tb: 1\n'), 'indent with spaces'],
    ['a tab', ...mended('plain/all.yaml', '  text', '\ttext'), 'indent with spaces'],
    ['a tab', ...mended('packages/web/nyl-package.yaml', '  parameters', '\tparameters'), 'indent with spaces'],
    ['a tab', ...mended('packages/web/templates/config.yaml', '  labels', '\tlabels'), 'indent with spaces'],
    ['wrong case', ...mended('nyl-deployment.yaml', 'searchPath', 'searchpath'), 'did you mean "searchPath"'],
    ['wrong case', ...mended('nyl-deployment.yaml', 'Sops', 'SOPS'), 'did you mean "Sops"'],
    ['wrong case', ...mended('apps.yaml', 'Application', 'application'), 'did you mean "Application"'],
    ['wrong case', ...mended('apps.yaml', 'apiVersion', 'apiversion'), 'did you mean "apiVersion"'],
    ['wrong case', ...mended('apps.yaml', 'kind', 'Kind'), 'did you mean "kind"'],
    ['wrong case', ...mended('apps.yaml', 'note:', 'Note:'), 'did you mean "note"'],
    ['wrong case', ...mended('plain/all.yaml', 'apiVersion', 'ApiVersion'), 'did you mean "apiVersion"'],
    ['wrong case', ...mended('plain/all.yaml', 'metadata', 'metaData'), 'did you mean "metadata"'],
    ['wrong case', ...mended('packages/web/chart.yaml', 'valuesFiles', 'ValuesFiles'), 'did you mean "valuesFiles"'],
  ])('%s in %s', async ([, path, files, cause]) => {
    const dir = writeTree(files);
    const message = await failure(['template', '--set', 'size=2'], { cwd: dir, env: key.env });
    expect(message).toContain(cause);
    expect(message).toContain(`${path}:`);
  });
});

test('an unquoted version keeps its zero', async () => {
  const files = {
    'nyl-deployment.yaml':
      deployment('{values: {tag: 1.10}, cluster: {kubeVersion: 1.30}}') +
      application('a', '{package: ./p, values: {{ Values }} }'),
    'p/nyl-package.yaml': 'apiVersion: nyl/v1\nkind: PackageMetadata\nmetadata: {name: p, version: 1.10}\n',
    'p/all.yaml': configMap('a', '{image: "app:{{ Values.tag }}", kube: {{ Capabilities.kubeVersion }} }'),
  };
  expect((await template(writeTree(files)))[0].data).toEqual({ image: 'app:1.10', kube: '1.30.0' });
});
