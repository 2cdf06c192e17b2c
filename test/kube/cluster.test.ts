import { once } from 'node:events';
import { execa } from 'execa';
import fc from 'fast-check';
import { beforeAll, beforeEach, describe, expect, test } from 'vitest';
import { MAX_CONCURRENT_REQUESTS } from '../../src/kube/client.js';
import { refOf } from '../../src/kube/cluster.js';
import { UnknownKindError } from '../../src/kube/errors.js';
import { createSession } from '../../src/system/session.js';
import { crd, eventually, useCluster } from '../support/cluster.js';
import { configMap, open } from './support.js';

const kube = useCluster();
const CONFIG_MAP = { group: '', kind: 'ConfigMap' };
const WIDGET = { group: 'example.com', kind: 'Widget' };
const shared = {};

beforeAll(async () => {
  shared.proxy = await kube.proxy();
});
beforeEach(() => void shared.proxy.reset());

describe('objects', () => {
  test('apply, patch, update and delete, with dry runs and preconditions', async () => {
    const cluster = await open(kube);
    const ref = refOf(configMap('life'));
    await cluster.apply(configMap('life', { a: '1' }), { dryRun: true });
    expect(await cluster.get(ref)).toBeUndefined();
    const first = await cluster.apply(configMap('life', { a: '1' }));
    await cluster.patch(ref, { data: { b: '2' } });
    await cluster.patch(ref, [{ op: 'remove', path: '/data/a' }]);
    await expect(cluster.update(first)).rejects.toMatchObject({ status: 409, reason: 'Conflict' });
    expect(await cluster.delete(ref, { uid: 'another' })).toBe(false);
    expect(await cluster.delete(ref, { dryRun: true })).toBe(true);
    expect((await kube.get('ConfigMap', 'life')).data).toEqual({ b: '2' });
    expect(await cluster.delete(ref, { uid: first.metadata.uid })).toBe(true);
    expect(await cluster.delete(ref)).toBe(false);
  });

  test('refusals are typed', async () => {
    const cluster = await open(kube);
    await kube.apply(configMap('theirs', { a: '1' }), 'operator');
    await expect(cluster.apply(configMap('theirs', { a: '2' }))).rejects.toMatchObject({
      status: 409,
      causes: [{ reason: 'FieldManagerConflict', field: '.data.a' }],
    });
    await cluster.apply(configMap('theirs', { a: '2' }), { force: true });
    await expect(cluster.apply(configMap('a', {}, { namespace: 'none' }))).rejects.toMatchObject({
      status: 404,
      subject: { kind: 'namespaces', name: 'none' },
    });
    await expect(cluster.apply({ ...configMap('a'), apiVersion: 'v2' })).rejects.toBeInstanceOf(UnknownKindError);
  });

  test('an apply refuses each unknown field that strict validation refuses', async () => {
    const closed = crd('Closed', 'strict.example');
    const embedded = {
      type: 'object',
      'x-kubernetes-embedded-resource': true,
      'x-kubernetes-preserve-unknown-fields': true,
    };
    const spec = {
      type: 'object',
      properties: {
        embedded,
        list: { type: 'array', items: { type: 'object', properties: { a: { type: 'string' } } } },
        empty: { type: 'object' },
      },
    };
    closed.spec.versions[0].schema.openAPIV3Schema = { type: 'object', properties: { spec } };
    for (const each of [closed, crd('Open', 'strict.example')]) await kube.apply(each);
    const cluster = await open(kube);
    await eventually(async () => {
      const discovery = await cluster.refreshDiscovery();
      for (const kind of ['Closed', 'Open']) discovery.require({ group: 'strict.example', kind });
    });
    const custom = (kind, rest) => ({ apiVersion: 'strict.example/v1', kind, metadata: { name: 'a' }, ...rest });
    const inner = { apiVersion: 'v1', kind: 'Pod', metadata: { name: 'a', typo: 1 } };
    const bodies = [
      configMap('a', {}, { typo: 1 }),
      { ...configMap('a'), Data: {} },
      { ...closed, spec: { ...closed.spec, versions: [{ ...closed.spec.versions[0], typo: 1 }] } },
      {
        ...closed,
        spec: {
          ...closed.spec,
          versions: [{ ...closed.spec.versions[0], schema: { openAPIV3Schema: { type: 'object', typo: 1 } } }],
        },
      },
      custom('Closed', { typo: 1 }),
      ...[{ typo: 1 }, { list: [{ typo: 1 }] }, { empty: { typo: 1 } }, { embedded: inner }].map((spec) =>
        custom('Closed', { spec }),
      ),
      ...['Closed', 'Open'].map((kind) => custom(kind, { metadata: { name: 'a', typo: 1 } })),
    ];
    const isRefused = (work) =>
      work.then(
        () => false,
        () => true,
      );
    const strictly = (body) =>
      execa(
        'kubectl',
        ['apply', '--server-side', '--force-conflicts', '--validate=strict', '--dry-run=server', '-f', '-'],
        { input: JSON.stringify(body), env: kube.env },
      );
    const expected = await Promise.all(bodies.map((body) => isRefused(strictly(body))));
    expect(expected.filter(Boolean).length).toBeGreaterThanOrEqual(8);
    expect(
      await Promise.all(bodies.map((body) => isRefused(cluster.apply(body, { dryRun: true, force: true })))),
    ).toEqual(expected);
  });

  test('a forbidden read is never taken as absent', async () => {
    const cluster = await open(await kube.account('own'));
    expect(await cluster.get({ ...CONFIG_MAP, namespace: 'own', name: 'none' })).toBeUndefined();
    await expect(cluster.get({ ...CONFIG_MAP, name: 'none' })).rejects.toMatchObject({ status: 403 });
    await expect(cluster.list(CONFIG_MAP)).rejects.toMatchObject({ status: 403 });
  });

  test('any text arrives unchanged', async () => {
    const cluster = await open(kube);
    const texts = fc.sample(fc.string({ unit: 'binary' }), { numRuns: 300, seed: 1 });
    const data = { ...[...texts, '\u007f\u0085\u009f\u2028\u2029\ufeff\uffff\u0000', '😀', '\\/'] };
    expect((await cluster.apply(configMap('texts', data))).data).toEqual(data);
  });

  test('a name stays a name in the URL', async () => {
    const cluster = await open(kube);
    const role = { apiVersion: 'rbac.authorization.k8s.io/v1', kind: 'ClusterRole', metadata: { name: 'a:b c?d#é' } };
    await cluster.apply(role);
    expect((await cluster.get(refOf(role))).metadata.name).toBe('a:b c?d#é');
    for (const name of ['..', '', 'a/b'])
      await expect(cluster.delete({ ...CONFIG_MAP, name })).rejects.toThrow('cannot be');
  });

  test('a long list is paged, over one connection, and outlasts its continue token', async () => {
    const { proxy } = shared;
    const namespace = await kube.namespace('many');
    const cluster = await open(proxy);
    const names = Array.from({ length: 502 }, (_, index) => `n${index}`);
    await Promise.all(names.map((name) => cluster.apply(configMap(name, { a: 'b' }, { namespace, labels: { name } }))));
    const items = await cluster.list(CONFIG_MAP, { namespace, labelSelector: 'name,name!=n0', metadataOnly: true });
    expect(items).toHaveLength(501);
    expect(items[0]).toEqual({
      apiVersion: 'v1',
      kind: 'ConfigMap',
      metadata: expect.objectContaining({ name: 'n1' }),
    });
    expect(await cluster.list(CONFIG_MAP, { fieldSelector: 'metadata.name=none', metadataOnly: true })).toEqual([]);
    expect(proxy.connections).toBe(1);

    proxy.intercept = ({ query }) => query.continue && { status: 410, body: { kind: 'Status', reason: 'Expired' } };
    expect(await cluster.list(CONFIG_MAP, { namespace, labelSelector: 'name', metadataOnly: true })).toHaveLength(502);
  });

  test("the server's warnings are shown once", async () => {
    const warnings = [];
    const cluster = await open(kube, { session: createSession({ reporter: { warn: (text) => warnings.push(text) } }) });
    for (const _ of [1, 2]) await cluster.list({ group: '', kind: 'Endpoints' });
    expect(warnings).toEqual([expect.stringMatching(/^the cluster says: v1 Endpoints is deprecated/)]);
  });
});

describe('discovery', () => {
  test('it takes three requests, and one more to find new kinds', async () => {
    const cluster = await open(shared.proxy);
    expect(shared.proxy.requests).toHaveLength(3);
    await kube.apply(crd('Widget', 'example.com', { scope: 'Cluster', versions: ['v1beta1', 'v1'] }));
    expect(await cluster.list(WIDGET)).toEqual([]);
    await eventually(async () =>
      expect((await cluster.refreshDiscovery()).versionsOf(WIDGET)).toEqual(['v1', 'v1beta1']),
    );
    const asked = shared.proxy.requests.length;
    const discovery = await cluster.refreshDiscovery();
    expect(shared.proxy.requests).toHaveLength(asked + 1);
    expect(discovery.find(WIDGET)).toEqual({ ...WIDGET, version: 'v1', plural: 'widgets', namespaced: false });
    expect(discovery.capabilities.apiVersions).toEqual(
      expect.arrayContaining(['v1', 'v1/Pod', 'example.com/v1/Widget']),
    );

    const widget = { apiVersion: 'example.com/v1', kind: 'Widget', metadata: { name: 'big' }, size: 9007199254740993n };
    expect((await cluster.apply(widget)).size).toBe(9007199254740993n);
  });

  test('a refresh asks again for the core kinds, if the server refused them before', async () => {
    let isRefusing = true;
    shared.proxy.intercept = ({ path, headers }) => {
      // Only an old server is asked for the core kinds by themselves.
      headers.accept = 'application/json';
      return isRefusing && path === '/api/v1' ? { status: 403 } : undefined;
    };
    const cluster = await open(shared.proxy);
    const body = configMap('rediscovered', { a: '1' });
    await expect(cluster.apply(body)).rejects.toThrow('is unavailable');
    isRefusing = false;
    await cluster.refreshDiscovery();
    expect(await cluster.apply(body)).toMatchObject(body);
  });

  test('a broken aggregated API fails only those who need it, on new servers and old', async () => {
    const service = { namespace: 'default', name: 'none' };
    await kube.apply({
      apiVersion: 'apiregistration.k8s.io/v1',
      kind: 'APIService',
      metadata: { name: 'v1.broken.example' },
      spec: { group: 'broken.example', version: 'v1', groupPriorityMinimum: 1, versionPriority: 1, service },
    });
    const metric = { group: 'broken.example', kind: 'Metric', name: 'a' };
    const current = await open(kube);
    await eventually(async () =>
      expect((await current.refreshDiscovery()).capabilities.apiVersions).toContain('broken.example/v1'),
    );
    shared.proxy.intercept = ({ headers }) => void Object.assign(headers, { accept: 'application/json' });
    const old = await open(shared.proxy);
    expect((await old.discovery()).capabilities).toEqual((await current.discovery()).capabilities);
    for (const cluster of [current, old]) {
      await expect(cluster.get(metric)).rejects.toThrow(
        'the API broken.example/v1, which Metric needs, is unavailable',
      );
      await cluster.apply(configMap('unrelated'));
    }
  });
});

describe.for([1, 2])('faults over HTTP/%i', (version) => {
  const shared = {};
  beforeAll(async () => {
    shared.proxy = await kube.proxy({ http2: version === 2 });
  });
  const status = (code, message) => ({ status: code, body: { kind: 'Status', code, message } });

  async function failing(faults, settings = {}) {
    const cluster = await open(shared.proxy.reset(), settings);
    shared.proxy.reset().intercept = typeof faults === 'function' ? faults : () => faults.shift();
    return cluster;
  }

  test('those that pass are retried', async () => {
    const cluster = await failing(['drop', { status: 503 }, status(500, 'etcdserver: leader changed'), 'drop-answer']);
    expect((await cluster.apply(configMap('retried'))).metadata.name).toBe('retried');
    expect(shared.proxy.requests).toHaveLength(5);
  });

  test('Retry-After is waited out', async () => {
    const cluster = await failing(() => ({ status: 429, headers: { 'retry-after': '1' } }), { retryMs: 1000 });
    await expect(cluster.list(CONFIG_MAP)).rejects.toMatchObject({ status: 429 });
    expect(shared.proxy.requests.length).toBeLessThanOrEqual(2);
  });

  test('once one request has given up, those queued behind it are tried only once', async () => {
    const cluster = await failing(() => ({ status: 503 }), { retryMs: 200 });
    const names = Array.from({ length: 3 * MAX_CONCURRENT_REQUESTS }, (_, index) => `n${index}`);
    await Promise.allSettled(names.map((name) => cluster.get({ ...CONFIG_MAP, name })));
    expect(shared.proxy.requests.filter(({ path }) => path.endsWith(names.at(-1)))).toHaveLength(1);
  });

  test('a mistake that arrives as 500 is not retried', async () => {
    const cluster = await failing([]);
    await expect(cluster.apply({ ...configMap('a'), dta: {} })).rejects.toThrow('.dta: field not declared in schema');
    expect(shared.proxy.requests).toHaveLength(1);
  });

  test('an urgent request does not share a connection that is in use', async () => {
    const arrived = new EventTarget();
    const cluster = await failing(({ method }) => {
      if (method === 'PATCH') return new Promise(() => arrived.dispatchEvent(new Event('write')));
    });
    cluster.apply(configMap('stuck')).catch(() => {});
    await once(arrived, 'write');
    await cluster.get({ ...CONFIG_MAP, namespace: 'default', name: 'none' }, { urgent: true });
    expect(shared.proxy.requests.map(({ httpVersion }) => httpVersion)).toEqual([version, 1]);
  });

  test('a create whose answer is lost makes one object', async () => {
    const cluster = await failing(['drop-answer']);
    const { metadata } = await cluster.create(
      configMap(undefined, {}, { generateName: 'once-', labels: { once: `${version}` } }),
    );
    expect(await cluster.list(CONFIG_MAP, { labelSelector: `once=${version}` })).toMatchObject([{ metadata }]);
    await expect(cluster.create(configMap(metadata.name))).rejects.toMatchObject({ reason: 'AlreadyExists' });
  });

  test('a page that is no JSON is explained', async () => {
    const cluster = await failing([{ status: 200, body: '<html>Sign in</html>' }]);
    await expect(cluster.list(CONFIG_MAP)).rejects.toThrow('is not JSON');
  });

  test('an abort, or closing the cluster, ends the retries', async () => {
    const cluster = await failing(() => ({ status: 429, headers: { 'retry-after': '600' } }), { retryMs: 600_000 });
    const controller = new AbortController();
    const [aborted, closed] = [{ signal: controller.signal }, {}].map((options) =>
      cluster.list(CONFIG_MAP, options).catch((error) => error.message),
    );
    await eventually(() => expect(shared.proxy.requests).toHaveLength(2));
    controller.abort(new Error('interrupted'));
    expect(await aborted).toBe('interrupted');
    await cluster.close();
    expect(await closed).toBe('the connection to the cluster is closed');
  });
});
