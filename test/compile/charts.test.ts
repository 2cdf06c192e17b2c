import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import {
  application,
  chart,
  configMap,
  crd,
  deployment,
  helmChart,
  ids,
  object,
  packageUse,
} from '../support/manifests.js';
import { errorOf, objectsOf } from '../support/render.js';

const withChart = (template, spec = {}, files = {}) => ({
  'nyl-deployment.yaml': deployment(),
  'apps.yaml': application('app', { package: './p', namespace: 'ns' }),
  'p/chart.yaml': helmChart({ repository: '../charts', chart: 'demo', ...spec }),
  ...chart('demo', template, files),
});

describe.each(['helm3', 'helm4'])('%s', (helm) => {
  beforeAll(() => void vi.stubEnv('NYL_HELM', helm));
  afterAll(() => void vi.unstubAllEnvs());

  test('awkward secrets pass Application > Package > HelmChart byte for byte', async () => {
    const secrets = [
      'a: b #c',
      'x"y',
      '007',
      'no',
      '{{ 1+1 }}',
      '-----BEGIN K-----\nAAA\n-----END K-----\n',
      '\u0085😀',
    ];
    const keys = secrets.map((secret, index) => vi.stubEnv(`S${index}`, secret) && `S${index}`);
    const template = object(
      'v1',
      'Secret',
      's',
      'data:{{ range $k, $v := .Values }}\n  {{ $k }}: {{ b64enc $v | quote }}{{ end }}',
    );
    const [{ data }] = await objectsOf({
      ...withChart(template),
      'nyl-deployment.yaml': deployment({ secretStores: { default: { type: 'Env', keys } } }),
      'apps.yaml': application(
        'a',
        `\n  package: ./outer\n  values:\n${keys.map((key) => `    ${key}: {{ Secrets.default.get("${key}") }}`).join('\n')}`,
      ),
      'outer/use.yaml': packageUse('{package: ../p, values: {{ Values }} }'),
      'p/chart.yaml': helmChart('{repository: ../charts, chart: demo, values: {{ Values }} }'),
    });
    expect(keys.map((key) => Buffer.from(data[key], 'base64').toString())).toEqual(secrets);
  });

  test('strings stay strings, null removes a default, and values win over files', async () => {
    const values = { a: '08540123', b: '1e3', c: 'on', gone: null, both: 'values' };
    const files = withChart(
      configMap('a', '{{ toJson .Values }}'),
      { values, valuesFiles: ['_v.yaml'] },
      { 'values.yaml': 'gone: 1\nkept: 2' },
    );
    const [{ data }] = await objectsOf({ ...files, 'p/_v.yaml': 'both: file\nfile: 3' });
    expect(data).toEqual({ a: '08540123', b: '1e3', c: 'on', both: 'values', kept: 2, file: 3 });
  });

  test("a chart's scalars are read as Kubernetes reads them, and its text is not templated again", async () => {
    const [{ data }] = await objectsOf(
      withChart(configMap('a', '\n  mode: 0644\n  ops:\n  - =\n  day: 2024-01-02\n  t: {{ quote "{{ x }}" }}')),
    );
    expect(data).toEqual({ mode: 420, ops: ['='], day: '2024-01-02', t: '{{ x }}' });
  });

  test('only namespaced objects without a namespace get one, list items included', async () => {
    const template = [
      object('apps/v1', 'Deployment', 'd'),
      object('rbac.authorization.k8s.io/v1', 'Role', 'r', '  namespace: kube-system'),
      object('rbac.authorization.k8s.io/v1', 'ClusterRole', 'c'),
      object('example.com/v1', 'Thing', 't'),
      '---\napiVersion: v1\nkind: List\nitems:\n- {apiVersion: v1, kind: Secret, metadata: {name: s}}\n',
    ].join('');
    const objects = await objectsOf(
      withChart(template, { releaseNamespace: 'rel' }, { 'crds/thing.yaml': crd('Thing', 'Cluster') }),
    );
    expect(ids(objects).sort()).toEqual([
      'ClusterRole c',
      'CustomResourceDefinition things.example.com',
      'Deployment rel/d',
      'Role kube-system/r',
      'Secret rel/s',
      'Thing t',
    ]);
  });

  test('install and upgrade hooks stay; test, delete and rollback hooks and, if asked, CRDs go', async () => {
    const events = ['pre-install', 'post-upgrade,pre-delete', 'test', 'pre-delete', 'post-rollback'];
    const hooks = events.map((event, index) =>
      object('batch/v1', 'Job', `j${index}`, `  annotations:\n    helm.sh/hook: ${event}`),
    );
    const files = withChart(hooks.join(''), { includeCRDs: false }, { 'crds/thing.yaml': crd('Thing', 'Cluster') });
    expect(ids(await objectsOf(files))).toEqual(['Job ns/j0', 'Job ns/j1']);
  });

  test('the release is named after the chart, and sees the CRDs of dependencies only', async () => {
    const has = (api) => `{{ .Capabilities.APIVersions.Has "example.com/${api}" }}`;
    const seen = `[{{ .Release.Namespace }}, {{ .Capabilities.KubeVersion.Version }}, ${has('v1')}, ${has('v1/Thing')}, ${has('v1/Other')}]`;
    const objects = await objectsOf({
      ...withChart(configMap('{{ .Release.Name }}', seen)),
      'apps.yaml': [
        application('other', { package: './other' }),
        application('app', { package: './p', dependsOn: ['crds'] }),
        application('crds', { package: './crds' }),
      ].join(''),
      'crds/a.yaml': crd('Thing', 'Namespaced'),
      'other/a.yaml': crd('Other', 'Namespaced'),
    });
    expect(objects.at(-1)).toMatchObject({
      metadata: { name: 'demo', namespace: 'default' },
      data: ['default', 'v1.34.0', true, true, false],
    });
  });

  test("a chart's failure is placed at its HelmChart", async () => {
    const message = await errorOf(withChart('{{ fail "no way" }}'));
    expect(message).toMatch(
      /no way[\s\S]*in application "app" \(apps.yaml:2\) > package p > chart demo \(p\/chart.yaml:2\)/,
    );
  });
});

test('a chart may not print nyl kinds, or take values from outside its package', async () => {
  expect(await errorOf(withChart(object('templating.nyl/v1', 'Package', 'x')))).toMatch(/printed a nyl Package/);
  expect(await errorOf(withChart('', { valuesFiles: ['../apps.yaml'] }))).toMatch(/outside the package/);
});
