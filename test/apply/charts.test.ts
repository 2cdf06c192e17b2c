import { appendFileSync } from 'node:fs';
import { execa } from 'execa';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { formatResult } from '../../src/index.js';
import { crd, eventually } from '../support/cluster.js';
import {
  actions,
  claim,
  configMap,
  decoded,
  hook,
  job,
  notesOf,
  refusal,
  secret,
  useBench,
  workload,
} from './support.js';

const bench = useBench();
const { kube } = bench;
const jobWrites = () => bench.objectWrites().filter((write) => write.includes('jobs/'));
afterEach(() => vi.unstubAllEnvs());

describe('hooks', () => {
  test('run by event and weight; an upgrade hook ends before the workload changes, and can run again', async () => {
    const chart = [
      workload('web', { image: 'app:{{ .Values.version }}' }),
      hook('second', 'pre-install', { weight: '10' }),
      hook('first', 'pre-install', { weight: '-2', 'delete-policy': 'hook-succeeded' }),
      hook('migrate', 'pre-upgrade'),
      hook('announce', 'post-install,post-upgrade', { 'delete-policy': 'hook-succeeded' }),
      hook('cleanup', 'pre-delete'),
      hook('check', 'test'),
    ];
    const project = bench.project('hooks');
    const version = (version) => project.source({ web: { chart, chartValues: { version } } });
    await version(1).apply();
    expect(bench.objectWrites().slice(1)).toEqual([
      'PATCH jobs/first',
      'PATCH jobs/second',
      'DELETE jobs/first',
      'PATCH deployments/web',
      'PATCH jobs/announce',
      'DELETE jobs/announce',
    ]);
    await project.expectSettled({ prune: true });

    await bench.kubelet.hold('Job', 'hooks/migrate');
    const upgrade = version(2).apply();
    await eventually(async () => expect(await project.get('Job', 'migrate')).toBeDefined());
    expect((await project.get('Deployment', 'web')).metadata.generation).toBe(1);
    await bench.kubelet.release('Job', 'hooks/migrate');
    expect(actions(await upgrade)).toEqual(['hook Job migrate', 'update Deployment web', 'hook Job announce']);
    await version(3).apply();
    expect(jobWrites()).toEqual([
      'DELETE jobs/migrate',
      'PATCH jobs/migrate',
      'PATCH jobs/announce',
      'DELETE jobs/announce',
    ]);
    await project.expectSettled({ prune: true });
    await project.delete({ all: true });
    expect(await kube.list('Job', 'hooks')).toEqual([]);
  });

  test('that failed run again, as the same event, though every object is there', async () => {
    const chart = [
      configMap('a'),
      hook('seed', 'post-install', { 'delete-policy': 'hook-succeeded' }),
      hook('later', 'post-upgrade'),
    ];
    const project = bench.project('retry').source({ web: { chart } });
    await bench.kubelet.fail('Job', 'retry/seed');
    expect(await refusal(project.apply())).toContain('Job retry/seed has failed');
    await bench.kubelet.release('Job', 'retry/seed');
    await project.apply();
    expect(jobWrites()).toEqual(['DELETE jobs/seed', 'PATCH jobs/seed', 'DELETE jobs/seed']);
    await project.expectSettled();
  });

  test('that fail keep the workload as it is, and go if their policy says so', async () => {
    const project = bench
      .project('veto')
      .source({ web: [configMap('a'), hook('gate', 'pre-install', { 'delete-policy': 'hook-failed' })] });
    await bench.kubelet.fail('Job', 'veto/gate');
    await refusal(project.apply());
    expect(bench.objectWrites().slice(1)).toEqual(['PATCH jobs/gate', 'DELETE jobs/gate']);
  });

  test('with random names run once for each change, and are pruned after the next', async () => {
    const named = {
      ...hook('x', 'pre-install,pre-upgrade'),
      metadata: { ...hook('x', 'pre-install,pre-upgrade').metadata, name: undefined, generateName: 'gen-' },
    };
    const chart = [
      configMap('a', { n: 'v{{ .Values.n }}' }),
      named,
      hook('rand-{{ randAlpha 8 | lower }}', 'pre-install,pre-upgrade'),
    ];
    const project = bench.project('names', { prune: true }).source({ web: { chart, chartValues: { n: 1 } } });
    await project.apply();
    await project.expectSettled();
    await project.source({ web: { chart, chartValues: { n: 2 } } }).apply();
    expect(jobWrites().map((write) => write.split(' ')[0])).toEqual(['PATCH', 'PATCH', 'DELETE', 'DELETE']);
  });

  test('that hold data are never deleted to make way', async () => {
    const annotations = { 'helm.sh/hook': 'pre-install,pre-upgrade' };
    const made = { ...secret('made', { password: '{{ randAlphaNum 16 }}' }), metadata: { name: 'made', annotations } };
    const source = (n) => ({ web: { chart: [configMap('a', { n }), claim('data', {}, { annotations }), made] } });
    const project = bench.project('stateful');
    await project.source(source('1')).apply();
    const { data } = await project.get('Secret', 'made');
    await project.source(source('2')).apply();
    expect(bench.objectWrites().filter((write) => write.startsWith('DELETE'))).toEqual([]);
    expect((await project.get('Secret', 'made')).data).toEqual(data);
  });
});

test('a chart is told that it is an upgrade once it changes, and that alone is no change', async () => {
  const chart = [configMap('a', { upgrade: '{{ .Release.IsUpgrade }}', n: 'v{{ .Values.n }}' })];
  const project = bench.project('flip').source({ web: { chart, chartValues: { n: 1 } } });
  await project.apply();
  await project.expectSettled();
  await project.source({ web: { chart, chartValues: { n: 2 } } }).apply();
  expect((await project.get('ConfigMap', 'a')).data).toEqual({ upgrade: 'true', n: 'v2' });
  await project.expectSettled();
});

describe.each(['helm3', 'helm4'])('lookup with %s', (helm) => {
  test('keeps a password, beside a chart that makes a random one', async () => {
    vi.stubEnv('NYL_HELM', helm);
    const lookedUp = [
      '{{ $old := lookup "v1" "Secret" .Release.Namespace "kept" }}{{ if and .Release.IsUpgrade (not $old) }}{{ fail "no password" }}{{ end }}',
      {
        ...secret('kept'),
        data: { password: '{{ if $old }}{{ $old.data.password }}{{ else }}{{ randAlphaNum 16 | b64enc }}{{ end }}' },
      },
      configMap('kept', { n: 'v{{ .Values.n }}' }),
      hook('migrate', 'pre-upgrade'),
    ];
    const source = (n) => ({
      a: { chart: lookedUp, chartValues: { n } },
      b: { chart: [secret('random', { password: '{{ randAlphaNum 16 }}' }), configMap('random', { n: `v${n}` })] },
    });
    const project = bench.project(`passwords-${helm}`).source(source(1));
    const passwords = async () => (await kube.list('Secret', project.name)).map(decoded);
    await project.apply();
    const first = await passwords();
    expect(notesOf(await project.expectSettled())).not.toContain('keeps its generated');
    const changed = await project.source(source(2)).apply();
    expect(notesOf(changed)).toMatch(/Secret .*\/random keeps its generated data.password/);
    expect(await passwords()).toEqual(first);
    expect((await project.source({}).diff({ prune: true, allowEmpty: true })).applications[0].changes).toContainEqual(
      expect.objectContaining({ kind: 'Secret', action: 'orphan' }),
    );
  });

  test.for([
    ['named', '"policy/v1beta1"'],
    ['computed', '(printf "%s/v1beta1" "policy")'],
  ])('a chart is not told of a %s API that the cluster has dropped', async ([how, api]) => {
    vi.stubEnv('NYL_HELM', helm);
    const budget = `apiVersion: policy/{{ if .Capabilities.APIVersions.Has ${api} }}v1beta1{{ else }}v1{{ end }}
kind: PodDisruptionBudget
metadata: {name: web}
spec: {maxUnavailable: 1}`;
    const project = bench.project(`dropped-${how}-${helm}`).source({ a: { chart: [budget] } });
    await project.apply();
    expect(await kube.list('PodDisruptionBudget', project.name)).toHaveLength(1);
    await project.expectSettled();
  });

  const TESTS_ANY_API = '{{ $_ := .Capabilities.APIVersions.Has (print "policy/" "v1") }}';

  test("a chart's own refusal of an upgrade stops the run before its dependency is written", async () => {
    vi.stubEnv('NYL_HELM', helm);
    const chart = [`${TESTS_ANY_API}{{ if .Release.IsUpgrade }}{{ fail "give the password" }}{{ end }}`];
    const project = bench.project(`refusing-${helm}`);
    const source = (v) =>
      project.source({
        db: [configMap('db', { v })],
        web: { chart: [...chart, configMap('web', { v })], dependsOn: ['db'] },
      });
    await source('1').apply();
    expect(await refusal(source('2').apply())).toContain('give the password');
    expect((await project.get('ConfigMap', 'db')).data).toEqual({ v: '1' });
  });

  test.for([
    ['lookup', '{{ $_ := lookup "v1" "Secret" "default" "absent" }}'],
    ['apis', TESTS_ANY_API],
  ])("a vendor's suffix does not fail the kubeVersion of a chart that asks about %s", async ([what, asking]) => {
    vi.stubEnv('NYL_HELM', helm);
    const version = { status: 200, body: { gitVersion: 'v1.34.1-eks-abc' } };
    bench.proxy.intercept = ({ path }) => path === '/version' && version;
    const project = bench.project(`suffix-${what}-${helm}`);
    const requiring = (range) => {
      const data = { version: '{{ .Capabilities.KubeVersion.Version }}', random: '{{ randAlpha 9 }}' };
      project.source({ web: { chart: [asking, configMap('web', data)] } });
      appendFileSync(`${project.dir}/charts/web/Chart.yaml`, `\nkubeVersion: "${range}"\n`);
      return project;
    };
    await requiring('>=1.20.0').apply();
    expect((await project.get('ConfigMap', 'web')).data.version).toBe('v1.34.1-eks-abc');
    await project.expectSettled();
    expect(await refusal(requiring('>=1.35.0').apply())).toContain('chart requires kubeVersion: >=1.35.0');
  });

  test('protects a password that it found on adoption', async () => {
    vi.stubEnv('NYL_HELM', helm);
    const password =
      '{{ dig "data" "password" (randAlphaNum 16 | b64enc) (lookup "v1" "Secret" .Release.Namespace "db") }}';
    const project = bench.project(`found-${helm}`).source({ db: { chart: [{ ...secret('db'), data: { password } }] } });
    await project.plant({ ...secret('db'), data: { password: btoa('from Helm') } }, 'helm');
    await project.apply({ adopt: true });
    expect(actions(await project.delete({ all: true }))).toEqual(['orphan Secret db']);
  });

  test('is done again once the CRDs and dependencies are there, and the diff says so', async () => {
    vi.stubEnv('NYL_HELM', helm);
    const group = `${helm}.example.com`;
    const instance = (name, spec) => ({ apiVersion: `${group}/v1`, kind: 'Setting', metadata: { name }, spec });
    const found = `{{ dig "spec" "colour" "none" (lookup "${group}/v1" "Setting" .Release.Namespace "base") }}`;
    const project = bench.project(`late-${helm}`).source({
      a: [crd('Setting', group), instance('base', { colour: 'green' })],
      b: { dependsOn: ['a'], chart: [instance('copy', { colour: found }), hook('init', 'pre-install')] },
    });
    expect(formatResult(await project.diff(), 'text', { verbose: true })).toMatch(
      /colour: none.*offline render.*renders it again/s,
    );
    await project.apply();
    expect((await project.get(`Setting.${group}`, 'copy')).spec.colour).toBe('green');
    expect(jobWrites()).toEqual(['PATCH jobs/init']);
    expect(notesOf(await project.expectSettled())).toBe('');
  });
});

test('a hook that expires at once gets its TTL only when its outcome has been seen', async () => {
  const migrate = hook('migrate', 'pre-install');
  migrate.spec.ttlSecondsAfterFinished = 0;
  const project = bench.project('expiring').source({ web: { chart: [migrate] } });
  await bench.kubelet.fail('Job', 'expiring/migrate');
  expect(await refusal(project.apply())).toContain('BackoffLimitExceeded');
  const writes = bench.proxy.writes().filter(({ path }) => path.endsWith('/jobs/migrate'));
  expect(writes.map(({ body }) => JSON.parse(body).spec.ttlSecondsAfterFinished)).toEqual([undefined, 0]);
});

describe('.Release.Revision', () => {
  const chart = [configMap('a'), job('schema-{{ .Release.Revision }}', {}, 'job:{{ .Values.n }}')];
  const jobsOf = async ({ name }) => (await kube.list('Job', name)).map(({ metadata }) => metadata.name);

  test('counts changes, and is none by itself', async () => {
    const project = bench.project('counted', { prune: true });
    for (const n of [1, 2, 3]) {
      await project.source({ web: { chart, chartValues: { n } } }).apply();
      await project.expectSettled();
      expect(await jobsOf(project)).toEqual([`schema-${n}`]);
    }
  });

  test("goes on from an adopted release's", async () => {
    const project = bench.project('counted-on').source({ web: { chart, chartValues: { n: 2 } } });
    for (const n of [1, 2]) {
      const args = ['upgrade', '-i', 'web', `${project.dir}/charts/web`, `--set=n=${n}`, '-n', project.name];
      await execa('helm', [...args, '--create-namespace'], { env: kube.env });
    }
    const uid = await project.uid('Job', 'schema-2');
    await project.apply({ adopt: true });
    expect([await jobsOf(project), await project.uid('Job', 'schema-2')]).toEqual([['schema-2'], uid]);
    await project.source({ web: { chart, chartValues: { n: 3 } } }).apply({ prune: true });
    expect(await jobsOf(project)).toEqual(['schema-3']);
  });
});

describe('an apply with no change', () => {
  const chart = [
    '{{ $found := dig "data" "kept" "" (lookup "v1" "Secret" .Release.Namespace "db") | b64dec }}',
    '{{ $a := randAlpha 12 }}{{ $b := randAlpha 12 }}',
    secret('db', { kept: '{{ $found | default (randAlpha 12) }}', a: '{{ $a }}', b: '{{ $b }}' }),
    configMap('used', {
      password: '{{ ternary $b $a .Values.second }}',
      colour: '{{ dig "data" "colour" "none" (lookup "v1" "ConfigMap" .Release.Namespace "theirs") }}',
      day: 'on {{ now | date "2006-01-02" }}',
    }),
    hook('migrate-{{ randAlpha 6 | lower }}', 'pre-upgrade', { token: '{{ randAlpha 12 }}' }),
  ];
  const source = (second) => ({ web: { chart, chartValues: { second } } });
  async function helmRuns(project) {
    const lines = [];
    await project.expectSettled({ reporter: { debug: (line) => lines.push(line) } });
    return lines.filter((line) => line.startsWith('run ')).length;
  }
  const settled = async (name) => {
    const project = bench.project(name).source(source(false));
    await project.apply();
    await project.expectSettled();
    return project;
  };

  test('runs no Helm, and still sees what lookup would find', async () => {
    const project = await settled('idle');
    expect(await helmRuns(project)).toBe(0);
    await project.plant(configMap('theirs', { colour: 'green' }));
    await project.apply();
    expect((await project.get('ConfigMap', 'used')).data.colour).toBe('green');
    await project.expectSettled();
    expect(await helmRuns(project)).toBe(0);
  });

  test('is not mistaken for one that swaps two random values, or that repairs drift', async () => {
    const project = await settled('swapped');
    const { a, b } = decoded(await project.get('Secret', 'db'));
    await project.patch('ConfigMap', 'used', { data: { colour: 'red' } }, 'kubectl-edit');
    await project.apply();
    expect(
      bench.proxy
        .writes()
        .map(({ body }) => body)
        .join(),
    ).not.toMatch(/qZqZ/i);
    expect((await project.get('ConfigMap', 'used')).data).toMatchObject({ password: a, colour: 'none' });
    await project.source(source(true)).diff();
    await project.apply();
    expect((await project.get('ConfigMap', 'used')).data.password).toBe(b);
  });
});
