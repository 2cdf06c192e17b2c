import { once } from 'node:events';
import { createSecureServer } from 'node:http2';
import https from 'node:https';
import { buffer } from 'node:stream/consumers';
import { setImmediate, setTimeout as sleep } from 'node:timers/promises';

/**
 * A loopback proxy in front of the test cluster, reached through `kubeconfig` (or `env`). A client that sends a token
 * is that token's user; any other is the administrator. Like the API server it speaks HTTP/2, unless `http2` is false.
 *
 * `requests` logs `{method, path, query, headers, body, httpVersion, status}`; `writes()` gives those that change something.
 * `delayMs` delays every request. `intercept`, which may be async, sees each request first and may return:
 * - `{status, body, headers}` to answer in the server's place;
 * - `'drop'` to cut the request off, or `'drop-answer'` to cut it after the server has acted.
 */
export async function startApiProxy(cluster, { http2 = true } = {}) {
  const [ca, cert, key] = ['ca.crt', 'admin.crt', 'admin.key'].map(cluster.file);
  const asAdmin = new https.Agent({ ca, cert, key, keepAlive: true });
  const asCaller = new https.Agent({ ca, keepAlive: true });

  async function handle(request, response) {
    const { method, httpVersionMajor: httpVersion } = request;
    const headers = Object.fromEntries(Object.entries(request.headers).filter(([name]) => !name.startsWith(':')));
    const url = new URL(request.url, cluster.server);
    const body = await buffer(request);
    // Node may crash if a stream is cut off while it still reads the connection.
    await setImmediate();
    const query = Object.fromEntries(url.searchParams);
    const entry = { method, path: url.pathname, query, headers, body: body.toString(), httpVersion, status: 0 };
    proxy.requests.push(entry);
    if (proxy.delayMs) await sleep(proxy.delayMs);
    const fault = await proxy.intercept?.(entry);
    if (fault === 'drop') return request.socket.destroy();
    if (fault?.status) {
      entry.status = fault.status;
      response.writeHead(fault.status, { 'content-type': 'application/json', ...fault.headers });
      return response.end(typeof fault.body === 'object' ? JSON.stringify(fault.body) : fault.body);
    }
    const agent = headers.authorization ? asCaller : asAdmin;
    const [answer] = await once(https.request(url, { method, headers, agent }).end(body), 'response');
    const content = await buffer(answer);
    entry.status = answer.statusCode;
    if (fault === 'drop-answer') return request.socket.destroy();
    const { connection, 'transfer-encoding': _, ...passed } = answer.headersDistinct;
    response.writeHead(answer.statusCode, passed).end(content);
  }

  const server = (http2 ? createSecureServer : https.createServer)({
    allowHTTP1: true,
    cert: cluster.file('server.crt'),
    key: cluster.file('server.key'),
  });
  // An idle connection stays, so that `connections` does not depend on how busy the machine is.
  server.keepAliveTimeout = 0;
  server.on('request', (request, response) => handle(request, response).catch(() => response.destroy()));
  const sockets = new Set();
  server.on('connection', (socket) => {
    proxy.connections++;
    sockets.add(socket.on('close', () => sockets.delete(socket)));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const address = `https://127.0.0.1:${server.address().port}`;
  const kubeconfig = cluster.writeKubeconfig({ cluster: { server: address } });
  const proxy = {
    server: address,
    kubeconfig,
    env: { KUBECONFIG: kubeconfig },
    requests: [],
    connections: 0,
    delayMs: 0,
    intercept: undefined,
    writes: () => proxy.requests.filter(({ method, query }) => method !== 'GET' && !query.dryRun),
    /** Forgets the log, the delay and the faults. */
    reset: () => Object.assign(proxy, { requests: [], connections: 0, delayMs: 0, intercept: undefined }),
    stop() {
      server.close();
      for (const each of [...sockets, asAdmin, asCaller]) each.destroy();
    },
  };
  return proxy;
}
