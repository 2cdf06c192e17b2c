// A real control plane for one test file. It shares no code with src/kube, so it can judge it.
import { once } from 'node:events';
import { mkdtempSync, readFileSync, writeFileSync } from 'node:fs';
import https from 'node:https';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { execa } from 'execa';
import { afterAll, beforeAll, vi } from 'vitest';
import { parse } from 'yaml';
import { startApiProxy } from './api-proxy.js';
import { startKubelet } from './kubelet.js';

const script = fileURLToPath(new URL('test-cluster', import.meta.url));

/** Polls until `check` stops throwing. */
export const eventually = (check) => vi.waitFor(check, { timeout: 30_000, interval: 25 });

/**
 * Objects are named by kind (`Deployment`, or `Widget.example.com`) and by `namespace/name`, or `name` alone if they
 * are cluster-scoped.
 */
class TestCluster {
  dir = mkdtempSync(join(tmpdir(), 'cluster-'));
  kubeconfig = join(this.dir, 'kubeconfig');
  /** For the `env` option of a child process. */
  env = { KUBECONFIG: this.kubeconfig };
  server = '';
  #agent;
  #kinds = [];
  #helpers = [];

  file = (name) => readFileSync(join(this.dir, name), 'utf8');

  async start() {
    // Another test may take one of its ports before a server listens on it.
    await execa(script, ['up', this.dir]).catch(() => execa(script, ['up', this.dir]));
    this.server = parse(this.file('kubeconfig')).clusters[0].cluster.server;
    const [ca, cert, key] = ['ca.crt', 'admin.crt', 'admin.key'].map(this.file);
    this.#agent = new https.Agent({ ca, cert, key, keepAlive: true, maxSockets: 16 });
  }

  async stop() {
    await Promise.all(this.#helpers.map((helper) => helper.stop()));
    this.#agent?.destroy();
    await execa(script, ['down', this.dir]);
  }

  /** One request as the administrator. Rejects, with `status`, unless it succeeds. */
  async request(method, path, body?, headers = {}) {
    const options = { method, agent: this.#agent, headers: { 'content-type': 'application/json', ...headers } };
    const payload = body === undefined ? '' : JSON.stringify(body);
    const request = https.request(this.server + path, options).setHeader('content-length', Buffer.byteLength(payload));
    const [response] = await once(request.end(payload), 'response');
    const answer = await text(response);
    if (response.statusCode < 300) return JSON.parse(answer);
    throw Object.assign(new Error(`${method} ${path}: ${answer}`), { status: response.statusCode });
  }

  async #discover() {
    const accept = 'application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList';
    const roots = await Promise.all(['/api', '/apis'].map((path) => this.request('GET', path, undefined, { accept })));
    this.#kinds = roots
      .flatMap(({ items }) => items)
      .flatMap(({ metadata: { name: group }, versions }) =>
        versions.flatMap(({ version, resources = [] }) =>
          resources.map(({ resource, scope, responseKind: { kind } }) => ({
            names: [kind, `${kind}.${group}`, `${group ? `${group}/` : ''}${version}/${kind}`],
            root: group ? `/apis/${group}/${version}` : `/api/${version}`,
            plural: resource,
            namespaced: scope === 'Namespaced',
          })),
        ),
      );
  }

  /** The URL path of an object. With a `name` that is empty or ends in "/", that of a collection. */
  async path(kind, name = '') {
    const find = () => this.#kinds.find(({ names }) => names.includes(kind));
    if (!find()) await this.#discover();
    if (!find()) throw Object.assign(new Error(`the cluster has no kind ${kind}`), { status: 404 });
    const { root, plural, namespaced } = find();
    const [own, namespace = name && 'default'] = name.split('/').reverse();
    return [root, namespaced && namespace && `namespaces/${namespace}`, plural, own].filter(Boolean).join('/');
  }

  /** Undefined if it does not exist. */
  async get(kind, name) {
    try {
      return await this.request('GET', await this.path(kind, name));
    } catch (error) {
      if (error.status !== 404) throw error;
    }
  }

  async list(kind, namespace?) {
    return (await this.request('GET', await this.path(kind, namespace && `${namespace}/`))).items;
  }

  /** Server-side apply, with force. For a CRD it returns once the new kind is served. */
  async apply(object, manager = 'test') {
    const { apiVersion, kind, metadata, spec } = object;
    const path = await this.path(`${apiVersion}/${kind}`, `${metadata.namespace ?? 'default'}/${metadata.name}`);
    const headers = { 'content-type': 'application/apply-patch+yaml' };
    const live = await this.request('PATCH', `${path}?fieldManager=${manager}&force=true`, object, headers);
    if (kind === 'CustomResourceDefinition') await eventually(() => this.path(`${spec.names.kind}.${spec.group}`));
    return live;
  }

  /** A merge patch, or a JSON patch if it is a list. */
  async patch(kind, name, patch, { manager = 'test', subresource = '' } = {}) {
    const path = `${await this.path(kind, name)}${subresource && `/${subresource}`}?fieldManager=${manager}`;
    const headers = { 'content-type': `application/${Array.isArray(patch) ? 'json' : 'merge'}-patch+json` };
    return this.request('PATCH', path, patch, headers);
  }

  setStatus(kind, name, status) {
    return this.patch(kind, name, { status }, { manager: 'kubelet', subresource: 'status' });
  }

  async delete(kind, name) {
    return this.request('DELETE', await this.path(kind, name), { propagationPolicy: 'Background' });
  }

  /** Creates the namespace, and returns its name. */
  async namespace(name) {
    await this.apply({ apiVersion: 'v1', kind: 'Namespace', metadata: { name } });
    return name;
  }

  /** What `spec.cluster.id` must be. */
  async id() {
    return (await this.get('Namespace', 'kube-system')).metadata.uid;
  }

  /** The path of a new kubeconfig with one context. `user` replaces the administrator; `cluster` adds fields. */
  writeKubeconfig({ user, cluster }: { user?; cluster? } = {}) {
    const config = parse(this.file('kubeconfig'));
    Object.assign(config.clusters[0].cluster, cluster);
    if (user) config.users[0].user = user;
    const path = join(mkdtempSync(join(this.dir, 'config-')), 'kubeconfig');
    writeFileSync(path, JSON.stringify(config));
    return path;
  }

  /** A ServiceAccount with `rules` in its namespace alone, by default every right: `{token, kubeconfig}`. */
  async account(namespace, rules = [{ apiGroups: ['*'], resources: ['*'], verbs: ['*'] }], name = 'deployer') {
    const metadata = { namespace: await this.namespace(namespace), name };
    const apiVersion = 'rbac.authorization.k8s.io/v1';
    await this.apply({ apiVersion: 'v1', kind: 'ServiceAccount', metadata });
    await this.apply({ apiVersion, kind: 'Role', metadata, rules });
    const subjects = [{ kind: 'ServiceAccount', ...metadata }];
    await this.apply({ apiVersion, kind: 'RoleBinding', metadata, subjects, roleRef: { kind: 'Role', name } });
    const path = await this.path('ServiceAccount', `${namespace}/${name}`);
    const { token } = (await this.request('POST', `${path}/token`, { spec: {} })).status;
    return { token, kubeconfig: this.writeKubeconfig({ user: { token } }) };
  }

  /** See kubelet.ts. It stops with the cluster at the latest. */
  kubelet = () => this.#keep(startKubelet(this));

  /** See api-proxy.ts. It stops with the cluster at the latest. */
  proxy = (options?) => this.#keep(startApiProxy(this, options));

  /** The answer to a request that stays open, such as a watch. */
  async stream(path, signal) {
    const request = https.get(this.server + path, { ...this.#agent.options, path, agent: false, signal });
    return (await once(request, 'response'))[0];
  }

  async #keep(starting) {
    const helper = await starting;
    this.#helpers.push(helper);
    return helper;
  }
}

/** Call it at the top of a test file. The cluster is up before the first test, and gone after the last. */
export function useCluster() {
  const cluster = new TestCluster();
  beforeAll(() => cluster.start());
  afterAll(() => cluster.stop());
  return cluster;
}

/** A CRD that accepts any fields. */
export function crd(kind, group, { scope = 'Namespaced', versions = ['v1'] } = {}) {
  const plural = `${kind.toLowerCase()}s`;
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${plural}.${group}` },
    spec: {
      group,
      scope,
      names: { kind, plural },
      versions: versions.map((name, index) => ({ name, served: true, storage: index === 0, schema })),
    },
  };
}
