import { readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { connect } from 'node:net';
import { pipeline } from 'node:stream';
import { gzipSync } from 'node:zlib';
import { afterEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { longestPrefix } from '../../src/sources/access.js';
import { Pins } from '../../src/sources/pins.js';
import { basicAuth, packChart, startHelmRepository, startServer } from '../support/charts.js';
import { readTree, writeTree } from '../support/files.js';
import { LOGIN, makeCertificate } from '../support/registry.js';
import { during, helmRenders, newRun, nowhere, refusal } from './support.js';

afterEach(() => vi.unstubAllEnvs());

async function repositoryWith(versions, options = {}) {
  const repository = await during(startHelmRepository(options));
  for (const version of versions) repository.publish('demo', version);
  return repository;
}

const demo = (repository, version, options = {}) =>
  newRun(options).chart({ repository: repository.url, chart: 'demo', version }, nowhere);
const paths = ({ requests }) => requests.splice(0).map(({ path }) => path);
const credentials = async () => LOGIN;

describe('versions and the cache', () => {
  test('an exact version is fetched once, and a range is resolved on each run', async () => {
    const repository = await repositoryWith(['1.0.0', '1.1.0', '2.0.0-rc.1']);
    const cacheDir = writeTree();
    const run = newRun({ cacheDir });
    const ask = (version) => run.chart({ repository: `${repository.url}/`, chart: 'demo', version }, nowhere);
    const charts = await Promise.all(['1.0.0', '^1', undefined, '1.1.0'].map(ask));
    expect(charts.map(({ version }) => version)).toEqual(['1.0.0', '1.1.0', '1.1.0', '1.1.0']);
    expect(paths(repository).sort()).toEqual(['/demo-1.0.0.tgz', '/demo-1.1.0.tgz', '/index.yaml']);

    await demo(repository, '1.0.0', { cacheDir });
    expect(paths(repository)).toEqual([]);
    await demo(repository, '^1', { cacheDir });
    expect(paths(repository)).toEqual(['/index.yaml']);
    repository.publish('demo', '1.2.0');
    expect((await demo(repository, '^1', { cacheDir, offline: true })).version).toBe('1.1.0');
    expect((await demo(repository, '^1', { cacheDir })).version).toBe('1.2.0');
    expect(await refusal(demo(repository, '3.0.0', { cacheDir, offline: true }))).toMatch(/not in the cache/);
  });

  test('two repositories each give their own chart of the same name and version', async () => {
    const cacheDir = writeTree();
    for (const text of ['first', 'second']) {
      const repository = await repositoryWith([]);
      repository.publish('demo', '1.0.0', { text });
      expect(helmRenders(await demo(repository, '1.0.0', { cacheDir }))['r-demo'].text).toBe(text);
    }
  });

  test.each([true, false])('a pin fixes the version and the digest (index has digests: %s)', async (listed) => {
    const repository = await repositoryWith([]);
    const entry = listed ? {} : { digest: undefined };
    const sha256 = repository.publish('demo', '1.0.0', { entry });
    repository.publish('demo', '1.1.0');
    const pin = { repository: repository.url, chart: 'demo', wanted: '^1', version: '1.0.0', sha256 };
    const pins = new Pins({ charts: [pin], git: [] }, 'refuse');
    expect((await demo(repository, '^1', { pins })).version).toBe('1.0.0');
    expect(await refusal(demo(repository, '^2', { pins }))).toMatch(/not in nyl-lock.yaml\nhint: run `nyl lock`/);
    repository.publish('demo', '1.0.0', { entry, text: 'changed' });
    expect(await refusal(demo(repository, '^1', { pins }))).toMatch(/digest .* differs.*nyl lock --update/s);
  });

  test('a damaged cache is fetched again', async () => {
    const repository = await repositoryWith(['1.0.0']);
    const cacheDir = writeTree();
    const { path } = await demo(repository, '1.0.0', { cacheDir });
    const bytes = readFileSync(path);
    for (const files of [[path], Object.keys(readTree(cacheDir)).map((file) => `${cacheDir}/${file}`)]) {
      for (const file of files) writeFileSync(file, 'x');
      expect(readFileSync((await demo(repository, '1.0.0', { cacheDir })).path)).toEqual(bytes);
    }
  });

  test('relative URLs resolve below the repository, and keep its query', async () => {
    const repository = await repositoryWith([]);
    repository.publish('demo', '1.0.0+a', { entry: { urls: ['../files/demo-1.0.0+a.tgz?stale'] } });
    await demo({ url: `${repository.url}/a/b?sig=1` }, '1.0.0');
    expect(paths(repository)).toEqual(['/a/b/index.yaml?sig=1', '/a/files/demo-1.0.0+a.tgz?sig=1']);
  });
});

describe('faults', () => {
  test('names the nearest chart and the newest versions', async () => {
    const repository = await repositoryWith(['1.0.0', '1.1.0']);
    const misspelt = newRun().chart({ repository: repository.url, chart: 'dmeo' }, nowhere);
    expect(await refusal(misspelt)).toMatch(/no chart "dmeo".*\nhint: did you mean "demo"/);
    expect(await refusal(demo(repository, '2.0.0'))).toMatch(/newest versions are 1.1.0, 1.0.0/);
  });

  test('retries a 503 and a download that is cut short, but not a 404', async () => {
    const repository = await repositoryWith(['1.0.0']);
    const faults = {
      '/index.yaml': (response) => response.writeHead(503).end(),
      '/demo-1.0.0.tgz': (response) =>
        response.writeHead(200, { 'content-length': 999 }).write('x', () => response.destroy()),
    };
    repository.intercept = ({ url }, response) => {
      faults[url]?.(response);
      return url in faults && delete faults[url];
    };
    expect((await demo(repository, '1.0.0')).name).toBe('demo');
    expect(paths(repository)).toHaveLength(4);
    repository.archives.clear();
    expect(await refusal(demo(repository, '1.0.0'))).toMatch(/HTTP 404/);
    expect(paths(repository)).toHaveLength(2);
  });

  test('stops a download that is too large, and does not try it again', async () => {
    const repository = await repositoryWith(['1.0.0']);
    repository.archives.set('demo-1.0.0.tgz', Buffer.alloc(101 * 2 ** 20));
    expect(await refusal(demo(repository, '1.0.0'))).toMatch(/larger than 100 MiB/);
    expect(paths(repository)).toHaveLength(2);
  });

  test.each([
    ['other bytes than the index lists', () => readFileSync(packChart('other')), {}, /not the one that its repository/],
    ['a web page', () => Buffer.from('<html>'), { digest: undefined }, /not a chart archive/],
    ['a compression bomb', () => gzipSync(Buffer.alloc(101 * 2 ** 20), { level: 1 }), { digest: undefined }, /100 MiB/],
  ])('refuses %s, and caches nothing', async (_, content, entry, message) => {
    const repository = await repositoryWith([]);
    repository.publish('demo', '1.0.0', { entry });
    repository.archives.set('demo-1.0.0.tgz', content());
    const cacheDir = writeTree();
    expect(await refusal(demo(repository, '1.0.0', { cacheDir }))).toMatch(message);
    expect(readTree(cacheDir)).toEqual({});
  });
});

describe('credentials and trust', () => {
  test('the longest prefix wins, on a path boundary', () => {
    const entries = ['https://host', 'https://host/team/', 'oci://host/team'].map((url) => ({ url }));
    const match = (url) => longestPrefix(entries, url)?.url;
    expect(match('https://HOST:443/team')).toBe('https://host/team/');
    expect(match('https://host/team-b')).toBe('https://host');
    expect(['https://host.example', 'https://host:8443', 'http://host'].map(match)).toEqual(Array(3).fill(undefined));
  });

  test('come from `repositories`, and are not asked for once the cache is warm', async () => {
    const repository = await repositoryWith(['1.0.0'], { tls: true, login: LOGIN });
    const { url, caFile } = repository;
    expect(await refusal(demo(repository, '1.0.0'))).toMatch(/not trusted.*caFile/s);
    const unverified = { repositories: [{ url, insecureSkipVerify: true }] };
    expect(await refusal(demo(repository, '1.0.0', unverified))).toMatch(/HTTP 401/);
    const cacheDir = writeTree();
    await demo(repository, '1.0.0', { cacheDir, repositories: [{ url, caFile, credentials }] });
    const unused = vi.fn();
    await demo(repository, '1.0.0', { cacheDir, repositories: [{ url, credentials: unused }] });
    expect(unused).not.toHaveBeenCalled();
  });

  test('come from `helm repo add`', async () => {
    const repository = await repositoryWith(['1.0.0'], { tls: true, login: LOGIN });
    const repositories = [{ name: 'mine', url: repository.url, caFile: repository.caFile, ...LOGIN }];
    vi.stubEnv('HELM_CONFIG_HOME', writeTree({ 'repositories.yaml': JSON.stringify({ repositories }) }));
    expect((await demo(repository, '1.0.0')).name).toBe('demo');
  });

  const addToHelm = (entry) =>
    vi.stubEnv('HELM_CONFIG_HOME', writeTree({ 'repositories.yaml': JSON.stringify({ repositories: [entry] }) }));

  test('include the client certificate of `helm repo add`', async () => {
    const [own, client] = [makeCertificate(), makeCertificate()];
    const [serve] = (await repositoryWith(['1.0.0'])).server.listeners('request');
    const server = createServer({ ...own, ca: client.cert, requestCert: true }, serve);
    await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
    onTestFinished(() => server.close().closeAllConnections());
    const entry = { url: `https://127.0.0.1:${server.address().port}`, caFile: own.caFile };
    addToHelm(entry);
    expect(await refusal(demo(entry, '1.0.0'))).toMatch(/wants a client certificate.*--cert-file/s);
    addToHelm({ ...entry, certFile: client.caFile, keyFile: client.keyFile });
    expect((await demo(entry, '1.0.0')).name).toBe('demo');
  });

  test('follow an index entry with `pass_credentials_all`, but no redirect and no step down from TLS', async () => {
    const storage = await repositoryWith(['1.0.0']);
    const mirror = await during(
      startServer(({ url }, response) => response.writeHead(302, { location: storage.url + url }).end()),
    );
    for (const tls of [false, true]) {
      const repository = await repositoryWith([], { login: LOGIN, tls });
      repository.publish('demo', '1.0.0', { entry: { urls: [`${mirror.url}/demo-1.0.0.tgz`] } });
      addToHelm({ url: repository.url, caFile: repository.caFile, ...LOGIN, pass_credentials_all: true });
      await demo(repository, '1.0.0');
    }
    const sent = ({ requests }) => requests.map(({ authorization }) => authorization);
    expect(sent(mirror)).toEqual([basicAuth(LOGIN), undefined]);
    expect(sent(storage)).toEqual([undefined, undefined]);
  });

  test('in a URL reach neither the pins, the cache nor a message', async () => {
    const repository = await repositoryWith(['1.0.0'], { login: { username: 'me', password: 'hunter2' } });
    const url = `${repository.url.replace('//', '//me:hunter2@')}?sig=hunter2`;
    const [pins, cacheDir, log] = [new Pins(), writeTree(), []];
    await demo({ url }, '1.0.0', { pins, cacheDir, reporter: { debug: (line) => log.push(line) } });
    const message = await refusal(demo({ url }, '2.0.0'));
    expect(JSON.stringify([pins.used, readTree(cacheDir), log, message])).not.toContain('hunter2');
  });

  test('do not follow an index entry or a redirect to another host', async () => {
    const repository = await repositoryWith([], { login: LOGIN });
    const mirror = await repositoryWith(['1.0.0', '2.0.0']);
    repository.publish('demo', '1.0.0', { entry: { urls: [`${mirror.url}/demo-1.0.0.tgz`] } });
    repository.publish('demo', '2.0.0');
    repository.intercept = ({ url }, response) =>
      url.endsWith('.tgz') && response.writeHead(302, { location: mirror.url + url }).end();
    for (const version of ['1.0.0', '2.0.0']) {
      await demo(repository, version, { repositories: [{ url: repository.url, credentials }] });
    }
    expect(mirror.requests.map(({ authorization }) => authorization)).toEqual([undefined, undefined]);
    expect(repository.requests.at(-1)).toEqual({ path: '/demo-2.0.0.tgz', authorization: basicAuth(LOGIN) });
  });

  test('HTTPS goes through a tunnel of the proxy, which sees no credentials', async () => {
    const repository = await repositoryWith(['1.0.0'], { tls: true, login: LOGIN });
    const proxy = await during(startServer(() => {}));
    const tunnels = new Set();
    proxy.server.on('connect', ({ url, headers }, socket) => {
      tunnels.add(`${url} ${headers.authorization}`);
      socket.write('HTTP/1.1 200 OK\r\n\r\n');
      pipeline(socket, connect(Number(new URL(repository.url).port), '127.0.0.1'), socket, () => {});
    });
    vi.stubEnv('HTTPS_PROXY', proxy.url);
    const url = 'https://charts.invalid';
    await demo({ url }, '1.0.0', { repositories: [{ url, credentials, insecureSkipVerify: true }] });
    expect([...tunnels]).toEqual(['charts.invalid:443 undefined']);
    await repository.stop();
  });

  test('a proxy from the environment is used, except for this machine', async () => {
    const repository = await repositoryWith(['1.0.0']);
    const proxy = await during(
      startServer(({ url, socket }) => {
        const upstream = connect(Number(new URL(repository.url).port), '127.0.0.1');
        upstream.write(`GET ${new URL(url).pathname} HTTP/1.0\r\n\r\n`);
        upstream.pipe(socket);
      }),
    );
    vi.stubEnv('HTTP_PROXY', proxy.url);
    await demo(repository, '1.0.0');
    await demo({ url: 'http://charts.invalid' }, '1.0.0');
    expect(paths(proxy)).toEqual(['http://charts.invalid/index.yaml', 'http://charts.invalid/demo-1.0.0.tgz']);
  });
});
