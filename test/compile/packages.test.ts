import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { render } from '../../src/index.js';
import { writeTree } from '../support/files.js';
import {
  application,
  configMap,
  crd,
  deployment,
  ids,
  object,
  packageMetadata,
  packageUse,
} from '../support/manifests.js';
import { errorOf, objectsOf } from '../support/render.js';

const one = (files, spec = {}, settings = {}) => ({
  'nyl-deployment.yaml': deployment(settings),
  'apps.yaml': application('a', { package: './p', ...spec }),
  ...files,
});

describe('packages', () => {
  test('templates are the top-level files and those under templates/, in path order', async () => {
    const names = ['b.yml', 'a.yaml.j2', 'templates/x/c.yaml', 'z.yaml'];
    const skipped = ['_p.yaml', '.h.yaml', 'nyl-x.yaml', 'other/d.yaml', 'templates/_x/e.yaml', 'notes.txt'];
    const files = Object.fromEntries(
      [...names, ...skipped].map((name, index) => [`p/${name}`, configMap(`c${index}`)]),
    );
    expect(ids(await objectsOf(one(files)))).toEqual(['c1', 'c0', 'c2', 'c3'].map((name) => `ConfigMap ${name}`));
    const included = { ...files, 'p/nyl-package.yaml': packageMetadata({ include: ['**/d.yaml'] }) };
    expect(ids(await objectsOf(one(included)))).toEqual(['ConfigMap c7']);
  });

  test('they nest, resolve from their holder or the search path, and see only the values passed', async () => {
    const files = {
      'p/use.yaml': packageUse('{package: ./inner/one.yaml, values: {x: {{ Values.x + 1 }} } }'),
      'p/inner/one.yaml': packageUse('{package: lib, values: {y: {{ Values.x }} } }'),
      'second/lib/cm.yaml': configMap('lib', '{{ Values }}'),
      'third/lib/cm.yaml': configMap('shadowed'),
      'first/.keep': '',
    };
    const [result] = await objectsOf(one(files, { values: { x: 1 } }, { searchPath: ['first', 'second', 'third'] }));
    expect(result).toMatchObject({ metadata: { name: 'lib' }, data: { y: 2 } });
  });

  test('templated: false leaves braces alone', async () => {
    const [result] = await objectsOf(
      one({ 'p/cm.yaml': configMap('a', '{k: "{{ $labels.x }}"}') }, { templated: false }),
    );
    expect(result.data).toEqual({ k: '{{ $labels.x }}' });
  });

  test('the context has the application, environment, files and capabilities, and no secrets', async () => {
    const has = ['apps/v1', 'v1/Pod', 'x.io/v1', 'x.io/v1/X', 'y.io/v1'].map((api) => `Capabilities.has("${api}")`);
    const names =
      'Application.name, Application.namespace, Environment.name, Capabilities.kubeVersion, Secrets is defined';
    const files = {
      'p/cm.yaml': configMap('a', `{{ [${names}, Files.glob("d/*"), Files.get("d/a.txt"), [${has}]] }}`),
      'p/d/a.txt': 'A\n',
      'p/d/b.txt': '',
    };
    const settings = '{environments: {prod: {cluster: {kubeVersion: 1.30, apiVersions: [x.io/v1/X]}}}}';
    const [result] = await objectsOf(one(files, { namespace: 'ns' }, settings), { env: 'prod' });
    expect(result.data).toEqual([
      'a',
      'ns',
      'prod',
      '1.30.0',
      false,
      ['d/a.txt', 'd/b.txt'],
      'A\n',
      [true, true, true, true, false],
    ]);
  });

  test.each(['get("../private/x")', 'get("link/x")', 'glob("../private/*")', 'glob("link/*")', 'glob("*/x")'])(
    'Files.%s stays in the package',
    async (call) => {
      const path = writeTree(one({ 'p/cm.yaml': configMap('a', `{{ Files.${call} }}`), 'private/x': 'x' }));
      symlinkSync('../private', join(path, 'p/link'));
      await expect(render({ path })).rejects.toThrow(/outside the package/);
    },
  );

  test.each([
    [
      { 'p/a.yaml': packageUse({ package: '../q' }), 'q/a.yaml': packageUse({ package: '../p' }) },
      /cycle: p > q > p\n {2}q\/a.yaml:4/,
    ],
    [{ 'p/notes.txt': '' }, /the package p has no template/],
    [{ 'p/Chart.yaml': 'name: p' }, /is a Helm chart/],
    [{ 'p/a.yaml': application('b', { package: '.' }) }, /may not produce Applications/],
    [
      { 'p/kustomization.yaml': 'apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization' },
      /input for Kustomize/,
    ],
    [{ 'p/a.yaml': 'just: data' }, /not a Kubernetes object\n {2}p\/a.yaml:1/],
    [{ 'p/a.yaml': configMap('123') }, /metadata.name must be a string/],
    [{ 'p/a.yaml': `${configMap('a')}sops: {mac: x}` }, /encrypted with SOPS/],
    [{ 'p/a.yaml': packageUse({ package: '.', valus: {} }) }, /did you mean "values"/],
    [
      { 'p/a.yaml': packageUse({ package: '.' }).replace('templating.', '') },
      /apiVersion must be "templating.nyl\/v1"/,
    ],
  ])('bad package %# is refused with its cause', async (files, message) => {
    expect(await errorOf(one(files))).toMatch(message);
  });

  test('an error reads like a compiler’s', async () => {
    const files = {
      'p/use.yaml': packageUse({ package: '../web', values: { replicas: 1 } }),
      'web/d.yaml': 'a:\n  replicas: {{ Values.replcas }}',
    };
    expect((await errorOf(one(files))).split('\n')).toEqual([
      'error: Values.replcas is not defined',
      '  web/d.yaml:2:16',
      '  2 |   replicas: {{ Values.replcas }}',
      '    |                ^',
      '  in application "a" (apps.yaml:2) > package p > package web (p/use.yaml:2)',
      'hint: did you mean "replicas"?',
    ]);
  });

  test('runaway nesting is refused', async () => {
    const level = (uses) => (_, i) => [`p${i || ''}/a.yaml`, packageUse({ package: `../p${i + 1}` }).repeat(uses)];
    expect(await errorOf(one(Object.fromEntries(Array.from({ length: 120 }, level(1)))))).toMatch(
      /nested more than 100/,
    );
    expect(await errorOf(one(Object.fromEntries(Array.from({ length: 30 }, level(9)))))).toMatch(
      /more than \d+ packages/,
    );
  });
});

describe('applications', () => {
  const named = { 'nyl-deployment.yaml': deployment(), 'p/cm.yaml': configMap('{{ Application.name }}') };
  const apps = (specs) => ({
    ...named,
    'apps.yaml': Object.entries(specs)
      .map(([name, spec]) => application(name, { package: './p', ...spec }))
      .join(''),
  });

  test('output is in apply order, then by dependency, then as written', async () => {
    const kinds = [
      object('admissionregistration.k8s.io/v1', 'ValidatingWebhookConfiguration', 'w'),
      object('example.com/v1', 'Thing', 't'),
      object('v1', 'ServiceAccount', 's'),
      crd('Thing', 'Cluster'),
    ];
    const specs = {
      z: { dependsOn: ['m'] },
      m: { package: './q', namespace: 'ns', createNamespace: true },
      b: { namespace: 'ns', createNamespace: true },
    };
    expect(ids(await objectsOf({ ...apps(specs), 'q/all.yaml': kinds.join('') }))).toEqual([
      'Namespace ns',
      'CustomResourceDefinition things.example.com',
      'ServiceAccount ns/s',
      'Thing t',
      'ConfigMap z',
      'ConfigMap ns/b',
      'ValidatingWebhookConfiguration w',
    ]);
  });

  test('createNamespace gives way to a Namespace that a package defines', async () => {
    const files = {
      ...apps({ a: { namespace: 'ns', createNamespace: true }, b: { package: './q' } }),
      'q/n.yaml': object('v1', 'Namespace', 'ns', '  labels: {a: b}'),
    };
    expect((await objectsOf(files)).filter(({ kind }) => kind === 'Namespace')).toMatchObject([
      { metadata: { labels: { a: 'b' } } },
    ]);
  });

  test('a selection renders no other application, and prints no dependency', async () => {
    const files = apps({ 'web-1': { dependsOn: ['db'] }, 'web-2': {}, db: {}, broken: { package: './missing' } });
    expect(ids(await objectsOf(files, { apps: ['web-*'] }))).toEqual(['ConfigMap web-1', 'ConfigMap web-2']);
    expect(await errorOf(files, { apps: ['web1'] })).toMatch(/did you mean "web-1"/);
  });

  test('an object with two owners names both', async () => {
    const message = await errorOf({ ...apps({ a: {}, b: { namespace: 'default' } }), 'p/cm.yaml': configMap('same') });
    expect(message).toMatch(
      /same is produced twice:\n.*p\/cm.yaml:2 in application "a" \(apps.yaml:2\).*\n.*application "b" \(apps.yaml:7\)/,
    );
  });

  test('bad names and dependencies are refused', async () => {
    expect(await errorOf(apps({ a: { dependsOn: ['cache'] }, cash: {} }))).toMatch(/did you mean "cash"/);
    expect(await errorOf(apps({ a: { dependsOn: ['b'] }, b: { dependsOn: ['a'] } }))).toMatch(/cycle: a > b > a/);
    expect(await errorOf({ ...apps({ a: {} }), 'more.yaml': application('a', { package: './p' }) })).toMatch(
      /two applications named "a".*apps.yaml:2\n {2}more.yaml/,
    );
  });
});
