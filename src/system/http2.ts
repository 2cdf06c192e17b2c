import { once } from 'node:events';
import { validateHeaderValue } from 'node:http';
import { type ClientHttp2Session, type ClientHttp2Stream, connect, type IncomingHttpHeaders } from 'node:http2';
import { setImmediate } from 'node:timers/promises';
import { type ConnectionOptions, connect as connectTls, type TLSSocket } from 'node:tls';
import { unlessAborted } from '../model/abort.js';
import {
  ANSWER_TIMEOUT_MS,
  CONNECT_TIMEOUT_MS,
  type HttpRequest,
  type HttpResponse,
  timedOut,
  toResponse,
} from './exchange.js';

// With the default of 64 kB, a large list would need a round trip for every 64 kB.
const WINDOW_BYTES = 2 ** 28;
// Node resets streams once the bodies that wait to be sent pass its default of 10 MB.
const MAX_WAITING_MEGABYTES = 1024;
// Node's default of 64 kB is too little for some tokens. The API server takes 1 MB, and says so itself.
const MAX_HEADER_BYTES = 2 ** 24;

interface Link {
  session: ClientHttp2Session;
  socket: TLSSocket;
}

let comingTurn: Promise<void> | undefined;

/** The next turn of the event loop. The answers that arrive together share one, which is quicker. */
function nextTurn(): Promise<void> {
  comingTurn ??= setImmediate().then(() => {
    comingTurn = undefined;
  });
  return comingTurn;
}

const cutOff = (message: string) => Object.assign(new Error(message), { code: 'ECONNRESET' });

/** A stream that HTTP/2 itself ended gets the code of a cut connection, since the same retries apply. */
function asSocketError(error: NodeJS.ErrnoException): Error {
  if (!error.code?.startsWith('ERR_HTTP2_')) return error;
  return error.cause instanceof Error ? error.cause : cutOff(error.message);
}

function answerOn(stream: ClientHttp2Stream, session: ClientHttp2Session): Promise<Parameters<typeof toResponse>> {
  const chunks: Buffer[] = [];
  return new Promise((resolve, reject) => {
    const onClose = () => reject(cutOff('the answer was cut off'));
    stream.on('error', reject).on('close', onClose);
    stream.on('data', (chunk: Buffer) => chunks.push(chunk));
    stream.on('response', (headers: IncomingHttpHeaders, _, rawHeaders: string[] = []) =>
      stream.on('end', () => {
        // Node also ends a stream that was cut short.
        if (stream.rstCode || session.destroyed) return;
        stream.off('close', onClose);
        resolve([Number(headers[':status']), headers, rawHeaders, chunks]);
      }),
    );
    // A live server answers before this, so the connection is dead for the other requests too.
    stream.setTimeout(ANSWER_TIMEOUT_MS, () => session.destroy(timedOut(ANSWER_TIMEOUT_MS)));
  });
}

async function exchange({ session, socket }: Link, request: HttpRequest): Promise<HttpResponse> {
  const { method, path, body, signal } = request;
  const { host, ...headers } = request.headers;
  // Node checks this only for HTTP/1. The server would reset the stream, which looks like a passing fault.
  for (const [name, value] of Object.entries(headers)) validateHeaderValue(name, value as string);
  const stream = session.request(
    { ':method': method, ':path': path, ':authority': host, ...headers },
    { endStream: body === undefined, signal },
  );
  const answer = answerOn(stream, session);
  if (body !== undefined) stream.end(body);
  try {
    // Without the pause, the caller would go on in the middle of Node's reading of the connection.
    // If it then aborted a request or closed the connection, Node would use freed memory and crash.
    return toResponse(...(await answer.finally(nextTurn)));
  } catch (error) {
    // Node still sends what it has queued for an aborted stream. On a slow link, the write would happen much later.
    if (signal?.aborted && body && !stream.writableFinished) socket.destroy(cutOff('the connection was closed'));
    throw error;
  }
}

/** One HTTP/2 connection for all requests to a server. It is made anew once it has ended. */
export class Http2Connection {
  /** Gives undefined if the server speaks only HTTP/1. */
  #link: Promise<Link | undefined> | undefined;
  #isConnecting = false;
  readonly #sockets = new Set<TLSSocket>();
  #isClosed = false;

  constructor(private readonly options: ConnectionOptions) {}

  /** Undefined, with nothing sent, if the server speaks only HTTP/1. */
  async send(request: HttpRequest): Promise<HttpResponse | undefined> {
    try {
      const opening = this.#link ?? this.#reconnect();
      const link = await (this.#isConnecting ? unlessAborted(request, opening) : opening);
      if (!link?.socket.destroyed) return link && (await exchange(link, request));
      // The session has not yet heard that its socket is gone.
      this.#forget(opening);
      return await this.send(request);
    } catch (error) {
      throw asSocketError(error as Error);
    }
  }

  close(): void {
    this.#isClosed = true;
    for (const socket of this.#sockets) socket.destroy(cutOff('the connection was closed'));
  }

  #forget(opening: Promise<Link | undefined>): void {
    if (this.#link === opening) this.#link = undefined;
  }

  #reconnect(): Promise<Link | undefined> {
    if (this.#isClosed) throw cutOff('the connection was closed');
    const opening = this.#open();
    const forget = () => this.#forget(opening);
    // After a GOAWAY the requests under way go on. They also get any error of the session.
    opening.then((link) => link?.session.on('goaway', forget).on('error', forget).on('close', forget), forget);
    this.#link = opening;
    return opening;
  }

  async #open(): Promise<Link | undefined> {
    const socket = connectTls({ ...this.options, ALPNProtocols: ['h2', 'http/1.1'] }).setKeepAlive(true, 1000);
    this.#sockets.add(socket.on('close', () => this.#sockets.delete(socket)));
    const timer = setTimeout(() => socket.destroy(timedOut(CONNECT_TIMEOUT_MS)), CONNECT_TIMEOUT_MS);
    this.#isConnecting = true;
    await once(socket, 'secureConnect').finally(() => {
      clearTimeout(timer);
      this.#isConnecting = false;
    });
    if (socket.alpnProtocol !== 'h2') return void socket.destroy();
    // The address is not used: the socket is open, and each request names its host.
    const session = connect('https://unused.invalid', {
      createConnection: () => socket,
      maxSessionMemory: MAX_WAITING_MEGABYTES,
      maxSendHeaderBlockLength: MAX_HEADER_BYTES,
      settings: { enablePush: false, initialWindowSize: WINDOW_BYTES },
    });
    session.setLocalWindowSize(WINDOW_BYTES);
    return { session, socket };
  }
}
