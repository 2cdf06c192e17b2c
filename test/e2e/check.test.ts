import { join } from 'node:path';
import { expect, test } from 'vitest';
import { nyl } from '../support/cli.js';
import { crd } from '../support/cluster.js';
import { writeTree } from '../support/files.js';
import { application, chart, deployment, helmChart, object } from '../support/manifests.js';
import { ageKey, encrypt } from '../support/sops.js';

const check = (files, ...args) => nyl(['check', ...args], { cwd: writeTree(files) });

const SERVICE = `apiVersion: v1
kind: Service
metadata: {name: web}
spec:
  ports:
    - port: {{ Values.port }}
`;

test('passes every environment with no keys, and counts kinds that have no schema', async () => {
  const secretStores = { default: { type: 'Sops', path: 'secrets.yaml' }, ci: { type: 'Env', keys: ['TOKEN'] } };
  const values = '{port: {{ Secrets.default.get("port") }}, token: {{ Secrets.ci.get("TOKEN") }} }';
  const result = await check({
    'nyl-deployment.yaml':
      deployment({ secretStores, environments: { dev: {}, prod: {} } }) +
      application('web', `{package: ./web, values: ${values} }`),
    'secrets.yaml': encrypt({ port: 80 }, ageKey()),
    'web/all.yaml':
      SERVICE +
      object('v1', 'Secret', 'web', 'data:\n  token: {{ Values.token | b64encode }}') +
      object('example.com/v1', 'Widget', 'one') +
      object('example.com/v1', 'Widget', 'two'),
  });
  const summary = '2 objects checked, no problems, 2 objects with no schema:\n  example.com/v1/Widget (2)\n';
  expect(result).toMatchObject({ exitCode: 0, stderr: '', stdout: `dev: ${summary}prod: ${summary}` });
});

test('reports each fault once, with its line and environments, and quotes no value', async () => {
  const environments = { dev: { values: { port: 80 } }, prod: { values: { port: 'private-text' } }, lab: {} };
  const files = {
    'nyl-deployment.yaml':
      deployment({ environments }) + application('web', '{package: ./web, values: {port: {{ Values.port }} } }'),
    'web/service.yaml': `${SERVICE}  selecter: {}\n`,
  };
  const { exitCode, stdout, stderr } = await check(files);
  expect(exitCode).toBe(1);
  expect(stdout).toBe('dev: 1 object checked, 1 problem\nprod: 1 object checked, 2 problems\nlab: failed to render\n');
  expect(stderr.trim().split('\n\n')).toEqual([
    expect.stringMatching(
      /Service web: spec.selecter is not.*service.yaml:7:3.*environments "dev", "prod" >.*"selector"/s,
    ),
    expect.stringMatching(/ports\[0\].port must be an integer.*web\/service.yaml:6:7.*environment "prod" >/s),
    expect.stringMatching(/Values.port is not defined.*environment "lab"/s),
  ]);
  expect(stderr).not.toContain('private-text');
  expect((await check(files, '--env', 'dev')).stdout).toBe('dev: 1 object checked, 1 problem\n');
});

test('names the chart of a removed API, and shows charts the APIs of a real cluster', async () => {
  const gated = '{{ if .Capabilities.APIVersions.Has "apiregistration.k8s.io/v1" }}v1{{ else }}v1beta1{{ end }}';
  const hook = '  annotations: {helm.sh/hook: pre-install}';
  const { exitCode, stdout, stderr } = await check({
    'nyl-deployment.yaml':
      deployment({ environments: { old: { cluster: { kubeVersion: '1.24.0' } }, new: {} } }) +
      application('legacy', { package: './legacy' }),
    'legacy/chart.yaml': helmChart({ repository: '../charts', chart: 'legacy' }),
    ...chart(
      'legacy',
      object('batch/v1beta1', 'CronJob', 'job', hook) + object(`apiregistration.k8s.io/${gated}`, 'APIService', 'api'),
    ),
  });
  expect(exitCode).toBe(1);
  expect(stdout).toMatch(/^old: 1 object checked, no problems.*new: 2 objects checked, 1 problem\n$/s);
  expect(stderr).toMatch(
    /batch\/v1beta1 was removed.*"new".*chart legacy.*templates\/all.yaml\nhint: use batch\/v1\n/s,
  );
});

test('with --app, uses the CRDs of dependencies and reports only on that application', async () => {
  const definition = crd('Widget', 'example.com');
  definition.spec.versions[0].schema.openAPIV3Schema = { type: 'object', properties: { size: { type: 'integer' } } };
  const files = {
    'nyl-deployment.yaml':
      deployment() +
      application('user', { package: './user', dependsOn: ['operator'] }) +
      application('operator', { package: './operator', templated: false }),
    'operator/crd.yaml': JSON.stringify({ ...definition, stray: true }),
    'user/widget.yaml': object('example.com/v1', 'Widget', 'one', 'size: large'),
  };
  const { stdout, stderr } = await check(files, '--app', 'user');
  expect(stdout).toBe('1 object checked, 1 problem\n');
  expect(stderr).toContain('Widget one: size must be an integer');
});

test('points at the patch for a field that a patch wrote', async () => {
  const patches = '\n  patches:\n    - target: {kind: Service}\n      merge: {spec: {tyep: NodePort}}';
  const { stderr } = await check({
    'nyl-deployment.yaml': deployment() + application('web', `\n  package: ./web\n  values: {port: web}${patches}`),
    'web/service.yaml': SERVICE,
  });
  expect(stderr).toMatch(/port must be an integer.*\n {2}web\/service.yaml:6/);
  expect(stderr).toMatch(/spec.tyep is not a known field\n {2}nyl-deployment.yaml:14/);
});

test('checks a package on its own', async () => {
  const path = join(writeTree({ 'web/service.yaml': SERVICE }), 'web');
  const result = await nyl(['check', path, '--set', 'port=80']);
  expect(result).toMatchObject({ exitCode: 0, stdout: '1 object checked, no problems\n' });
});

test('counts the problems that are too many to list', async () => {
  const data = Array.from({ length: 1002 }, (_, index) => `  key${index}: 1\n`).join('');
  const result = await check({ 'web/map.yaml': object('v1', 'ConfigMap', 'web', `data:\n${data}`) }, 'web');
  expect(result).toMatchObject({ exitCode: 1, stdout: '1 object checked, 1000 problems, 2 more not listed\n' });
});

test('--app may name an application that only some environments have', async () => {
  const files = {
    'nyl-deployment.yaml': `${deployment({ environments: { dev: {}, prod: {} } })}---
{% if Environment.name == "prod" %}\n${application('web', { package: './web', values: { port: 80 } })}{% endif %}`,
    'web/service.yaml': SERVICE,
  };
  const { stdout } = await check(files, '--app', 'web');
  expect(stdout).toBe('dev: 0 objects checked, no problems\nprod: 1 object checked, no problems\n');
  expect((await check(files, '--app', 'wbe')).stderr).toContain('did you mean "web"?');
});
