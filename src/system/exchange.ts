// What one request and its answer are, in both versions of HTTP.
import type { IncomingHttpHeaders, OutgoingHttpHeaders } from 'node:http';
import { gunzipSync } from 'node:zlib';

export const CONNECT_TIMEOUT_MS = 15_000;
// The API server gives up on a request after 60 s, and then says why.
export const ANSWER_TIMEOUT_MS = 70_000;

export interface HttpRequest {
  method: string;
  path: string;
  headers: OutgoingHttpHeaders;
  body?: string;
  signal?: AbortSignal;
  /** Takes an HTTP/1 connection, where it cannot get stuck behind the bodies of other requests. */
  ownConnection?: boolean;
}

export interface HttpResponse {
  status: number;
  headers: IncomingHttpHeaders;
  warnings: string[];
  text: string;
}

export const timedOut = (ms: number) => Object.assign(new Error(`no answer in ${ms / 1000} s`), { code: 'ETIMEDOUT' });

/** `rawHeaders` has names and values in turn. Only it keeps several warnings apart. */
export function toResponse(
  status: number,
  headers: IncomingHttpHeaders,
  rawHeaders: readonly string[],
  chunks: readonly Buffer[],
): HttpResponse {
  const bytes = Buffer.concat(chunks);
  const isWarning = (_: string, at: number) => at % 2 === 1 && rawHeaders[at - 1]?.toLowerCase() === 'warning';
  return {
    status,
    headers,
    warnings: headers.warning ? rawHeaders.filter(isWarning) : [],
    text: (headers['content-encoding'] === 'gzip' ? gunzipSync(bytes) : bytes).toString(),
  };
}
