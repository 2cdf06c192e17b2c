import { existsSync, readFileSync, rmSync, symlinkSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { Pins } from '../../src/sources/pins.js';
import { chartFiles, startServer, under } from '../support/charts.js';
import { readTree, writeTree } from '../support/files.js';
import { makeGitRepository, serveGit } from '../support/git.js';
import { LOGIN } from '../support/registry.js';
import { during, helmRenders, newRun, nowhere, refusal } from './support.js';

afterEach(() => vi.unstubAllEnvs());

const content = async (reference, options = {}) =>
  readFileSync(join((await newRun(options).package(reference, nowhere)).path, 'a.yaml'), 'utf8');
const useGitConfig = (text) => vi.stubEnv('GIT_CONFIG_GLOBAL', join(writeTree({ config: text }), 'config'));

describe('refs', () => {
  test('a tag and a commit are fetched once, and a branch is resolved on each run', async () => {
    const repository = makeGitRepository({ 'pkg/a.yaml': 'one' });
    repository.git('tag', '--annotate', '--message', 'v1', 'v1');
    repository.commit({ 'pkg/a.yaml': 'two' });
    const server = await during(serveGit(repository));
    const cacheDir = writeTree();
    const at = (ref, options = {}) =>
      content(`git+${server.url}//pkg${ref && `?ref=${ref}`}`, { cacheDir, ...options });
    const fixed = [repository.first.slice(0, 8), 'v1', repository.first];
    for (const ref of fixed) expect(await at(ref)).toBe('one');
    expect([await at('main'), await at('')]).toEqual(['two', 'two']);

    repository.commit({ 'pkg/a.yaml': 'three' });
    server.requests.length = 0;
    for (const ref of fixed) expect(await at(ref)).toBe('one');
    expect(await at('main', { offline: true })).toBe('two');
    expect(server.requests).toEqual([]);
    expect(await at('main')).toBe('three');
    expect(await refusal(at('mian'))).toMatch(/no branch or tag "mian"\nhint: did you mean "main"/);
    expect(await refusal(at('f'.repeat(40)))).toMatch(/has no commit f{40}/);
  });

  test('names resolve in the order that Git tries them', async () => {
    const repository = makeGitRepository({ 'a.yaml': 'tag' });
    repository.git('tag', 'same');
    repository.git('branch', 'same', repository.commit({ 'a.yaml': 'branch' }));
    repository.git('update-ref', 'refs/pull/1/head', repository.commit({ 'a.yaml': 'pull' }));
    const refs = ['same', 'tags/same', 'heads/same', 'pull/1/head', 'refs/pull/1/head'];
    const found = await Promise.all(refs.map((ref) => content(`${repository.url}?ref=${ref}`)));
    expect(found).toEqual(['tag', 'tag', 'branch', 'pull', 'pull']);
  });

  test('a repository with SHA-256 names gives branches, and whole and short commits', async () => {
    vi.stubEnv('GIT_DEFAULT_HASH', 'sha256');
    const { url, first } = makeGitRepository({ 'a.yaml': 'one' });
    vi.unstubAllEnvs();
    expect(first).toHaveLength(64);
    for (const ref of ['main', first, first.slice(0, 9)]) expect(await content(`${url}?ref=${ref}`)).toBe('one');
  });

  test("neither the user's filters nor the settings and quarantine of a running hook apply", async () => {
    const { url, first } = makeGitRepository({ 'a.yaml': 'a\n', '.gitattributes': '*.yaml filter=open' });
    useGitConfig('[filter "open"]\nsmudge = echo decrypted');
    vi.stubEnv('GIT_CONFIG_PARAMETERS', "'core.autocrlf=true'");
    vi.stubEnv('GIT_QUARANTINE_PATH', writeTree());
    expect(await content(`${url}?ref=${first.slice(0, 9)}`)).toBe('a\n');
  });

  test('the settings of the repository that nyl runs in do not apply', async () => {
    const [wanted, around] = [makeGitRepository({ 'a.yaml': 'one' }), makeGitRepository({ 'a.yaml': 'two' })];
    around.git('config', `url.${around.dir}.insteadOf`, wanted.url.slice('git+'.length));
    const before = process.cwd();
    process.chdir(around.dir);
    expect(await content(wanted.url).finally(() => process.chdir(before))).toBe('one');
  });

  test('a pin holds a branch at an older commit, also on a server with the old protocol', async () => {
    const repository = makeGitRepository({ 'a.yaml': 'one' });
    repository.commit({ 'a.yaml': 'two' });
    useGitConfig('[protocol]\nversion = 0');
    const pin = { repository: repository.url.slice('git+'.length), ref: 'main', commit: repository.first };
    expect(await content(`${repository.url}?ref=main`, { pins: new Pins({ charts: [], git: [pin] }, 'refuse') })).toBe(
      'one',
    );
  });

  test("the user's `insteadOf` applies, and their line endings and hook variables do not", async () => {
    const repository = makeGitRepository({ 'pkg/a.yaml': 'a\nb\n' });
    useGitConfig(
      `[core]\nautocrlf = true\n[url "file://${repository.dir}"]\ninsteadOf = https://host.invalid/org/repo`,
    );
    const index = join(writeTree(), 'index');
    vi.stubEnv('GIT_INDEX_FILE', index);
    expect(await content('host.invalid/org/repo//pkg@main')).toBe('a\nb\n');
    expect(existsSync(index)).toBe(false);
  });
});

test('a server on dumb HTTP gives branches and older commits', async () => {
  const repository = makeGitRepository({ 'a.yaml': 'one' });
  repository.commit({ 'a.yaml': 'two' });
  repository.git('update-server-info');
  const files = readTree(join(repository.dir, '.git'), null);
  const server = await during(
    startServer(({ url }, response) => {
      const body = files[url.replace(/^\/repo.git\/|\?.*/g, '')];
      response.writeHead(body ? 200 : 404).end(body);
    }),
  );
  const at = (ref) => content(`git+${server.url}/repo.git?ref=${ref}`);
  expect([await at('main'), await at(repository.first)]).toEqual(['two', 'one']);
});

test('a checkout that was changed in the cache is fetched again, and one that was only touched is not', async () => {
  const repository = makeGitRepository({ 'a.yaml': 'one', 'b.yaml': 'two' });
  const cacheDir = writeTree();
  const open = async (offline = false) =>
    (await newRun({ cacheDir, offline }).package(`${repository.url}?ref=${repository.first}`, nowhere)).path;
  const dir = await open();
  const expected = readTree(dir);
  for (const damage of [
    () => writeTree({ 'a.yaml': 'ONE' }, dir),
    () => writeTree({ 'c.yaml': 'added' }, dir),
    () => rmSync(join(dir, 'b.yaml')),
  ]) {
    await open(true);
    damage();
    expect(await refusal(open(true))).toMatch(/not in the cache/);
    expect(readTree(await open())).toEqual(expected);
  }
  utimesSync(join(dir, 'a.yaml'), 1, 1);
  expect(await open(true)).toBe(dir);
});

describe('what Git keeps elsewhere', () => {
  function withSubmodules(files, submodules) {
    const entries = Object.entries(submodules);
    const gitmodules = entries.map(([path, [url]], at) => `[submodule "s.${at}"]\npath = ${path}\nurl = ${url}\n`);
    const repository = makeGitRepository({ ...files, '.gitmodules': gitmodules.join('') });
    for (const [path, [, commit]] of entries)
      repository.git('update-index', '--add', '--cacheinfo', '160000', commit, path);
    repository.git('commit', '--message', 'submodules');
    return repository;
  }

  test('submodules are fetched at their commit, where they are used', async () => {
    const inner = makeGitRepository({ ...chartFiles('inner'), 'pkg/a.yaml': 'one' });
    inner.commit({ 'pkg/a.yaml': 'two' });
    const outer = withSubmodules(under('app', chartFiles('app')), {
      'app/charts/inner': [`../../${inner.dir.split('/').slice(-2).join('/')}`, inner.first],
      'vendor/é x': [inner.dir, inner.first],
      unrelated: ['../absent.git', 'f'.repeat(40)],
    });
    const cacheDir = writeTree();
    for (const offline of [false, true]) {
      const chart = await newRun({ cacheDir, offline }).chart({ repository: outer.url, chart: 'app' }, nowhere);
      expect(Object.keys(helmRenders(chart)).sort()).toEqual(['r-app', 'r-inner']);
      expect(await content(`${outer.url}//vendor/é x/pkg`, { cacheDir, offline })).toBe('one');
    }
    expect(await refusal(content(`${outer.url}//unrelated`))).toMatch(/cannot fetch .*absent.git/);
    const server = await during(serveGit(outer));
    expect(await refusal(content(`git+${server.url}//vendor`))).toMatch(/submodule .* leaves the Git repository/);
  });

  test('a pointer to Git LFS is refused in a folder that is used', async () => {
    const pointer = `version https://git-lfs.github.com/spec/v1\noid sha256:${'0'.repeat(64)}\nsize 9\n`;
    const { url } = makeGitRepository({ 'good/a.yaml': 'one', 'bad/a.yaml': '', 'bad/files/data.json': pointer });
    expect(await content(`${url}//good`)).toBe('one');
    expect(await refusal(content(`${url}//bad`))).toMatch(/bad\/files\/data.json is stored in Git LFS/);
  });
});

test('an SSH URL goes to the SSH command of the user', async () => {
  const repository = makeGitRepository({ 'pkg/a.yaml': 'one' });
  const dir = writeTree({ ssh: 'echo "$1" >> "$0.log"; exec sh -c "$2"' });
  vi.stubEnv('GIT_SSH_COMMAND', `sh ${dir}/ssh`);
  vi.stubEnv('GIT_SSH_VARIANT', 'simple');
  expect(await content(`git+ssh://git@host.invalid${repository.dir}//pkg`)).toBe('one');
  expect(await content(`git@host.invalid:${repository.dir}//pkg?ref=main`)).toBe('one');
  expect(readFileSync(`${dir}/ssh.log`, 'utf8')).toMatch(/^(git@host.invalid\n)+$/);
});

describe('logins', () => {
  const login = { username: 'me', password: 'hunter2' };

  test("come from the URL or `repositories`, and reach no argument, file or the user's helper", async () => {
    const server = await during(serveGit(makeGitRepository({ 'a.yaml': 'one' }), { tls: true, login }));
    const [cacheDir, home, log] = [writeTree(), writeTree(), []];
    useGitConfig(`[credential]\nhelper = store --file ${home}/stored`);
    const trust = { url: server.url, caFile: server.caFile };
    const inUrl = newRun({ cacheDir, repositories: [trust] });
    inUrl.session.reporter.debug = (line) => log.push(line);
    await inUrl.package(`git+${server.url.replace('//', '//me:hunter2@')}`, nowhere);
    expect(await content(`git+${server.url}`, { repositories: [{ ...trust, credentials: async () => login }] })).toBe(
      'one',
    );
    expect(log.join()).toContain('ls-remote');
    expect(JSON.stringify([log, readTree(cacheDir), readTree(home)])).not.toContain('hunter2');
    expect(await refusal(content(`git+${server.url}`, { repositories: [trust] }))).toMatch(/hint: log in with/);
  });

  test('do not follow a redirect to another host', async () => {
    const target = await during(serveGit(makeGitRepository({ 'a.yaml': 'one' }), { login }));
    const moved = await during(
      startServer(({ url }, response) => response.writeHead(302, { location: new URL(url, target.url).href }).end()),
    );
    const repositories = [{ url: moved.url, credentials: async () => login }];
    expect(await refusal(content(`git+${moved.url}/repo.git`, { repositories }))).toMatch(/hint: log in with/);
    expect(new Set(target.requests.map(({ authorization }) => authorization))).toEqual(new Set([undefined]));
  });

  test("come from the user's credential helper", async () => {
    const server = await during(serveGit(makeGitRepository({ 'a.yaml': 'one' }), { login: LOGIN }));
    const stored = server.url
      .replace('//', `//robot:${encodeURIComponent(LOGIN.password)}@`)
      .replace('/repo.git', '\n');
    useGitConfig(`[credential]\nhelper = store --file ${writeTree({ stored })}/stored`);
    expect(await content(`git+${server.url}`)).toBe('one');
    expect(await content(`git+${server.url.replace('//', '//robot@')}`)).toBe('one');
  });

  test('a name alone in the URL is a token, or takes its password from `repositories`', async () => {
    const repository = makeGitRepository({ 'a.yaml': 'one' });
    const byToken = await during(serveGit(repository, { login: { username: 't0ken', password: '' } }));
    const other = { repositories: [{ url: byToken.url, credentials: async () => login }] };
    expect(await content(`git+${byToken.url.replace('//', '//t0ken@')}`, other)).toBe('one');
    const { url } = await during(serveGit(repository, { login }));
    const repositories = [{ url, credentials: async () => login }];
    expect(await content(`git+${url.replace('//', '//me@')}`, { repositories })).toBe('one');
  });
});

test('no reference leaves the repository', async () => {
  const outside = writeTree({ 'a.yaml': 'private', ...under('chart', chartFiles('private')) });
  const dependencies = [{ name: 'private', version: '1.0.0', repository: `file://${outside}/chart` }];
  const repository = makeGitRepository({
    'pkg/a.yaml': '',
    'sibling/a.yaml': '',
    ...under('good', chartFiles('good')),
    ...under('linking', chartFiles('linking')),
    ...under('depending', chartFiles('depending', '1.0.0', { dependencies })),
  });
  symlinkSync(outside, join(repository.dir, 'pkg/link'));
  symlinkSync(join(outside, 'a.yaml'), join(repository.dir, 'linking/file.txt'));
  repository.commit();
  const server = await during(serveGit(repository));
  const run = newRun({ searchPath: [outside] });
  const { place } = await run.package(`git+${server.url}//pkg`, nowhere);

  expect((await run.package('../sibling', place)).place.checkout).toBe(place.checkout);
  expect(helmRenders(await run.chart({ repository: '..', chart: 'good' }, place))).toHaveProperty('r-good');
  for (const attempt of [
    ...['../..', './link', outside, 'a.yaml', repository.url, `git+${server.url}//..`].map(
      (to) => () => run.package(to, place),
    ),
    () => run.chart({ repository: outside, chart: 'chart' }, place),
    ...['..', 'linking', 'depending'].map((chart) => () => run.chart({ repository: server.url, chart }, nowhere)),
  ]) {
    expect(await refusal(attempt())).toMatch(/leaves the Git repository/);
  }
});
