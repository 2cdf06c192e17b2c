import { once } from 'node:events';
import { chmodSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { connect as connectSocket, createServer as createTcpServer } from 'node:net';
import { dirname, join } from 'node:path';
import { pipeline } from 'node:stream';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { acquireLease } from '../../src/kube/lease.js';
import { createSession } from '../../src/system/session.js';
import { eventually, useCluster } from '../support/cluster.js';
import { writeTree } from '../support/files.js';
import { open } from './support.js';

const kube = useCluster();

const openWith = (parts, session?) => open({ kubeconfig: kube.writeKubeconfig(parts) }, { session });

async function whoAmI(cluster) {
  const path = '/apis/authentication.k8s.io/v1/selfsubjectreviews';
  return (await cluster.client.request({ action: 'ask', method: 'POST', path, body: {} })).status.userInfo;
}

async function listening(server) {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  return `127.0.0.1:${server.address().port}`;
}

/** Joins a client of a test's proxy to the test cluster. */
function relay(socket) {
  pipeline(socket, connectSocket(Number(new URL(kube.server).port), '127.0.0.1'), socket, () => {});
}

describe('the right cluster', () => {
  test('cluster.id is checked, and an account that may not check it is refused', async () => {
    const id = await kube.id();
    await open(kube, { id });
    await expect(open(kube, { id: 'another' })).rejects.toThrow(`is the wrong cluster: its id is ${id}`);
    await expect(open(await kube.account('own'), { id })).rejects.toThrow('cannot check spec.cluster.id');
  });

  test('its certificate is verified', async () => {
    await openWith({ cluster: { 'tls-server-name': 'kubernetes' } });
    await expect(openWith({ cluster: { 'tls-server-name': 'other' } })).rejects.toThrow('does not match');
    await openWith({ cluster: { 'certificate-authority-data': btoa(kube.file('server.crt')) } });
    const untrusted = { 'certificate-authority-data': undefined };
    await expect(openWith({ cluster: untrusted })).rejects.toMatchObject({
      hint: expect.stringContaining('certificate-authority'),
    });
    await openWith({ cluster: { ...untrusted, 'insecure-skip-tls-verify': true } });
  });

  test('a server that is down is named', async () => {
    const proxy = await kube.proxy();
    proxy.stop();
    await expect(open(proxy, { retryMs: 100 })).rejects.toThrow(`cannot reach the cluster at ${proxy.server}`);
  });

  test('the wait for a silent server can be interrupted', async () => {
    const controller = new AbortController();
    const proxy = await kube.proxy();
    proxy.intercept = () => new Promise(() => controller.abort(new Error('interrupted')));
    await expect(open(proxy, { signal: controller.signal })).rejects.toThrow('interrupted');
  });

  test('proxy-url leads through an HTTP proxy, whose password stays secret', async () => {
    const seen = new Set();
    const address = await listening(
      createServer().on('connect', ({ url, headers }, socket) => {
        seen.add(`${url} ${atob(headers['proxy-authorization'].slice('Basic '.length))}`);
        socket.write('HTTP/1.1 200 OK\r\n\r\n');
        relay(socket);
      }),
    );
    const session = createSession();
    const cluster = await openWith({ cluster: { 'proxy-url': `http://me:proxy%40password@${address}` } }, session);
    expect((await whoAmI(cluster)).username).toBe('admin');
    expect([...seen]).toEqual([`${new URL(kube.server).host} me:proxy@password`]);
    expect(session.redactor.holdsSecret('proxy@password')).toBe(true);
  });

  test('proxy-url leads through a SOCKS proxy', async () => {
    let connections = 0;
    const address = await listening(
      createTcpServer(async (socket) => {
        for (const reply of [
          [5, 0],
          [5, 0, 0, 1, 0, 0, 0, 0, 0, 0],
        ]) {
          await once(socket, 'data');
          socket.write(Buffer.from(reply));
        }
        connections++;
        relay(socket);
      }),
    );
    const cluster = await openWith({ cluster: { 'proxy-url': `socks5://${address}` } });
    expect((await whoAmI(cluster)).username).toBe('admin');
    expect(connections).toBeGreaterThan(0);
  });
});

describe('credentials', () => {
  /** A plugin beside its kubeconfig, that prints one of `statuses` on each run and logs what it was told. */
  function plugin(...statuses) {
    const exec = {
      apiVersion: 'client.authentication.k8s.io/v1',
      command: './login',
      provideClusterInfo: true,
      env: [{ name: 'PROFILE', value: 'prod' }],
    };
    const kubeconfig = kube.writeKubeconfig({ user: { exec } });
    const dir = writeTree(
      {
        login: `#!/bin/sh\ncd "$(dirname "$0")"\necho "[\\"$PROFILE\\", $KUBERNETES_EXEC_INFO]" >> runs\nsed -n "$(wc -l < runs)p" answers\n`,
        answers: statuses.map((status) => JSON.stringify({ status })).join('\n'),
      },
      dirname(kubeconfig),
    );
    chmodSync(join(dir, 'login'), 0o755);
    return {
      kubeconfig,
      runs: () =>
        readFileSync(join(dir, 'runs'), 'utf8')
          .trim()
          .split('\n')
          .map((line) => JSON.parse(line)),
    };
  }

  test('a plugin runs once, is told about the cluster, and its token is redacted', async () => {
    const { token } = await kube.account('plugin');
    const login = plugin({ token });
    const session = createSession();
    expect((await whoAmI(await open(login, { session }))).username).toBe('system:serviceaccount:plugin:deployer');
    expect(login.runs()).toMatchObject([
      ['prod', { kind: 'ExecCredential', spec: { interactive: false, cluster: { server: kube.server } } }],
    ]);
    expect(session.redactor.redact(token)).toBe('<redacted>');
  });

  test('it runs again when its token is rejected, or has expired', async () => {
    const { token } = await kube.account('plugin');
    const certificate = { clientCertificateData: kube.file('admin.crt'), clientKeyData: kube.file('admin.key') };
    for (const stale of [{ token: 'revoked' }, { token, expirationTimestamp: '2001-01-01T00:00:00Z' }]) {
      const login = plugin(stale, certificate);
      expect((await whoAmI(await open(login))).username).toBe('admin');
      expect(login.runs()).toHaveLength(2);
    }
  });

  test('a failure to log in is explained', async () => {
    await expect(open(plugin({}))).rejects.toThrow('printed no token');
    const exec = { command: 'sh', args: ['-c', 'echo session expired >&2; exit 1'] };
    await expect(openWith({ user: { exec } })).rejects.toThrow('session expired');
    const missing = { command: 'no-such-plugin', installHint: 'get it here' };
    await expect(openWith({ user: { exec: missing } })).rejects.toMatchObject({ hint: 'get it here' });
    const talkative = { command: 'true', interactiveMode: 'Always' };
    await expect(openWith({ user: { exec: talkative } })).rejects.toThrow('needs a terminal');
    await expect(openWith({ user: { token: 'wrong' } })).rejects.toMatchObject({ status: 401 });
  });

  test('a token file is read again when its token stops working', async () => {
    const [first, second] = [await kube.account('first'), await kube.account('second')];
    const dir = writeTree({ token: `${first.token}\n` });
    const proxy = await kube.proxy();
    const cluster = await openWith({ user: { tokenFile: join(dir, 'token') }, cluster: { server: proxy.server } });
    writeTree({ token: second.token }, dir);
    proxy.intercept = ({ headers }) => headers.authorization === `Bearer ${first.token}` && { status: 401 };
    expect((await whoAmI(cluster)).username).toBe('system:serviceaccount:second:deployer');
  });

  test("a Pod logs in with its ServiceAccount's token, and trusts only its CA", async () => {
    const { hostname, port } = new URL(kube.server);
    vi.stubEnv('KUBECONFIG', undefined);
    vi.stubEnv('KUBERNETES_SERVICE_HOST', hostname);
    vi.stubEnv('KUBERNETES_SERVICE_PORT', port);
    onTestFinished(() => vi.unstubAllEnvs());
    const { token } = await kube.account('pod');
    const inPod = (ca) => open({}, { serviceAccountDir: writeTree({ token, 'ca.crt': kube.file(ca) }) });
    const cluster = await inPod('ca.crt');
    expect(cluster.context).toBe('in-cluster');
    expect((await whoAmI(cluster)).username).toBe('system:serviceaccount:pod:deployer');
    await expect(inPod('admin.crt')).rejects.toThrow('unable to get local issuer certificate');
    vi.stubEnv('KUBECONFIG', join(kube.dir, 'mistyped'));
    await expect(inPod('ca.crt')).rejects.toThrow('there is no kubeconfig at');
  });

  test('certificate files, impersonation and an OIDC token work', async () => {
    const files = { 'client-certificate': join(kube.dir, 'admin.crt'), 'client-key': join(kube.dir, 'admin.key') };
    const cluster = await openWith({ user: { ...files, as: 'reader', 'as-groups': ['a', 'b'] } });
    expect(await whoAmI(cluster)).toEqual({ username: 'reader', groups: ['a', 'b', 'system:authenticated'] });
    const { token } = await kube.account('oidc');
    const oidc = await openWith({ user: { 'auth-provider': { name: 'oidc', config: { 'id-token': token } } } });
    expect((await whoAmI(oidc)).username).toBe('system:serviceaccount:oidc:deployer');
  });

  test.for([true, false])('an impersonated name arrives whole (HTTP/2: %s)', async (http2) => {
    const { server } = await kube.proxy({ http2 });
    const user = { token: '', as: 'šdmin 山', 'as-groups': [' jörg '] };
    const cluster = await openWith({ cluster: { server }, user });
    expect(await whoAmI(cluster)).toEqual({ username: 'šdmin 山', groups: ['jörg', 'system:authenticated'] });
  });

  test('a very long token reaches the server, and one with a line break is refused at once', async () => {
    await expect(openWith({ user: { token: 'a'.repeat(100_000) } })).rejects.toMatchObject({ status: 401 });
    await expect(openWith({ user: { token: 'one\ntwo' } })).rejects.toThrow('Invalid character in header');
  });
});

describe('a Lease', () => {
  const named = (name, options = {}) => ({ namespace: 'default', name, durationSeconds: 2, ...options });
  const spec = async (name) => (await kube.get('Lease', name))?.spec;
  const plant = (name, renewTime, leaseDurationSeconds) =>
    kube.apply({
      apiVersion: 'coordination.k8s.io/v1',
      kind: 'Lease',
      metadata: { name },
      spec: { holderIdentity: 'other', renewTime, leaseDurationSeconds },
    });

  test('has one holder at a time, and is gone when released', async () => {
    const cluster = await open(kube);
    const holders = [];
    await Promise.all(
      [1, 2, 3, 4].map(async () => {
        const lease = await acquireLease(cluster, named('turns', { durationSeconds: 20 }));
        holders.push('in');
        await spec('turns');
        holders.push('out');
        await lease.release();
      }),
    );
    expect(holders.join()).toBe('in,out,in,out,in,out,in,out');
    expect(await spec('turns')).toBeUndefined();
  });

  test('is not taken from a holder that renews it, even if its clock is years behind', async () => {
    let beat = 0;
    const proxy = await kube.proxy();
    proxy.intercept = async () => void (await plant('skewed', `2001-01-01T00:00:00.${100000 + beat++}Z`, 1));
    const waiting = acquireLease(await open(proxy), named('skewed', { waitMs: 1200 }));
    await expect(waiting).rejects.toThrow('another run (other) holds the Lease default/skewed');
  });

  test('expires when its holder is silent, whatever its clock said', async () => {
    const cluster = await open(kube);
    await plant('future', '2999-01-01T00:00:00.000000Z', 1);
    await plant('past', '2001-01-01T00:00:00.000000Z', 3600);
    const leases = await Promise.all(
      ['future', 'past'].map((name) => acquireLease(cluster, named(name, { waitMs: 0 }))),
    );
    expect((await spec('future')).holderIdentity).toContain(`/${process.pid}/`);
    await Promise.all(leases.map((lease) => lease.release()));
  });

  test('is renewed, and its holder learns when it is taken', async () => {
    const lease = await acquireLease(await open(kube), named('taken', { durationSeconds: 20 }));
    const kept = await acquireLease(await open(kube), named('kept', { durationSeconds: 20 }));
    await kube.patch('Lease', 'taken', { spec: { holderIdentity: 'other' } });
    const { renewTime } = await spec('kept');
    await eventually(async () => expect((await spec('kept')).renewTime).not.toBe(renewTime));
    await eventually(() => expect(lease.signal.reason.message).toContain('it now belongs to other'));
    await Promise.all([lease.release(), kept.release()]);
    expect((await spec('taken')).holderIdentity).toBe('other');
  });

  test('is given up when the server cannot be reached', async () => {
    const proxy = await kube.proxy();
    const lease = await acquireLease(await open(proxy), named('cut', { durationSeconds: 1 }));
    proxy.intercept = () => 'drop';
    await eventually(() => expect(lease.signal.reason.message).toContain('could not be renewed in time'));
    proxy.reset();
    await lease.release();
    expect(await spec('cut')).toBeUndefined();
  });
});
