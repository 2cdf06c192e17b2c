import { chmodSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { during } from '../sources/support.js';
import { startHelmRepository } from '../support/charts.js';
import { failure, nyl, template } from '../support/cli.js';
import { readTree, writeTree } from '../support/files.js';
import { makeGitRepository } from '../support/git.js';
import { application, deployment, helmChart } from '../support/manifests.js';

const chartPackage = (url) => ({
  'chart.yaml': helmChart(
    `{repository: "${url}", chart: {{ Values.chart }}, version: 1.0.0, releaseName: {{ Application.name }} }`,
  ),
});
const using = (url, charts, spec = {}) =>
  writeTree({
    'nyl-deployment.yaml':
      deployment({ exclude: ['chart.yaml'], ...spec }) +
      charts.map((chart, at) => application(`app${at}`, { package: './chart.yaml', values: { chart } })).join(''),
    ...chartPackage(url),
  });

test('a HelmChart with a repository, a version and a release renders, locked and from a bundle too', async () => {
  const repository = await during(startHelmRepository());
  for (const version of ['4.10.1', '4.11.0']) repository.publish('ingress-nginx', version);
  const dir = writeTree({
    'nyl-deployment.yaml': deployment() + application('my-app', { package: './path/to/package' }),
    'path/to/package/chart.yaml': `apiVersion: templating.nyl/v1
kind: HelmChart
spec:
  repository: ${repository.url}/ingress-nginx
  chart: ingress-nginx
  version: 4.10.1
  releaseName: ingress-nginx
  releaseNamespace: ingress-nginx
  values: {}
`,
  });
  const objects = await template(dir);
  expect(objects).toMatchObject([
    { metadata: { name: 'ingress-nginx-ingress-nginx', namespace: 'ingress-nginx' }, data: { version: '4.10.1' } },
  ]);
  const file = join(writeTree(), 'bundle.tgz');
  for (const args of [['lock'], ['bundle', '-o', file]]) expect((await nyl(args, { cwd: dir })).exitCode).toBe(0);
  await repository.stop();
  expect([await template(dir), await template(file, [], { env: { HOME: writeTree() } })]).toEqual([objects, objects]);
  const belowAFile = { env: { NYL_CACHE_DIR: join(file, 'cache') } };
  expect(await failure(['template', file], belowAFile)).toMatch(/cannot use the cache.*set NYL_CACHE_DIR/s);
});

test('of eight processes on one cold cache, one is killed mid-download and seven agree', async () => {
  const repository = await during(startHelmRepository());
  repository.publish('demo');
  const [dir, env] = [using(repository.url, ['demo']), { NYL_CACHE_DIR: writeTree() }];
  const halfSent = new Promise((resolve) => {
    repository.intercept = ({ url }, response) => {
      if (!url.endsWith('.tgz')) return false;
      repository.intercept = undefined;
      const bytes = repository.archives.get('demo-1.0.0.tgz');
      response.writeHead(200, { 'content-length': bytes.length }).write(bytes.subarray(0, 100), resolve);
      return true;
    };
  });
  const victim = nyl(['template', dir], { env });
  await halfSent;
  const others = Array.from({ length: 7 }, () => template(dir, [], { env }));
  victim.kill('SIGKILL');
  const outputs = await Promise.all(others);
  expect((await victim).signal).toBe('SIGKILL');
  expect(outputs[0]).toHaveLength(1);
  expect(outputs).toEqual(Array(7).fill(await template(dir, ['--offline'], { env })));
});

test('350 applications over 10 charts make 11 requests, and none when warm; --app runs Helm once', async () => {
  const repository = await during(startHelmRepository());
  const charts = Array.from({ length: 350 }, (_, at) => `chart${at % 10}`);
  for (const name of new Set(charts)) repository.publish(name);
  const [dir, env] = [using(repository.url, charts), { NYL_CACHE_DIR: writeTree() }];
  expect(await template(dir, [], { env })).toHaveLength(350);
  const requested = repository.requests.splice(0).map(({ path }) => path);
  expect(requested.sort()).toEqual([...[...new Set(charts)].map((name) => `/${name}-1.0.0.tgz`), '/index.yaml']);

  const spy = writeTree({ helm: '#!/bin/sh\necho "$1" >> "$0.log"\nexec helm "$@"\n' });
  chmodSync(join(spy, 'helm'), 0o755);
  expect(
    await template(dir, ['--app', 'app7', '--no-cache'], { env: { ...env, NYL_HELM: join(spy, 'helm') } }),
  ).toHaveLength(1);
  expect(readFileSync(join(spy, 'helm.log'), 'utf8').match(/^template$/gm)).toHaveLength(1);
  expect(repository.requests).toEqual([]);
});

test('a password from a store or a URL shows in no message, cache file or lock', async () => {
  const login = { username: 'robot', password: 'hunter2-hunter2' };
  const repository = await during(startHelmRepository({ tls: true, login }));
  repository.publish('demo');
  const trust = { url: repository.url, caFile: repository.caFile };
  const fromStore = {
    secretStores: { ci: { type: 'Env', keys: ['PASSWORD'] } },
    repositories: [{ ...trust, username: login.username, password: { store: 'ci', key: 'PASSWORD' } }],
  };
  const withLogin = repository.url.replace('//', `//robot:${login.password}@`);
  for (const [url, spec] of [
    [repository.url, fromStore],
    [withLogin, { repositories: [trust] }],
  ]) {
    const [dir, env] = [using(url, ['demo'], spec), { NYL_CACHE_DIR: writeTree(), PASSWORD: login.password }];
    const locked = await nyl(['lock', dir, '-v'], { env });
    expect(locked.exitCode, locked.stderr).toBe(0);
    const message = await failure(['template', using(url, ['absent'], spec), '-v'], { env });
    expect(message).toMatch(/no chart "absent"/);
    const lock = readFileSync(join(dir, 'nyl-lock.yaml'), 'utf8');
    expect(JSON.stringify([locked.stdout, locked.stderr, message, lock, readTree(env.NYL_CACHE_DIR)])).not.toContain(
      'hunter2',
    );
  }
});

test('an error in a package from Git names its URL, not the cache', async () => {
  const { url } = makeGitRepository({ 'pkg/a.yaml': 'a: {{ Values.nope }}' });
  const dir = writeTree({ 'nyl-deployment.yaml': deployment() + application('a', { package: `${url}//pkg` }) });
  expect(await failure(['template', dir])).toContain(`${url.slice('git+'.length)}//pkg/a.yaml:1:`);
});
