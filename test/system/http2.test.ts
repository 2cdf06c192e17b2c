import { once } from 'node:events';
import { constants, createSecureServer } from 'node:http2';
import { connect, createServer } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { gzipSync } from 'node:zlib';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Transport } from '../../src/system/transport.js';
import { makeCertificate } from '../support/registry.js';

const { cert, key } = makeCertificate();

/** `handle` gets the stream, the headers and the body of each request. */
async function serve(handle, settings = {}) {
  const server = createSecureServer({ cert, key, settings, maxSessionMemory: 1000 });
  const sockets = [];
  server.on('connection', (socket) => sockets.push(socket));
  server.on('stream', async (stream, headers) => {
    stream.on('error', () => {});
    const body = await buffer(stream.iterator({ destroyOnReturn: false })).catch(() => {});
    setImmediate(() => stream.destroyed || handle(stream, headers, body));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const address = new URL(`https://127.0.0.1:${server.address().port}/prefix/`);
  const transport = new Transport({ server: address, ca: cert.toString(), insecure: false });
  onTestFinished(async () => {
    await transport.close();
    server.close();
  });
  const send = (path, rest = {}) => transport.send({ method: 'GET', path, headers: {}, ...rest }, {});
  return { send, sockets, transport, address };
}

function answer(stream, body, headers = {}) {
  stream.respond({ ':status': 200, ...headers });
  stream.end(body);
}

test('a request keeps its host, path and repeated headers, and an answer its warnings', async () => {
  const warning = ['299 - "a, b"', '299 - "c"'];
  const { send, address } = await serve((stream, headers, body) =>
    answer(stream, gzipSync(JSON.stringify([headers, `${body}`])), { warning, 'content-encoding': 'gzip' }),
  );
  const { text, warnings } = await send('/a?b=c', { method: 'PUT', body: 'é', headers: { group: ['x', 'y'] } });
  const sent = { ':authority': address.host, ':path': '/prefix/a?b=c', ':method': 'PUT', group: 'x, y' };
  expect(JSON.parse(text)).toEqual([expect.objectContaining(sent), 'é']);
  expect(warnings).toEqual(warning);
});

test('many large bodies share one connection, however few streams the server allows', async () => {
  const { send, sockets } = await serve((stream, _, body) => answer(stream, body), { maxConcurrentStreams: 3 });
  await send('/');
  const bodies = Array.from({ length: 16 }, (_, index) => `${index % 10}`.repeat(2 ** 20));
  const answers = await Promise.all(bodies.map((body) => send('/', { method: 'POST', body })));
  expect(answers.every(({ text }, index) => text === bodies[index])).toBe(true);
  expect(sockets).toHaveLength(1);
});

test.for(['reset', 'cancel', 'refuse', 'hang up', 'fail'])(
  'an answer that is cut off (%s) is an error that may be retried, never a part',
  async (how) => {
    const { send, sockets } = await serve((stream, headers) => {
      if (headers[':path'].endsWith('whole')) return answer(stream, 'whole');
      if (how === 'refuse') return stream.close(constants.NGHTTP2_REFUSED_STREAM);
      stream.respond({ ':status': 200 }, { waitForTrailers: true });
      stream.write('a part');
      setTimeout(() => {
        if (how === 'reset') stream.destroy(new Error('reset'));
        if (how === 'cancel') stream.close(constants.NGHTTP2_CANCEL);
        if (how === 'hang up') sockets[0].destroy();
        if (how === 'fail') stream.session.destroy(new Error('fail'));
      }, 20);
    });
    await expect(send('/part')).rejects.toMatchObject({ code: 'ECONNRESET' });
    expect((await send('/whole')).text).toBe('whole');
  },
);

test('after a GOAWAY, the request under way is answered and the next one connects anew', async () => {
  const { send, sockets } = await serve((stream) => {
    stream.session.goaway();
    setTimeout(() => answer(stream, 'late'), 20);
  });
  for (const _ of [1, 2]) expect((await send('/')).text).toBe('late');
  expect(sockets).toHaveLength(2);
});

test('an abort ends one request, and closing ends all', async () => {
  const arrived = new EventTarget();
  const { send, transport, sockets } = await serve(() => arrived.dispatchEvent(new Event('request')));
  const controller = new AbortController();
  const [aborted, open] = [controller.signal, undefined].map((signal) => send('/', { signal }).catch((error) => error));
  await once(arrived, 'request');
  controller.abort();
  expect((await aborted).name).toBe('AbortError');
  await transport.close();
  expect((await open).code).toBe('ECONNRESET');
  await expect(send('/')).rejects.toThrow('closed');
  expect(sockets).toHaveLength(1);
});

/** A TCP server on loopback, and a transport that leads to it. */
async function throughRelay(onConnection) {
  const relay = createServer((socket) => onConnection(socket.on('error', () => {})));
  await once(relay.listen(0, '127.0.0.1'), 'listening');
  const server = new URL(`https://127.0.0.1:${relay.address().port}`);
  const transport = new Transport({ server, ca: cert.toString(), insecure: false });
  onTestFinished(() => transport.close().then(() => void relay.close()));
  return (rest) => transport.send({ method: 'POST', path: '/', headers: {}, ...rest }, {});
}

test('an abort does not wait for a server that is silent', async () => {
  const controller = new AbortController();
  const send = await throughRelay(() => controller.abort(new Error('interrupted')));
  await expect(send({ signal: controller.signal })).rejects.toThrow('interrupted');
});

test('an aborted body that a slow link has not taken yet is never sent', async () => {
  const settings = { initialWindowSize: 2 ** 27 };
  const { address } = await serve((stream) => {
    stream.session.setLocalWindowSize(2 ** 27);
    answer(stream, '');
  }, settings);
  const links = [];
  const send = await throughRelay((socket) => {
    const upstream = connect(address.port, '127.0.0.1').on('error', () => {});
    links.push([socket, upstream]);
    socket.pipe(upstream).pipe(socket);
  });
  await send({ body: 'first' });
  const [[socket, upstream]] = links;
  socket.unpipe(upstream);
  await expect(send({ body: 'x'.repeat(2 ** 26), signal: AbortSignal.timeout(300) })).rejects.toThrow('aborted');
  let passed = 0;
  socket.on('data', (chunk) => {
    passed += chunk.length;
  });
  socket.pipe(upstream);
  await send({ body: 'last' });
  expect(links).toHaveLength(2);
  await vi.waitFor(() => expect(socket.readableEnded || socket.destroyed).toBe(true), 5000);
  expect(passed).toBeLessThan(2 ** 26);
});

test('a caller may abort and close the moment that an answer arrives', async () => {
  for (let round = 0; round < 40; round++) {
    const { send, transport } = await serve((stream) => answer(stream, 'x'.repeat(round * 100)));
    const controller = new AbortController();
    const requests = Array.from({ length: 6 }, () => send('/', { signal: controller.signal }));
    expect((await Promise.any(requests)).text).toHaveLength(round * 100);
    if (round % 2 === 0) controller.abort();
    await transport.close();
    await Promise.allSettled(requests);
  }
});
