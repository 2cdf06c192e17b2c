import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import { basename, join } from 'node:path';
import { create } from 'tar';
import { stringify } from 'yaml';
import { writeTree } from './files.js';
import { makeCertificate } from './registry.js';

/** The files of a chart that prints one ConfigMap, `<release>-<chart>`, holding its version and `Values.text`. */
export const chartFiles = (name, version = '1.0.0', { text = 'default', dependencies = undefined } = {}) => ({
  'Chart.yaml': stringify({ apiVersion: 'v2', name, version, dependencies }),
  'values.yaml': stringify({ text }),
  'templates/config.yaml': `apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-{{ .Chart.Name }}
data:
  version: {{ .Chart.Version | quote }}
  text: {{ .Values.text | quote }}
`,
});

/** `files` with their paths moved below `folder`. */
export const under = (folder, files) =>
  Object.fromEntries(Object.entries(files).map(([path, content]) => [`${folder}/${path}`, content]));

/** Writes a chart archive and returns its path. */
export function packChart(name, version = '1.0.0', { files = {}, ...options } = {}) {
  const all = under(name, { ...chartFiles(name, version, options), ...files });
  const dir = writeTree(all);
  const file = join(dir, `${name}-${version}.tgz`);
  create({ file, cwd: dir, gzip: true, sync: true, portable: true, noMtime: true }, Object.keys(all));
  return file;
}

export const basicAuth = ({ username, password }) => `Basic ${btoa(`${username}:${password}`)}`;

/** An HTTP server on loopback that logs `{path, authorization}` of each request in `requests`. */
export async function startServer(handle, { tls = false } = {}) {
  const certificate = tls ? makeCertificate() : undefined;
  const requests = [];
  const server = (tls ? createTlsServer : createServer)({ ...certificate }, (request, response) => {
    requests.push({ path: request.url, authorization: request.headers.authorization });
    handle(request, response);
  });
  await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
  return {
    url: `${tls ? 'https' : 'http'}://127.0.0.1:${server.address().port}`,
    caFile: certificate?.caFile,
    requests,
    server,
    stop: () => new Promise((resolve) => server.close(resolve).closeAllConnections()),
  };
}

/** A Helm repository. Set `intercept(request, response)` and return true from it to answer a request yourself. */
export async function startHelmRepository({ tls = false, login = undefined } = {}) {
  const entries = {};
  const archives = new Map();
  const server = await startServer(
    (request, response) => {
      if (repository.intercept?.(request, response)) return;
      if (login && request.headers.authorization !== basicAuth(login)) return response.writeHead(401).end();
      const name = decodeURIComponent(basename(request.url.split('?')[0]));
      const body = name === 'index.yaml' ? stringify({ apiVersion: 'v1', entries }) : archives.get(name);
      response.writeHead(body ? 200 : 404).end(body);
    },
    { tls },
  );
  const repository = {
    ...server,
    archives,
    intercept: undefined,
    /** Adds a version, or replaces it. `entry` overrides fields of its index entry. Returns its SHA-256. */
    publish(name, version = '1.0.0', { archive = undefined, entry = {}, ...options } = {}) {
      const bytes = readFileSync(archive ?? packChart(name, version, options));
      const digest = createHash('sha256').update(bytes).digest('hex');
      archives.set(`${name}-${version}.tgz`, bytes);
      entries[name] = [
        ...(entries[name] ?? []).filter((other) => other.version !== version),
        { apiVersion: 'v2', name, version, digest, urls: [`${name}-${version}.tgz`], ...entry },
      ];
      return digest;
    },
  };
  return repository;
}
