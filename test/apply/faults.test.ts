import { describe, expect, test } from 'vitest';
import { eventually } from '../support/cluster.js';
import {
  actions,
  configMap,
  decoded,
  hook,
  job,
  namespace,
  refusal,
  secret,
  useBench,
  webhook,
  workload,
} from './support.js';

const bench = useBench();
const { kube } = bench;

const leasesOf = async ({ name }) =>
  (await kube.list('Lease', 'nyl-system')).filter(({ metadata }) => metadata.name.startsWith(`nyl.${name}.`));

test('a run that is killed in mid-apply is finished by the next, and orphans nothing', async () => {
  const chart = [secret('db', { password: '{{ randAlphaNum 16 }}' }), workload('web'), hook('seed', 'post-install')];
  const project = bench.project('killed').source({ web: { chart, objects: [configMap('dropped')] } });
  await bench.kubelet.hold('Deployment', 'killed/web');
  const run = project.cli(['apply']);
  const written = () =>
    Promise.all([project.get('Secret', 'db'), project.get('Deployment', 'web'), project.get('ConfigMap', 'dropped')]);
  await eventually(async () => expect(await written()).not.toContain(undefined));
  run.kill('SIGKILL');
  await run;
  const before = decoded(await project.get('Secret', 'db'));
  expect((await project.status()).applications[0].lastApply.result).toBe('started');

  // Its Lease is left to expire. A shorter one saves the test the wait.
  const [lease] = await leasesOf(project);
  await kube.patch('Lease', `nyl-system/${lease.metadata.name}`, { spec: { leaseDurationSeconds: 1 } });
  await bench.kubelet.release('Deployment', 'killed/web');
  const result = await project.source({ web: { chart } }).apply({ prune: true });
  expect(actions(result)).toEqual(['hook Job seed', 'delete ConfigMap dropped']);
  expect(decoded(await project.get('Secret', 'db'))).toEqual(before);
  await project.expectSettled({ prune: true });
});

test('whichever write a run stops at, the inventory already lists every object that exists', async () => {
  for (let stop = 1, isDone = false; !isDone; stop++) {
    const project = bench
      .project(`stop${stop}`)
      .source({ a: [configMap('a'), hook('job', 'pre-install')], b: { dependsOn: ['a'], objects: [configMap('b')] } });
    let count = 0;
    bench.proxy.intercept = ({ method, path, query }) => {
      const isWrite = method !== 'GET' && !query.dryRun && !path.includes('/leases');
      return isWrite && ++count >= stop ? { status: 400, body: 'stopped' } : undefined;
    };
    isDone = await project.apply().then(
      () => true,
      () => false,
    );
    bench.proxy.reset();
    await project.source({}).apply({ prune: true, allowEmpty: true });
    expect([...(await kube.list('ConfigMap', project.name)), ...(await kube.list('Job', project.name))]).toEqual([]);
  }
});

test('of two applies at once, one does the work and the other finds it done', async () => {
  const chart = [secret('db', { password: '{{ randAlphaNum 16 }}' }), hook('init', 'pre-install,pre-upgrade')];
  const project = bench.project('pair').source({ web: { chart } });
  await bench.kubelet.hold('Job', 'pair/init');
  const messages = [];
  const runs = [1, 2].map(() => project.apply({ reporter: { info: (message) => messages.push(message) } }));
  await eventually(() => expect(messages.join()).toContain('waiting for another run'));
  await bench.kubelet.release('Job', 'pair/init');
  expect((await Promise.all(runs)).map(({ changed }) => changed).sort()).toEqual([false, true]);
  expect(bench.objectWrites()).toEqual(['PATCH namespaces/pair', 'PATCH jobs/init', 'PATCH secrets/db']);
});

test.each(['SIGINT', 'SIGTERM'])('%s releases the Lease', async (signal) => {
  const project = bench.project(signal.toLowerCase()).source({ web: [workload('web')] });
  await bench.kubelet.hold('Deployment', `${project.name}/web`);
  const run = project.cli(['apply']);
  await eventually(async () => expect(await project.get('Deployment', 'web')).toBeDefined());
  expect(await leasesOf(project)).toHaveLength(1);
  run.kill(signal);
  expect(await run).toMatchObject({ exitCode: 1, stderr: expect.stringContaining('interrupted') });
  expect(await leasesOf(project)).toEqual([]);
});

test('every request may fail once, in any way that passes', async () => {
  const faults = [{ status: 429 }, 'drop', 'drop-answer', { status: 503 }];
  const project = bench.project('flaky');
  for (const names of [
    ['a', 'b', 'c', 'd'],
    ['e', 'f', 'g', 'h'],
  ]) {
    const failed = new Set();
    bench.proxy.intercept = ({ method, path, query }) => {
      const key = JSON.stringify([method, path, query]);
      return failed.has(key) ? undefined : faults[failed.add(key).size % faults.length];
    };
    await project.source({ web: names.map((name) => configMap(name)) }).apply({ prune: true });
    expect((await kube.list('ConfigMap', 'flaky')).map(({ metadata }) => metadata.name)).toEqual(names);
  }
});

test('a broken aggregated API stops neither an apply nor a prune', async () => {
  const spec = {
    group: 'broken.example.com',
    version: 'v1',
    groupPriorityMinimum: 100,
    versionPriority: 100,
    insecureSkipTLSVerify: true,
    service: { name: 'none', namespace: 'default' },
  };
  await kube.apply({
    apiVersion: 'apiregistration.k8s.io/v1',
    kind: 'APIService',
    metadata: { name: 'v1.broken.example.com' },
    spec,
  });
  const project = bench.project('beside');
  await project.source({ web: [configMap('a'), configMap('b')] }).apply();
  expect(actions(await project.source({ web: [configMap('a')] }).apply({ prune: true }))).toEqual([
    'delete ConfigMap b',
  ]);
  await kube.delete('APIService', 'v1.broken.example.com');
});

describe('the inventory', () => {
  test("may live in one of the deployment's own Namespaces, which then stays", async () => {
    const project = bench
      .project('own', { cluster: { stateNamespace: 'own' } })
      .source({ web: [namespace('own', { labels: { a: 'b' } }), configMap('a')] });
    await project.apply();
    await project.expectSettled();
    await project.delete({ all: true, pruneProtected: ['ns/own'] });
    expect((await kube.get('Namespace', 'own')).metadata).toMatchObject({ labels: { a: 'b' } });
    expect((await kube.get('Namespace', 'own')).status.phase).toBe('Active');
  });

  test.each([
    ['asked', undefined, [201]],
    ['unasked', { status: 403 }, [404, 201]],
  ])('gets its missing namespace, whether or not the server says so first: %s', async (name, answer, statuses) => {
    const stateNamespace = `${name}-state`;
    const project = bench.project(name, { cluster: { stateNamespace } }).source({ web: [configMap('a')] });
    bench.proxy.intercept = ({ method, path }) =>
      method === 'GET' && path.endsWith(`/namespaces/${stateNamespace}`) ? answer : undefined;
    await project.apply();
    const attempts = bench.proxy.requests.filter(({ method, path }) => method === 'POST' && path.endsWith('/leases'));
    expect(attempts.map(({ status }) => status)).toEqual(statuses);
    expect((await kube.list('Secret', stateNamespace)).map(({ type }) => type)).toContain('nyl/inventory');
  });

  test('of a newer version, or damaged, is refused; a lost one is made again', async () => {
    const project = bench.project('format').source({ web: [configMap('a')] });
    await project.apply();
    await project.editInventory({ version: 3 });
    expect(await refusal(project.apply())).toMatch(/format version 3.*upgrade/s);
    await project.editInventory({ version: 1, objects: null });
    expect(await refusal(project.apply())).toContain('is damaged');
    await kube.delete('Secret', `nyl-system/${(await project.inventory()).metadata.name}`);
    expect((await project.apply()).changed).toBe(false);
    expect(await project.inventory()).toBeDefined();
  });

  test('that is handed over is left alone by apply, prune and delete, until it is adopted by name', async () => {
    const project = bench.project('given');
    await project.source({ web: [configMap('a', { n: '1' })] }).apply();
    await project.editInventory({ handedOver: { to: 'ArgoCD', at: '2030-01-02T03:04:05Z' } });
    const skipped = [{ state: 'skipped', reason: 'it was handed over to ArgoCD on 2030-01-02' }];
    expect((await project.source({}).expectSettled({ prune: true, allowEmpty: true })).applications).toMatchObject(
      skipped,
    );
    expect((await project.delete({ all: true })).applications).toMatchObject(skipped);
    expect(await refusal(project.source({ other: [configMap('a')] }).apply())).toContain('handed over');
    await project.source({ web: [configMap('a', { n: '2' })] }).expectSettled({ adopt: true });
    expect((await project.status()).applications[0].state).toBe('handed over');
    expect(actions(await project.apply({ adopt: true, apps: ['web'] }))).toEqual(['update ConfigMap a']);
  });
});

describe('a Job with a TTL', () => {
  const expiring = (ttl, image?) => {
    const once = job('once', {}, image);
    return { web: [{ ...once, spec: { ...once.spec, ttlSecondsAfterFinished: ttl } }] };
  };
  const ttlsSent = () =>
    bench.proxy
      .writes()
      .filter(({ path }) => path.endsWith('/jobs/once'))
      .map(({ body }) => JSON.parse(body).spec.ttlSecondsAfterFinished);

  test('cannot expire before its failure is seen, and then runs again', async () => {
    const project = bench.project('brief').source(expiring(0));
    await bench.kubelet.fail('Job', 'brief/once');
    expect(await refusal(project.apply())).toContain('BackoffLimitExceeded');
    expect(ttlsSent()).toEqual([undefined, 0]);
    await kube.delete('Job', 'brief/once');
    expect(actions(await project.diff())).toEqual(['create Job once']);
  });

  test('that vanishes unseen is a failure', async () => {
    const project = bench.project('unseen').source(expiring(100));
    await bench.kubelet.hold('Job', 'unseen/once');
    const error = refusal(project.apply());
    await eventually(async () => expect(await project.get('Job', 'once')).toBeDefined());
    await kube.delete('Job', 'unseen/once');
    expect(await error).toContain('deleted before its outcome was seen');
  });

  test.each([0, 100])('of %i s that has succeeded and expired runs again only when it changes', async (ttl) => {
    const project = bench.project(`spent${ttl}`).source(expiring(ttl));
    await project.apply();
    await project.expectSettled();
    await kube.delete('Job', `${project.name}/once`);
    await project.expectSettled();
    expect((await project.status()).applications).toMatchObject([{ health: 'ready', drifted: false }]);
    await project.source({ web: [...expiring(ttl).web, configMap('a')] }).apply();
    await project.expectSettled();
    expect(actions(await project.source(expiring(ttl, 'job:2')).apply())).toContain('create Job once');
  });
});

test('a webhook with no server is waited for only by the run that installs it', async () => {
  const gate = webhook('gate');
  Object.assign(gate.webhooks[0], {
    objectSelector: { matchLabels: { gated: 'yes' } },
    rules: [{ apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: ['configmaps'] }],
  });
  const gated = configMap('gated', {}, { labels: { gated: 'yes' } });
  const attempts = () =>
    bench.proxy.requests.filter(({ path, method }) => method === 'PATCH' && path.endsWith('/gated'));
  const stranger = bench.project('stranger').source({ web: [gated] });
  await kube.apply(gate, 'kubectl');
  let probes = 0;
  const probe = () => stranger.plant(configMap(`probe${probes++}`, {}, { labels: { gated: 'yes' } }));
  await eventually(() => expect(probe()).rejects.toThrow('failed calling webhook'));
  expect(await refusal(stranger.apply())).toMatch(/failed calling webhook.*dependsOn/s);
  expect(bench.writes()).toEqual([]);
  // The pauses double from 50 ms, so these fill two dry runs of 1 s.
  expect(attempts().length).toBeLessThanOrEqual(6 + 6);

  await kube.namespace('installer');
  let tries = 0;
  bench.proxy.intercept = async ({ path, method }) => {
    if (method !== 'PATCH' || !path.endsWith('/gated') || bench.objectWrites().length === 0) return;
    if (++tries === 8) await kube.delete('ValidatingWebhookConfiguration', 'gate');
  };
  await bench
    .project('installer')
    .source({ gate: [gate], web: { dependsOn: ['gate'], objects: [gated] } })
    .apply({ adopt: true });
  expect(tries).toBeGreaterThanOrEqual(8);
});
