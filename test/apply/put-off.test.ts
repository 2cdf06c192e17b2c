import { setTimeout as sleep } from 'node:timers/promises';
import { gunzipSync } from 'node:zlib';
import { describe, expect, test, vi } from 'vitest';
import { crd, eventually } from '../support/cluster.js';
import {
  actions,
  changeOf,
  claim,
  configMap,
  hook,
  namespace,
  refusal,
  useBench,
  webhook,
  workload,
} from './support.js';

const bench = useBench();
const { kube } = bench;

const notesOf = (result, name) => changeOf(result, name).notes.join('\n');
const labelled = (name, labels, data = {}) => configMap(name, data, { labels });
const inNamespace = (name) => ({ matchLabels: { 'kubernetes.io/metadata.name': name } });

/** Admission works from a cache, so this waits until the server refuses `object`. */
const untilRefused = (space, object) =>
  eventually(async () => {
    const path = `${await kube.path(object.kind, `${space}/`)}?dryRun=All`;
    await expect(kube.request('POST', path, object)).rejects.toThrow(/denied|failed calling|quota|usage per/);
  });

/** `number result` of each revision of an application. Their parts must be all that is stored. */
async function revisionsOf({ name }, application) {
  const stored = (await kube.list('Secret')).filter(({ metadata }) =>
    metadata.name.startsWith(`nyl.${name}.${application}.`),
  );
  const { data } = stored.find(({ type }) => type === 'nyl/inventory');
  const { revisions } = JSON.parse(gunzipSync(Buffer.from(data['inventory.json.gz'], 'base64')).toString());
  const parts = stored.filter(({ type }) => type === 'nyl/revision').map(({ metadata }) => metadata.name);
  expect(new Set(parts)).toEqual(new Set(revisions.flatMap((revision) => revision.parts.map((part) => part.name))));
  return revisions.map(({ number, result }) => `${number} ${result}`);
}

async function refusedUnwritten(call) {
  const message = await refusal(call);
  expect(bench.writes()).toEqual([]);
  return message;
}

describe('an address that another Service has', () => {
  const exposed = (name, nodePort, spec = {}) => ({
    apiVersion: 'v1',
    kind: 'Service',
    metadata: { name },
    spec: { type: 'NodePort', ports: [{ port: 80, nodePort }], ...spec },
  });

  test.each([
    ['port', (name) => exposed(name, 30001)],
    ['ip', (name) => exposed(name, undefined, { clusterIP: '10.96.0.77' })],
  ])('is freed by pruning that orphan early, and no other: %s', async (name, service) => {
    const project = bench.project(name);
    await project.source({ web: [service('old'), configMap('stale'), exposed('other', undefined)] }).apply();
    project.source({ web: [service('new'), configMap('fresh')] });
    expect(await refusedUnwritten(project.apply())).toMatch(/orphan Service \w+\/old.*--prune/s);
    const plan = await project.diff({ prune: true });
    expect(notesOf(plan, 'new')).toContain(`checked after Service ${name}/old is deleted`);
    expect(notesOf(plan, 'old')).toContain('deleted early');
    await project.apply({ prune: true });
    const writes = bench.objectWrites();
    expect([writes[0], writes.slice(1, 3).sort(), writes.slice(3).sort()]).toEqual([
      'DELETE services/old',
      ['PATCH configmaps/fresh', 'PATCH services/new'],
      ['DELETE configmaps/stale', 'DELETE services/other'],
    ]);
    expect(await revisionsOf(project, 'web')).toEqual(['1 succeeded', '2 succeeded']);
    await project.expectSettled({ prune: true });
  });

  test('is freed when the Service moves to another application and a new namespace', async () => {
    const project = bench.project('moving');
    await project.source({ web: [exposed('old', 30002)] }).apply();
    await project
      .source({ front: { namespace: 'moved', objects: [exposed('old', 30002)] } })
      .apply({ prune: true, allowEmpty: true, wait: false });
    expect((await kube.get('Service', 'moved/old')).spec.ports).toMatchObject([{ nodePort: 30002 }]);
  });

  test('is freed by an update of the same run', async () => {
    const project = bench.project('handing');
    await project.source({ web: [exposed('a', 30003), exposed('b', 30004)] }).apply();
    expect(
      await refusedUnwritten(project.source({ web: [exposed('a', 30004), exposed('b', 30003)] }).apply()),
    ).toContain('already allocated');
    await project.source({ web: [exposed('a', 30004), exposed('b', 30005)] }).apply();
    expect(bench.objectWrites()).toEqual(['PATCH services/b', 'PATCH services/a']);
  });

  test('is recorded as failed if it is refused after all, though the record of the start is slow', async () => {
    const project = bench.project('overtaken');
    await project.source({ giver: [exposed('a', 30020)] }).apply();
    project.source({
      giver: [exposed('a', 30021)],
      taker: { dependsOn: ['giver'], objects: [namespace('lent'), exposed('b', 30020)] },
      // It needs the Namespace, so it records the start of `taker` before that runs.
      guest: [configMap('c', {}, { namespace: 'lent' })],
    });
    const isInventory = (path) => /secrets\/nyl\.overtaken\.taker\.[^.]+$/.test(path);
    let records = 0;
    bench.proxy.intercept = async ({ method, path }) => {
      if (method === 'PATCH' && isInventory(path) && ++records === 1) await sleep(2500);
      const isLateCheck = path.endsWith('/services/b') && bench.objectWrites().includes('PATCH services/a');
      return isLateCheck ? { status: 400, body: 'refused late' } : undefined;
    };
    expect(await refusal(project.apply({ timeout: '1s' }))).toContain('refused late');
    expect(await revisionsOf(project, 'taker')).toEqual(['1 failed']);
  });

  test('costs no orphan if the run has another fault, or if it only blocks an update', async () => {
    const project = bench.project('guarded');
    await project.source({ web: [exposed('old', 30006), exposed('kept', 30007)] }).apply();
    await project.plant(exposed('foreign', 30008));
    const refused = (...objects) => refusedUnwritten(project.source({ web: objects }).apply({ prune: true }));
    expect(await refused(exposed('new', 30006, { sessionAffinity: 'Often' }))).toContain('Often');
    expect(await refused(exposed('new', 30006), configMap('Bad_Name'))).toContain('Bad_Name');
    expect(await refused(exposed('new', 30008))).toContain('already allocated');
    expect(
      await refused(
        exposed('new', 0, { ports: [30006, 30008].map((port) => ({ name: `p${port}`, port, nodePort: port })) }),
      ),
    ).toContain('30008');
    expect(await refused(exposed('kept', 30006))).toContain('prune it in one run');
    await project.patch('Service', 'old', { metadata: { annotations: { 'nyl/lifecycle': 'orphan' } } }, 'kubectl');
    expect(await refused(exposed('new', 30006))).toContain('already allocated');
  });
});

describe('an admission policy', () => {
  const gated = (level = 'low') => labelled('gated', { gated: 'yes' }, { level });

  /** It judges the `gated` ConfigMaps of the namespace `name`. */
  function policy(name, expression) {
    const apiVersion = 'admissionregistration.k8s.io/v1';
    const hasParams = expression.includes('params');
    const matchConstraints = {
      namespaceSelector: inNamespace(name),
      objectSelector: { matchLabels: { gated: 'yes' } },
      resourceRules: [
        { apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE', 'UPDATE'], resources: ['configmaps'] },
      ],
    };
    const paramKind = hasParams ? { apiVersion: 'v1', kind: 'ConfigMap' } : undefined;
    const paramRef = hasParams ? { name: 'limits', namespace: name, parameterNotFoundAction: 'Deny' } : undefined;
    return [
      {
        apiVersion,
        kind: 'ValidatingAdmissionPolicy',
        metadata: { name },
        spec: { paramKind, matchConstraints, validations: [{ expression }] },
      },
      {
        apiVersion,
        kind: 'ValidatingAdmissionPolicyBinding',
        metadata: { name },
        spec: { policyName: name, validationActions: ['Deny'], paramRef },
      },
    ];
  }

  async function judged(name, expression = 'object.data.level == params.data.level') {
    await kube.namespace(name);
    for (const object of policy(name, expression)) await kube.apply(object);
    await untilRefused(name, gated('none'));
    return bench.project(name);
  }

  test("is asked again after the dependency that has its parameters, and before the application's writes", async () => {
    const project = await judged('params');
    const source = (allowed, level) =>
      project.source({
        base: [configMap('limits', { level: allowed })],
        web: {
          dependsOn: ['base'],
          objects: [hook('migrate', 'pre-upgrade'), configMap('plain', { level }), gated(level)],
        },
      });
    expect(notesOf(await source('low', 'low').diff(), 'gated')).toContain('after ConfigMap params/limits is written');
    await project.apply();
    await project.expectSettled();
    expect(await refusedUnwritten(source('low', 'high').apply())).toContain('denied request');
    expect(await refusal(source('medium', 'high').apply({ timeout: '1s' }))).toContain('denied request');
    expect(bench.objectWrites()).toEqual(['PATCH configmaps/limits']);
    await source('high', 'high').apply();
    expect((await project.get('ConfigMap', 'gated')).data).toEqual({ level: 'high' });
  });

  test('may have its parameters in the same application', async () => {
    const project = await judged('beside');
    await project.source({ web: [gated(), configMap('limits', { level: 'low' })] }).apply();
    expect(bench.objectWrites()).toEqual(['PATCH configmaps/limits', 'PATCH configmaps/gated']);
  });

  test('that no step can sway stops the run, though a dependency changes and a hook runs', async () => {
    const project = await judged('strict', 'false');
    project.source({
      base: [workload('base')],
      web: { dependsOn: ['base'], objects: [hook('migrate', 'pre-install'), gated()] },
    });
    expect(await refusedUnwritten(project.apply())).toContain('denied request');
  });

  test('is asked again once its Namespace has the label that it wants', async () => {
    const project = await judged('labels', "'open' in namespaceObject.metadata.labels");
    await project.source({ web: [namespace('labels', { labels: { open: 'yes' } }), gated()] }).apply();
    expect(await project.get('ConfigMap', 'gated')).toBeDefined();
  });

  test.each([
    ['loosened', (name) => policy(name, 'true')],
    ['removed', () => []],
  ])('of the same application may be %s in the run that needs it', async (name, next) => {
    const project = bench.project(name);
    await project.source({ web: policy(name, 'false') }).apply();
    await untilRefused(name, gated());
    await project.source({ web: [...next(name), gated()] }).apply({ prune: true });
    expect(await project.get('ConfigMap', 'gated')).toBeDefined();
  });
});

describe('something that is missing', () => {
  const pod = (spec) => ({
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: { name: 'web' },
    spec: { containers: [{ name: 'app', image: 'app:1' }], ...spec },
  });
  const account = (name) => ({ apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name } });

  test('is waited for only if the run creates it', async () => {
    const project = bench.project(await kube.namespace('missing'));
    project.source({ web: [pod({ serviceAccountName: 'web' }), account('other'), configMap('web')] });
    expect(await refusedUnwritten(project.apply())).toContain('serviceaccount "web" not found');
    const plan = await project.source({ web: [pod({ serviceAccountName: 'runner' }), account('runner')] }).diff();
    expect(notesOf(plan, 'web')).toContain('after ServiceAccount missing/runner is written');
    await project.apply();
    await project.expectSettled();
  });

  test('may be several things, in a new namespace', async () => {
    const priority = {
      apiVersion: 'scheduling.k8s.io/v1',
      kind: 'PriorityClass',
      metadata: { name: 'urgent' },
      value: 5,
    };
    const project = bench.project('several');
    await project
      .source({
        base: [priority],
        web: [pod({ serviceAccountName: 'runner', priorityClassName: 'urgent' }), account('runner')],
      })
      .apply();
    expect((await project.get('Pod', 'web')).spec.priority).toBe(5);
  });

  test("may be a CRD, whose schema then judges the object before the application's other writes", async () => {
    const definition = crd('Gadget', 'example.com');
    definition.spec.versions[0].schema = {
      openAPIV3Schema: { type: 'object', required: ['spec'], properties: { spec: { type: 'object' } } },
    };
    const gadget = { apiVersion: 'example.com/v1', kind: 'Gadget', metadata: { name: 'g' } };
    const project = bench
      .project('schema')
      .source({ web: [definition, gadget, configMap('a'), hook('migrate', 'pre-install')] });
    expect(notesOf(await project.diff(), 'g')).toContain(
      'after CustomResourceDefinition gadgets.example.com is written',
    );
    expect(await refusal(project.apply({ timeout: '2s' }))).toContain('spec: Required value');
    expect(bench.objectWrites().sort()).toEqual([
      'PATCH customresourcedefinitions/gadgets.example.com',
      'PATCH namespaces/schema',
    ]);
  });

  test('is not waited for until the timeout if it is a misspelt kind of a dependency', async () => {
    const misspelt = { apiVersion: 'example.com/v1', kind: 'Sproket', metadata: { name: 's' } };
    const project = bench
      .project('misspelt')
      .source({ operator: [crd('Sprocket', 'example.com')], web: { dependsOn: ['operator'], objects: [misspelt] } });
    expect(await refusal(project.apply({ timeout: '1h' }))).toContain('did you mean "Sprocket"?');
  });
});

test('an orphan that a webhook names as the duplicate is pruned early, and any other denial stops the run', async () => {
  const project = bench.project('duplicate');
  await project.source({ web: [configMap('old'), configMap('stale')] }).apply();
  // The test cluster reaches no webhook, so the proxy denies in its place.
  const deny = (reason) => {
    bench.proxy.intercept = async ({ method, path }) => {
      if (method !== 'PATCH' || !path.endsWith('/new') || !(await project.get('ConfigMap', 'old'))) return undefined;
      const message = `admission webhook "hosts.example.com" denied the request: ${reason}`;
      return { status: 400, body: { kind: 'Status', message } };
    };
  };
  project.source({ web: [configMap('new'), hook('migrate', 'pre-upgrade')] });
  deny('the host is too old');
  expect(await refusedUnwritten(project.apply({ prune: true }))).toContain('too old');
  deny('the host is already defined in duplicate/old');
  await project.apply({ prune: true });
  expect(bench.objectWrites()).toEqual([
    'PATCH jobs/migrate',
    'DELETE configmaps/old',
    'PATCH configmaps/new',
    'DELETE configmaps/stale',
  ]);
});

test('what only one object may have passes from one that gives it up, or that is pruned', async () => {
  const priority = (name, globalDefault = true) => ({
    apiVersion: 'scheduling.k8s.io/v1',
    kind: 'PriorityClass',
    metadata: { name },
    value: 1,
    globalDefault,
  });
  const project = bench.project('only-one');
  const untilTaken = () =>
    eventually(async () => {
      const path = `${await kube.path('PriorityClass')}?dryRun=All`;
      await expect(kube.request('POST', path, priority('probe'))).rejects.toThrow('already marked');
    });
  await project.source({ web: [priority('low')] }).apply();
  await untilTaken();
  expect(await refusedUnwritten(project.source({ web: [priority('low'), priority('mid')] }).apply())).toContain(
    'already',
  );
  await project.source({ web: [priority('mid'), priority('low', false)] }).apply();
  expect(bench.objectWrites()).toEqual(['PATCH priorityclasses/low', 'PATCH priorityclasses/mid']);
  await untilTaken();
  await project.source({ web: [priority('high'), priority('low', false)] }).apply({ prune: true });
  expect(bench.objectWrites()).toEqual(['DELETE priorityclasses/mid', 'PATCH priorityclasses/high']);
  await kube.delete('PriorityClass', 'high');
});

test('an orphaned limit is pruned before the object that it refuses', async () => {
  const limits = [{ type: 'PersistentVolumeClaim', max: { storage: '1Mi' } }];
  const project = bench.project('limited');
  await project
    .source({ web: [{ apiVersion: 'v1', kind: 'LimitRange', metadata: { name: 'small' }, spec: { limits } }] })
    .apply();
  await untilRefused('limited', claim('data'));
  expect(await refusedUnwritten(project.source({ web: [claim('data')] }).apply())).toContain('maximum storage');
  await project.apply({ prune: true, wait: false });
  expect(bench.objectWrites()).toEqual(['DELETE limitranges/small', 'PATCH persistentvolumeclaims/data']);
});

test('an orphan makes room in a quota for the object that takes its place', async () => {
  const project = bench.project('counted');
  await project.source({ web: [configMap('old')] }).apply();
  const hard = { configmaps: '1' };
  const count = (configmaps) => kube.setStatus('ResourceQuota', 'counted/few', { hard, used: { configmaps } });
  await project.plant({ apiVersion: 'v1', kind: 'ResourceQuota', metadata: { name: 'few' }, spec: { hard } });
  await count('1');
  await untilRefused('counted', configMap('new'));
  expect(await refusedUnwritten(project.source({ web: [configMap('new')] }).apply())).toContain('exceeded quota');
  // The test cluster has no quota controller.
  bench.proxy.intercept = async ({ method, path }) =>
    void (method === 'DELETE' && path.endsWith('/old') && (await count('0')));
  await project.apply({ prune: true });
  expect(bench.objectWrites()).toEqual(['DELETE configmaps/old', 'PATCH configmaps/new']);
});

describe("an application's own webhook that is down", () => {
  /** It fails closed on `resources`, in all namespaces but the project's. No webhook of the test cluster can be reached. */
  function gate(name, resources, failurePolicy) {
    const made = webhook(name);
    const others = { key: 'kubernetes.io/metadata.name', operator: 'NotIn', values: [name, 'kube-system'] };
    Object.assign(made.webhooks[0], {
      name: `${name}.example.com`,
      failurePolicy,
      namespaceSelector: { matchExpressions: [others] },
      rules: [{ apiGroups: ['*'], apiVersions: ['*'], operations: ['CREATE', 'UPDATE'], resources }],
    });
    return made;
  }
  const probe = { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'probe' } };
  const EVERYTHING = ['secrets', 'leases', 'configmaps'];

  /** Installs the webhook, takes it down for the time of `run`, and removes it. */
  async function whileDown(name, resources, run) {
    const project = bench.project(name);
    const configure = (change) => kube.patch('ValidatingWebhookConfiguration', name, change, { manager: 'server' });
    const source = (image, more = [], others = {}) =>
      project.source({
        gate: [gate(name, resources), workload('server', { image }), hook('migrate', 'pre-upgrade'), ...more],
        ...others,
      });
    // A condition that is never met stands in for a server that answers.
    const answer = () =>
      configure([{ op: 'add', path: '/webhooks/0/matchConditions', value: [{ name: 'up', expression: 'false' }] }]);
    const up = gate(name, resources);
    up.webhooks[0].matchConditions = [{ name: 'up', expression: 'false' }];
    await kube.apply(up, 'server');
    await source('broken', [configMap('stale')]).apply({ adopt: true, forceConflicts: true });
    await configure([{ op: 'remove', path: '/webhooks/0/matchConditions' }]);
    await untilRefused('nyl-system', probe);
    const answerOnceRepaired = () => {
      bench.proxy.intercept = async ({ method, path, query }) =>
        void (method === 'PATCH' && !query.dryRun && path.endsWith('/deployments/server') && (await answer()));
    };
    try {
      await run({ project, source, answer, answerOnceRepaired });
    } finally {
      await kube.delete('ValidatingWebhookConfiguration', name);
    }
  }
  const imageOf = async (project) => (await project.get('Deployment', 'server')).spec.template.spec.containers[0].image;

  test.each([
    ['lease', EVERYTHING],
    ['inventory', ['secrets', 'configmaps']],
  ])('is repaired though it blocks the %s, and the run is then recorded and finished', (name, resources) =>
    whileDown(name, resources, async ({ project, source, answerOnceRepaired }) => {
      answerOnceRepaired();
      const shop = { namespace: 'default', objects: [configMap(name)] };
      const result = await source('fixed', [configMap('fresh')], { shop }).apply({ prune: true });
      const [first] = bench.proxy.writes();
      expect(first.path).toMatch(/deployments\/server$/);
      expect(JSON.parse(first.body).metadata.resourceVersion).toBeDefined();
      expect(actions(result)).toEqual([
        'hook Job migrate',
        'update Deployment server',
        'create ConfigMap fresh',
        'delete ConfigMap stale',
        `create ConfigMap ${name}`,
      ]);
      expect(project.warnings.join()).toContain('does not answer');
      expect(await revisionsOf(project, 'gate')).toEqual(['1 succeeded', '2 succeeded']);
      await project.expectSettled({ prune: true });
    }),
  );

  test('is repaired by a change to its configuration, or by creating its Deployment again', () =>
    whileDown('opened', EVERYTHING, async ({ project }) => {
      await kube.delete('Deployment', 'opened/server');
      await project
        .source({ gate: [gate('opened', EVERYTHING, 'Ignore'), workload('server')] })
        .apply({ forceConflicts: true });
      expect(bench.writes().slice(0, 2)).toEqual([
        'PATCH deployments/server',
        'PATCH validatingwebhookconfigurations/opened',
      ]);
      await project.expectSettled();
    }));

  test('is repaired by a change that first has to remove a field', () =>
    whileDown('cleared', EVERYTHING, async ({ project, answerOnceRepaired }) => {
      answerOnceRepaired();
      const server = workload('server', { image: 'fixed', strategy: { type: 'Recreate' } });
      await project.source({ gate: [gate('cleared', EVERYTHING), server] }).apply();
      expect((await project.get('Deployment', 'server')).spec.strategy).toEqual({ type: 'Recreate' });
      await project.expectSettled();
    }));

  test('fails the run if it stays down, with nothing new and nothing deleted', () =>
    whileDown('stays', EVERYTHING, async ({ project, source, answer }) => {
      const message = await refusal(source('fixed', [configMap('fresh')]).apply({ prune: true, timeout: '1s' }));
      expect(message).toMatch(/not recorded: Deployment stays\/server.*not written: ConfigMap stays\/fresh/s);
      expect(bench.writes()).toEqual(['PATCH deployments/server']);
      await answer();
      expect(actions(await project.apply({ prune: true }))).toEqual([
        'hook Job migrate',
        'create ConfigMap fresh',
        'delete ConfigMap stale',
      ]);
      expect(await revisionsOf(project, 'gate')).toEqual(['1 succeeded', '2 succeeded']);
    }));

  test('does not overwrite what someone has changed since the plan, but minds no new status', () =>
    whileDown('raced', EVERYTHING, async ({ project, source, answerOnceRepaired }) => {
      const after = (write) => ({ confirm: () => write().then(() => true) });
      const edit = () => project.patch('Deployment', 'server', { spec: { minReadySeconds: 1 } }, 'kubectl');
      expect(await refusal(source('fixed').apply(after(edit)))).toContain('changed by someone else');
      expect(await imageOf(project)).toBe('broken');
      answerOnceRepaired();
      await project.apply(after(() => kube.setStatus('Deployment', 'raced/server', { collisionCount: 1 })));
      expect(await imageOf(project)).toBe('fixed');
    }));

  test('is not repaired while another run renews the Lease', () =>
    whileDown('busy', ['secrets'], async ({ project, source }) => {
      const name = bench
        .writes()
        .find((write) => write.startsWith('DELETE leases/'))
        .split('/')[1];
      const renew = () =>
        kube.apply({
          apiVersion: 'coordination.k8s.io/v1',
          kind: 'Lease',
          metadata: { namespace: 'nyl-system', name },
          spec: { holderIdentity: 'other', renewTime: new Date().toISOString().replace('Z', '000Z') },
        });
      await renew();
      bench.proxy.intercept = async ({ method, path }) =>
        void (method === 'GET' && path.endsWith(name) && (await renew()));
      expect(await refusal(source('fixed').apply({ timeout: '1s' }))).toContain('other');
      expect(bench.objectWrites()).toEqual([]);
      expect(await imageOf(project)).toBe('broken');
    }));

  test('gets no secret in a new field before its mask is recorded', () =>
    whileDown('masked', EVERYTHING, async ({ project, answer }) => {
      vi.stubEnv('TOKEN', 'given-secret');
      project.settings = { secretStores: { default: { type: 'Env', keys: ['TOKEN'] } } };
      const objects = [gate('masked', EVERYTHING), workload('server', { env: { TOKEN: 'a-{{ Values.token }}' } })];
      project.source({ gate: { objects, values: '{token: {{ Secrets.default.get("TOKEN") }} }' } });
      expect(await refusal(project.apply({ timeout: '1s' }))).toContain('not written: Deployment masked/server');
      expect(bench.writes()).toEqual([]);
      await answer();
      await project.apply();
      const plan = await project.source({ gate: [gate('masked', EVERYTHING), workload('server')] }).diff();
      expect(actions(plan)).toContain('update Deployment server');
      expect(JSON.stringify(plan)).not.toContain('given-secret');
    }));

  test('lets no other application write without the Lease', () =>
    whileDown('foreign', EVERYTHING, async ({ project, source }) => {
      const shop = (level) => ({ shop: [configMap('shop', { level })] });
      source('fixed', [], shop('1'));
      bench.proxy.intercept = ({ method, path, query }) =>
        method === 'POST' && path.endsWith('/leases') && !query.dryRun
          ? { status: 400, body: 'locked out' }
          : undefined;
      expect(await refusal(project.apply({ apps: ['shop'] }))).toContain('locked out');
      expect(bench.objectWrites()).toEqual([]);
    }));
});
