import http, { type ClientRequest, type IncomingMessage } from 'node:http';
import https from 'node:https';
import { isIP } from 'node:net';
import { checkServerIdentity, type PeerCertificate } from 'node:tls';
import { NylError } from '../model/errors.js';
import { memo } from '../model/memo.js';
import {
  ANSWER_TIMEOUT_MS,
  CONNECT_TIMEOUT_MS,
  type HttpRequest,
  type HttpResponse,
  timedOut,
  toResponse,
} from './exchange.js';
import type { Http2Connection } from './http2.js';
import { hostOf, portOf, systemAuthorities, tlsContext } from './network.js';

export interface Endpoint {
  server: URL;
  ca?: string;
  tlsServerName?: string;
  insecure: boolean;
  proxy?: URL;
  /** A loopback port that leads to the server. */
  tunnelPort?: number;
}

/** Both PEM. */
export interface ClientCertificate {
  cert?: string;
  key?: string;
}

async function readResponse(response: IncomingMessage): Promise<HttpResponse> {
  const chunks: Buffer[] = [];
  // Events cost far less than an async iterator, which shows in a thousand requests.
  await new Promise((resolve, reject) =>
    response
      .on('data', (chunk) => chunks.push(chunk))
      .on('end', resolve)
      .on('error', reject),
  );
  return toResponse(response.statusCode ?? 0, response.headers, response.rawHeaders, chunks);
}

/** The answer to `request`, or an `ETIMEDOUT` error if the connection or the server stays silent. */
function answerTo(request: ClientRequest, body: string | undefined): Promise<HttpResponse> {
  let timer: NodeJS.Timeout | undefined;
  return new Promise<HttpResponse>((resolve, reject) => {
    const giveUp = (ms: number) => () => {
      reject(timedOut(ms));
      request.destroy();
    };
    timer = setTimeout(giveUp(CONNECT_TIMEOUT_MS), CONNECT_TIMEOUT_MS);
    request.on('socket', (socket) => {
      if (request.reusedSocket || request.protocol === 'http:') clearTimeout(timer);
      else socket.once('secureConnect', () => clearTimeout(timer));
    });
    request.setTimeout(ANSWER_TIMEOUT_MS, giveUp(ANSWER_TIMEOUT_MS));
    request.on('error', reject);
    request.on('response', (response) => readResponse(response).then(resolve, reject));
    // With a text as the body, Node would encode the headers as UTF-8 a second time.
    request.end(body && Buffer.from(body));
  }).finally(() => clearTimeout(timer));
}

async function proxyAgent(proxy: URL, { server, ca }: Endpoint, options: http.AgentOptions): Promise<http.Agent> {
  if (proxy.protocol === 'socks5h:') return new (await import('socks-proxy-agent')).SocksProxyAgent(proxy, options);
  const { HttpProxyAgent, HttpsProxyAgent } = await import('hpagent');
  const authorities = proxy.protocol === 'https:' ? [...systemAuthorities(), ...(ca ? [ca] : [])] : [];
  const proxyRequestOptions = { ca: authorities, allowPartialTrustChain: true };
  return new (server.protocol === 'http:' ? HttpProxyAgent : HttpsProxyAgent)({
    ...options,
    proxy,
    proxyRequestOptions,
  });
}

interface Pool {
  options: https.RequestOptions & { agent: http.Agent };
  http2?: Http2Connection;
}

/** Lasting connections to one server. It uses Node's own clients, since undici is slow to load. */
export class Transport {
  /** A connection is bound to its client certificate, so a new certificate needs new connections. */
  readonly #pools = new Map<string | undefined, Promise<Pool>>();

  /** HTTP/2 takes a third less CPU time for many requests. It is not tried through a proxy. */
  constructor(
    private readonly endpoint: Endpoint,
    private readonly triesHttp2 = true,
  ) {}

  async send(given: HttpRequest, client: ClientCertificate): Promise<HttpResponse> {
    const { method, path, headers, body, signal, ownConnection } = given;
    const { server } = this.endpoint;
    const { options, http2 } = await memo(this.#pools, client.cert, () => this.#openPool(client));
    const request = {
      path: server.pathname.replace(/\/$/, '') + path,
      method,
      headers: {
        ...headers,
        host: server.host,
        'accept-encoding': 'gzip',
        ...(body && { 'content-length': Buffer.byteLength(body) }),
      },
      signal,
    };
    const overHttp1 = () =>
      answerTo((server.protocol === 'http:' ? http : https).request({ ...options, ...request }), body);
    if (ownConnection) return overHttp1();
    return (await http2?.send({ ...request, body })) ?? overHttp1();
  }

  async close(): Promise<void> {
    for (const pool of await Promise.allSettled(this.#pools.values())) {
      if (pool.status === 'rejected') continue;
      pool.value.options.agent.destroy();
      pool.value.http2?.close();
    }
  }

  async #openPool(client: ClientCertificate): Promise<Pool> {
    const { server, proxy, tunnelPort, tlsServerName, insecure } = this.endpoint;
    const name = tlsServerName || hostOf(server);
    const connection = {
      host: tunnelPort ? '127.0.0.1' : hostOf(server),
      port: tunnelPort ?? portOf(server),
      secureContext: this.#secureContext(client),
      rejectUnauthorized: !insecure,
      servername: isIP(name) ? '' : name,
      // Through a tunnel, the certificate must still be that of the real server.
      checkServerIdentity: (_: string, certificate: PeerCertificate) => checkServerIdentity(name, certificate),
    };
    const isPlain = server.protocol === 'http:';
    const lasting = { keepAlive: true };
    const agent = proxy ? await proxyAgent(proxy, this.endpoint, lasting) : new (isPlain ? http : https).Agent(lasting);
    const options = { ...connection, agent };
    if (!this.triesHttp2 || proxy || isPlain) return { options };
    return { options, http2: new (await import('./http2.js')).Http2Connection(connection) };
  }

  #secureContext({ cert, key }: ClientCertificate) {
    try {
      const { ca, server, insecure } = this.endpoint;
      // As for kubectl and vault, a given authority replaces those of the system.
      return tlsContext(ca ? [ca] : insecure || server.protocol === 'http:' ? [] : systemAuthorities(), { cert, key });
    } catch (error) {
      throw new NylError(
        `the client certificate or key for ${this.endpoint.server.host} cannot be used: ${(error as Error).message}`,
        {
          hint: 'both must be PEM, and belong together',
        },
      );
    }
  }
}

/** One request to `endpoint.server`, query included, on a connection of its own. */
export function sendOnce(
  endpoint: Endpoint,
  request: Omit<HttpRequest, 'path'>,
  client: ClientCertificate = {},
): Promise<HttpResponse> {
  const { origin, pathname, search } = endpoint.server;
  const transport = new Transport({ ...endpoint, server: new URL(origin) }, false);
  return transport.send({ ...request, path: pathname + search }, client).finally(() => transport.close());
}
