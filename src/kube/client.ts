import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { NylError } from '../model/errors.js';
import { isObject, type Json, type JsonObject, stringAt, stringifyJson, tryParseJson } from '../model/json.js';
import { once } from '../model/memo.js';
import { retryOnFailure } from '../model/retry.js';
import type { Session } from '../model/session.js';
import { unicodeEscape } from '../model/text.js';
import type { HttpResponse } from '../system/exchange.js';
import type { Transport } from '../system/transport.js';
import type { Credential, Credentials } from './credentials.js';
import { ApiError } from './errors.js';
import type { Tunnel } from './ssh.js';

export const MAX_CONCURRENT_REQUESTS = 32;
const RETRY_MS = 30_000;
// A server that has never answered is more likely misnamed than restarting.
const FIRST_CONTACT_RETRY_MS = 2000;

const DROPPED = /^(ECONNRESET|EPIPE|ECONNABORTED|ERR_STREAM_PREMATURE_CLOSE)$/;
const UNREACHABLE = /^(ECONNREFUSED|ETIMEDOUT|EHOSTUNREACH|ENETUNREACH|ENOTFOUND|EAI_AGAIN)$/;
// Most 500s are mistakes in the object, such as a duplicate key. These few, and a proxy's own, pass by themselves.
const PASSING_500 =
  /^HTTP 500|etcdserver: (?!request is too large)|rpc error: code = Unavailable|failed calling webhook/;

export interface ApiRequest {
  /** Completes "cannot …" in an error. */
  action: string;
  method?: string;
  path: string;
  query?: Record<string, string | undefined>;
  accept?: string;
  /** The `kind` of the answer must match. Other JSON, such as a gateway's `{}`, would read as an empty result. */
  answerKind?: RegExp;
  body?: Json;
  contentType?: string;
  signal?: AbortSignal;
  /** Waits for no other request, neither in the queue nor on the connection. */
  urgent?: boolean;
  /** Another limit on the time spent on retries. */
  retryMs?: number;
  /** A shorter one for an admission webhook that does not answer. */
  webhookRetryMs?: number;
  /** Called when an attempt has failed in a way that leaves open whether the server acted on it. */
  onDoubt?: () => void;
}

export interface ClientOptions {
  server: string;
  tunnel?: Tunnel;
  retryMs?: number;
}

function isPassing(error: ApiError): boolean {
  if (error.status !== 500) return [408, 429, 502, 503, 504].includes(error.status);
  return error.reason === 'ServerTimeout' || PASSING_500.test(error.detail);
}

function codeOf(error: unknown): string {
  return String((error as NodeJS.ErrnoException).code ?? '');
}

function withQuery({ path, query = {} }: ApiRequest): string {
  const pairs = Object.entries(query).filter((pair): pair is [string, string] => Boolean(pair[1]));
  return pairs.length > 0 ? `${path}?${new URLSearchParams(pairs)}` : path;
}

/** JSON requests to the API server: a bounded number at once, each retried while the fault may pass. */
export class Client {
  readonly #limit = pLimit(MAX_CONCURRENT_REQUESTS);
  readonly #closing = new AbortController();
  readonly #warned = new Set<string>();
  #hasAnswered = false;
  /** How many requests have run out of retries. */
  #exhausted = 0;

  constructor(
    private readonly session: Session,
    private readonly transport: Transport,
    private readonly credentials: Credentials,
    private readonly options: ClientOptions,
  ) {
    setMaxListeners(0, this.#closing.signal);
  }

  /** The answer as it is, for the few that are not JSON. */
  text(request: ApiRequest): Promise<string> {
    const exhausted = this.#exhausted;
    // In an outage, a long queue would otherwise wait out the retries once for each batch.
    const run = () => this.#persist(this.#exhausted > exhausted ? { ...request, retryMs: 0 } : request);
    return request.urgent ? run() : this.#limit(run);
  }

  async request(request: ApiRequest): Promise<JsonObject> {
    const body = tryParseJson(await this.text(request));
    if (isObject(body) && (request.answerKind?.test(stringAt(body, 'kind') ?? '') ?? true)) return body;
    const fault = isObject(body) ? 'is not what an API server sends' : 'is not JSON';
    throw new NylError(`cannot ${request.action}: the answer of ${this.options.server} ${fault}`, {
      hint: 'check that this is the address of a Kubernetes API server, and not of a login page or a proxy',
    });
  }

  /** Ends all requests that are under way or waiting. */
  async close(): Promise<void> {
    this.#closing.abort(new NylError('the connection to the cluster is closed'));
    await this.transport.close();
  }

  async #persist(request: ApiRequest): Promise<string> {
    const signals = [this.#closing.signal, ...(request.signal ? [request.signal] : [])];
    const throwIfAborted = () => signals.find(({ aborted }) => aborted)?.throwIfAborted();
    const anySignal = once(() => AbortSignal.any(signals));
    const started = Date.now();
    const budget = request.retryMs ?? this.options.retryMs ?? RETRY_MS;
    let retryAfterMs = 0;
    const attempt = async () => {
      if (retryAfterMs > 0) await sleep(retryAfterMs, undefined, { signal: anySignal() });
      throwIfAborted();
      const response = await this.#authenticated(request);
      if (response.status >= 200 && response.status < 300) return response.text;
      retryAfterMs = Math.min(Number(response.headers['retry-after']) * 1000 || 0, budget);
      throw new ApiError(request.action, response.status, response.text);
    };
    const shouldRetry = ({ error }: { error: Error }) => {
      const isWebhook = error instanceof ApiError && error.detail.includes('failed calling webhook');
      const patience = Math.min(this.#patienceWith(error, budget), (isWebhook && request.webhookRetryMs) || budget);
      if (Date.now() - started >= patience) {
        if (patience > 0 && request.retryMs === undefined) this.#exhausted++;
        return false;
      }
      if (!(error instanceof ApiError) || error.status !== 429) request.onDoubt?.();
      this.session.reporter.debug(`try again to ${request.action}: ${codeOf(error) || (error as ApiError).status}`);
      return true;
    };
    try {
      const backOff = { retries: Infinity, minTimeout: 50, maxTimeout: 4000, randomize: true };
      return await retryOnFailure(attempt, () => ({ ...backOff, shouldRetry, signal: anySignal() }));
    } catch (error) {
      throwIfAborted();
      throw error instanceof NylError ? error : this.#unreachable(error as Error);
    }
  }

  /** For how long after the first attempt this kind of fault is retried. */
  #patienceWith(error: Error, budget: number): number {
    if (error instanceof NylError) return error instanceof ApiError && isPassing(error) ? budget : 0;
    const { tunnel } = this.options;
    if (tunnel?.fault() && !(tunnel.isOpen() && this.#hasAnswered)) return 0;
    if (!DROPPED.test(codeOf(error)) && !UNREACHABLE.test(codeOf(error))) return 0;
    return this.#hasAnswered || DROPPED.test(codeOf(error)) ? budget : Math.min(budget, FIRST_CONTACT_RETRY_MS);
  }

  #unreachable(error: Error): NylError {
    const hint = /CERT|SIGNATURE/.test(codeOf(error))
      ? "check the kubeconfig's certificate-authority and tls-server-name; without the first, set NODE_EXTRA_CA_CERTS"
      : 'check that the cluster is up, and that this machine can reach it (VPN, proxy, firewall)';
    const cause = error.message || codeOf(error);
    return (
      this.options.tunnel?.fault() ??
      new NylError(`cannot reach the cluster at ${this.options.server}: ${cause}`, { hint })
    );
  }

  async #authenticated(request: ApiRequest): Promise<HttpResponse> {
    const credential = await this.credentials.get();
    const response = await this.#send(request, credential);
    if (response.status !== 401 || !this.credentials.isRenewable) return response;
    return this.#send(request, await this.credentials.replace(credential));
  }

  async #send(request: ApiRequest, credential: Credential): Promise<HttpResponse> {
    const { method = 'GET', accept = 'application/json', contentType = 'application/json', signal } = request;
    const path = withQuery(request);
    const body = request.body === undefined ? undefined : encodeBody(request.body);
    const headers = {
      ...this.credentials.headers(credential),
      accept,
      'user-agent': 'nyl',
      ...(body && { 'content-type': contentType }),
    };
    const ownConnection = request.urgent && this.#limit.activeCount > 0;
    const response = await this.transport.send({ method, path, headers, body, signal, ownConnection }, credential);
    this.#hasAnswered = true;
    this.session.reporter.debug(`${method} ${path} ${response.status}`);
    for (const warning of response.warnings) this.#warnOnce(warning);
    return response;
  }

  #warnOnce(header: string): void {
    const message = header.replace(/^\d+ \S+ "(.*)"$/, '$1').replace(/\\(.)/g, '$1');
    if (!this.#warned.has(message)) this.session.reporter.warn(`the cluster says: ${message}`);
    this.#warned.add(message);
  }
}

/** The server reads an apply patch as YAML, which refuses or folds these characters unless they are escaped. */
function encodeBody(body: Json): string {
  return stringifyJson(body).replace(/[\u007f-\u009f\u2028\u2029\ufeff\ufffe\uffff]/g, unicodeEscape);
}
