import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type IncomingMessage } from 'node:http';
import type { AddressInfo } from 'node:net';
import { type ChartLookup, GENERATED_API, type Lookups } from '../model/chart.js';
import type { LookupOptions } from '../model/desired.js';
import { digestOf } from '../model/digest.js';
import { isObject, type JsonObject, objectsAt, stringAt, stringifyJson } from '../model/json.js';
import { memo } from '../model/memo.js';
import type { Session } from '../model/session.js';
import { fromBase64, sortedByKey } from '../model/text.js';
import type { Cluster } from './cluster.js';
import { apiVersionOf } from './discovery.js';
import { ApiError, isNotFound } from './errors.js';
import {
  kindsByVersion,
  MADE_UP,
  narrowedTo,
  resourceList,
  rootDocument,
  versionDocument,
} from './gateway-discovery.js';
import { withTemporaryKubeconfig } from './temporary-kubeconfig.js';

interface Answer {
  code: number;
  body: JsonObject;
  contentType?: string;
  /** Helm may keep it on disk for the rest of its run. */
  isLasting?: boolean;
}

const AGGREGATED = 'application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList';
// An API version, a collection or one object. No subresource: reading `exec` or `proxy` is no mere read.
const READABLE = /^\/(?:api\/(v1)|apis\/([^/]+\/[^/]+))(?:(\/namespaces\/[^/]+)?\/([^/]+)(?:\/([^/]+))?)?$/;

function refusal(code: number, reason: string, message: string): Answer {
  return { code, body: { apiVersion: 'v1', kind: 'Status', status: 'Failure', code, reason, message } };
}

/** Past this many requests for `GENERATED_API`, it is quicker to fail the copy and render the chart itself. */
const MAX_REPORTS = 100;

const NOT_FOUND = refusal(404, 'NotFound', 'the server could not find the requested resource');

/** The cluster's answers by path. The renders that share them all see the same cluster. */
export type Fetched = Map<string, Promise<JsonObject | undefined>>;

type GatewayOptions = LookupOptions & { likelyKinds?: readonly string[] };

/** Answers the requests of one run of Helm. */
class Gateway {
  /** By path, what the chart was told. */
  readonly #reads = new Map<string, Answer>();
  readonly #found = new Map<string, JsonObject[]>();
  readonly #absent = new Map<string, string[]>();
  readonly secrets = new Set<string>();
  /** A fault of the connection to the cluster. It explains more than Helm's account of it. */
  fault: unknown;
  // Helm sends no credentials over plain HTTP, so the token is part of the address.
  readonly prefix = `/${randomUUID()}`;
  readonly #discovered = new Set<string>();
  readonly #laterRoots = new Map<string, Answer>();
  #reports = 0;

  constructor(
    private readonly session: Session,
    private readonly cluster: Cluster,
    private readonly options: GatewayOptions,
    private readonly fetched: Fetched,
  ) {}

  outcome<T>(result: T): Lookups<T> {
    if (this.fault) throw this.fault;
    const reads = sortedByKey(this.#reads);
    const found = sortedByKey(this.#found).flatMap(([, objects]) => objects);
    // A read that succeeded without finding an object was for discovery, which the chart does not see.
    const showedNothing = ([path, { code }]: [string, Answer]) =>
      this.#absent.has(path) || (code === 200 && !this.#found.has(path));
    return {
      result,
      absent: reads.every(showedNothing) ? [...this.#absent.values()] : undefined,
      reads: reads.map(([path]) => path),
      found,
      answers: digestOf(reads),
      hasGenerated: this.#reports > 0,
      hasLeftOutKinds: this.options.likelyKinds !== undefined && this.#laterRoots.size > 0,
    };
  }

  async answer({ method, url = '' }: IncomingMessage): Promise<Answer> {
    const pathname = URL.parse(url, 'http://gateway')?.pathname;
    if (!pathname?.startsWith(`${this.prefix}/`)) return refusal(401, 'Unauthorized', 'Unauthorized');
    if (method !== 'GET') return refusal(405, 'MethodNotAllowed', 'a chart may only read from the cluster');
    const path = pathname.slice(this.prefix.length);
    const { apiVersion, kind } = GENERATED_API;
    if (!path.startsWith(`/apis/${apiVersion}`)) return this.read(path);
    if (++this.#reports > MAX_REPORTS) return refusal(403, 'Forbidden', 'the chart generates too much to be watched');
    return path.endsWith(apiVersion) ? { code: 200, body: resourceList(apiVersion, [], [kind]) } : NOT_FOUND;
  }

  async read(path: string): Promise<Answer> {
    const answer = await this.#attempt(path);
    if (READABLE.test(path)) this.#reads.set(path, answer);
    return answer;
  }

  async #attempt(path: string): Promise<Answer> {
    try {
      return await this.#get(path);
    } catch (error) {
      // Helm would take any 404 to mean that the object is absent.
      if (error instanceof ApiError && error.status !== 404) return refusal(error.status, error.reason, error.detail);
      this.fault ??= error;
      return refusal(502, 'InternalError', 'the cluster could not be asked');
    }
  }

  async #get(path: string): Promise<Answer> {
    if (path === '/version') return { code: 200, body: versionDocument(this.options.capabilities.kubeVersion) };
    if (path === '/api' || path === '/apis') return this.#root(path);
    const [, core, group, namespace, resource, name = ''] = READABLE.exec(path) ?? [];
    const apiVersion = core ?? group;
    if (!apiVersion || resource?.startsWith(MADE_UP)) return NOT_FOUND;
    if (!resource) return this.#resources(apiVersion);
    const { kinds } = await this.cluster.discovery();
    const served = kinds.find((kind) => apiVersionOf(kind) === apiVersion && kind.plural === resource);
    if (!served || (served.namespaced && name && !namespace)) return NOT_FOUND;
    const live = await memo(this.fetched, path, () =>
      this.cluster.client.request({ action: `look up ${path}`, path, answerKind: /./ }).catch((error): undefined => {
        if (!isNotFound(error, decodeURIComponent(name))) throw error;
      }),
    );
    const id = {
      group: served.group,
      kind: served.kind,
      namespace: namespace?.split('/')[2],
      name: decodeURIComponent(name),
    };
    const body = name && this.options.complete ? await this.options.complete(id, live) : live;
    const absent = () => {
      if (name) this.#absent.set(path, [apiVersion, id.kind, id.namespace ?? '', id.name]);
      return NOT_FOUND;
    };
    if (!body) return absent();
    if (core && resource === 'secrets') for (const secret of [body, ...objectsAt(body, 'items')]) this.#note(secret);
    const { alter = (object) => object } = this.options;
    // The items of a list do not say what they are.
    const found = name ? [body] : objectsAt(body, 'items').map((item) => ({ apiVersion, kind: served.kind, ...item }));
    this.#found.set(path, found);
    const items = found.map(alter).filter((item) => item !== undefined);
    // A list's own version moves with every write to the cluster, which would keep the render out of the cache.
    const shown = name ? items[0] : { ...body, metadata: {}, items };
    return shown ? { code: 200, body: shown } : absent();
  }

  get #expected(): string[] {
    return [...this.options.capabilities.apiVersions, ...(this.options.kinds ?? [])];
  }

  /** Helm discovers first for the chart's capabilities, and again for each object that the chart printed. */
  async #root(path: string): Promise<Answer> {
    const documentOf = (apis: readonly string[]) => ({
      code: 200,
      body: rootDocument(apis, path === '/api'),
      contentType: AGGREGATED,
    });
    const isFirst = !this.#discovered.has(path);
    this.#discovered.add(path);
    if (isFirst) return documentOf(this.options.capabilities.apiVersions);
    const discovery = await this.cluster.discovery();
    const { likelyKinds } = this.options;
    return memo(this.#laterRoots, path, () => {
      const all = [...this.#expected, ...discovery.capabilities.apiVersions];
      return { ...documentOf(likelyKinds ? narrowedTo(likelyKinds, all) : all), isLasting: true };
    });
  }

  async #resources(apiVersion: string): Promise<Answer> {
    const discovery = await this.cluster.discovery();
    const served = discovery.kinds.filter((kind) => apiVersionOf(kind) === apiVersion);
    const expected = kindsByVersion(this.#expected).get(apiVersion);
    if (served.length === 0 && discovery.capabilities.apiVersions.includes(apiVersion)) {
      return refusal(503, 'ServiceUnavailable', `the API ${apiVersion} is unavailable`);
    }
    return served.length > 0 || expected
      ? { code: 200, body: resourceList(apiVersion, served, expected ?? []) }
      : NOT_FOUND;
  }

  #note(secret: JsonObject): void {
    const { data } = secret;
    if (!isObject(data)) return;
    // A Secret often repeats a host or a user from its own name. To mask that in every name would only point it out.
    const names = ['namespace', 'name'].map((field) => stringAt(secret, 'metadata', field));
    for (const encoded of Object.values(data)) {
      const value = fromBase64(String(encoded));
      const isPublic = names.some((name) => name?.includes(value));
      // Bytes that are no text can be recognised only in their encoded form.
      if (!isPublic) this.session.redactor.addStored(value.includes('\ufffd') ? [value, String(encoded)] : value);
      this.secrets.add(value);
    }
  }
}

/**
 * Runs `render`, one run of Helm, with a kubeconfig for its `lookup`. That kubeconfig leads to a read-only proxy on
 * loopback, so the cluster's credentials stay in this process, and its tunnel and retries apply.
 */
export async function withLookupGateway<T>(
  session: Session,
  cluster: Cluster,
  options: GatewayOptions,
  render: (kubeconfig: string) => Promise<T>,
  fetched: Fetched = new Map(),
): Promise<Lookups<T>> {
  const gateway = new Gateway(session, cluster, options, fetched);
  const server = createServer(async (request, response) => {
    const { code, body, contentType = 'application/json', isLasting } = await gateway.answer(request);
    const headers = { 'content-type': contentType, 'cache-control': isLasting ? 'max-age=3600' : 'no-store' };
    response.writeHead(code, headers).end(stringifyJson(body));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const address = `http://127.0.0.1:${(server.address() as AddressInfo).port}${gateway.prefix}`;
  try {
    const entries = { context: { cluster: 'gateway' }, cluster: { server: address } };
    const result = await withTemporaryKubeconfig('gateway', entries, (kubeconfig) => {
      session.redactor.lookedUp.set(kubeconfig, gateway.secrets);
      return render(kubeconfig);
    });
    return gateway.outcome(result);
  } catch (error) {
    throw gateway.fault ?? error;
  } finally {
    server.close().closeAllConnections();
  }
}

export function chartLookup(session: Session, cluster: Cluster, options: LookupOptions, fetched: Fetched): ChartLookup {
  return {
    serve: (render, likelyKinds) => withLookupGateway(session, cluster, { ...options, likelyKinds }, render, fetched),
    async repeat(reads) {
      const gateway = new Gateway(session, cluster, options, fetched);
      session.redactor.lookedUp.set(gateway.prefix, gateway.secrets);
      await Promise.all(reads.map((path) => gateway.read(path)));
      return gateway.outcome(gateway.prefix);
    },
  };
}
