import { readFileSync, symlinkSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { execaSync } from 'execa';
import fc from 'fast-check';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { stringify } from 'yaml';
import { chartFilesIn } from '../../src/sources/places.js';
import { chartFiles, packChart, startHelmRepository, under } from '../support/charts.js';
import { readTree, writeTree } from '../support/files.js';
import { during, helmRenders, newRun, refusal } from './support.js';

afterEach(() => vi.unstubAllEnvs());

function packedByHelm(dir) {
  const out = writeTree();
  execaSync('helm', ['package', dir, '--destination', out]);
  const packed = execaSync('tar', ['-tf', join(out, 'app-1.0.0.tgz')], { lines: true }).stdout;
  return packed.map((path) => path.slice('app/'.length)).sort();
}

describe('packages', () => {
  test('resolve from their holder or the search path, to real paths', async () => {
    const dir = writeTree({ 'one/web/a.yaml': '', 'two/web/a.yaml': '', 'two/db.yaml': '', 'my [app] é/a.yaml': '' });
    symlinkSync(join(dir, 'two/web'), join(dir, 'link'));
    const run = newRun({ searchPath: ['missing', 'one', 'two'].map((name) => join(dir, name)) });
    const find = (reference) => run.package(reference, { dir });
    expect((await find('web')).path).toBe(join(dir, 'one/web'));
    expect((await find('./my [app] é')).path).toBe(join(dir, 'my [app] é'));
    expect((await find('./link')).place.dir).toBe(join(dir, 'two/web'));
    expect(await find('db')).toEqual({ path: join(dir, 'two/db.yaml'), place: { dir: join(dir, 'two') } });
    expect(await refusal(find('wbe'))).toMatch(/did you mean "web"/);
    expect(await refusal(find('link'))).toMatch(/did you mean ".\/link"/);
    expect(await refusal(find('./lnk'))).toMatch(/did you mean "link"/);
  });
});

describe('charts', () => {
  const load = (dir, options = {}) => newRun(options).chart({ repository: '.', chart: 'app' }, { dir });
  const app = (...dependencies) => under('app', chartFiles('app', '1.0.0', { dependencies }));
  const versions = (chart) =>
    Object.fromEntries(Object.entries(helmRenders(chart)).map(([name, { version }]) => [name, version]));

  test('a folder and an archive are used where they are', async () => {
    const dir = writeTree(app());
    expect(await load(dir)).toEqual({ path: join(dir, 'app'), name: 'app', version: '1.0.0' });
    const path = packChart('packed', '2.0.0');
    const spec = { repository: dirname(path), chart: basename(path) };
    expect(await newRun().chart(spec, { dir })).toEqual({ path, name: 'packed', version: '2.0.0' });
    expect(await refusal(newRun().chart({ ...spec, version: '3.0.0' }, { dir }))).toMatch(
      /has version 2.0.0, not 3.0.0/,
    );
    expect(await refusal(newRun().chart({ repository: '.', chart: '.' }, { dir }))).toMatch(/is not a chart/);
  });

  test('dependencies of every kind are assembled outside the tree', async () => {
    const repository = await during(startHelmRepository());
    for (const name of ['db', 'cache', 'deep'])
      for (const version of ['1.0.0', '1.5.0', '2.0.0']) repository.publish(name, version);
    const repositories = [{ name: 'mine', url: repository.url }];
    vi.stubEnv('HELM_CONFIG_HOME', writeTree({ 'repositories.yaml': stringify({ repositories }) }));
    const deep = { name: 'deep', version: '1.x', repository: repository.url };
    const dir = writeTree({
      ...app(
        { name: 'db', version: '^1', repository: repository.url },
        { name: 'db', version: '2.0.0', repository: repository.url, alias: 'newdb' },
        { name: 'cache', version: '*', repository: '@mine' },
        { name: 'lib', version: '0.x', repository: 'file://../lib' },
        { name: 'vendored', version: '1.0.0', repository: `${repository.url}/absent` },
      ),
      'app/.helmignore': '*.tgz\nprivate.txt',
      'app/private.txt': 'not for the cache',
      'app/Chart.lock': stringify({
        dependencies: [
          { name: 'db', version: '1.0.0' },
          { name: 'db', version: '2.0.0' },
        ],
      }),
      ...under('app/charts/any-name', chartFiles('vendored')),
      ...under('lib', chartFiles('lib', '0.1.0', { dependencies: [deep] })),
    });
    const [before, cacheDir] = [readTree(dir), writeTree()];
    expect(versions(await load(dir, { cacheDir }))).toEqual({
      'r-app': '1.0.0',
      'r-db': '1.0.0',
      'r-newdb': '2.0.0',
      'r-cache': '2.0.0',
      'r-lib': '0.1.0',
      'r-deep': '1.5.0',
      'r-vendored': '1.0.0',
    });
    expect(readTree(dir)).toEqual(before);
    expect(Object.values(readTree(cacheDir))).not.toContain('not for the cache');
    writeTree({ 'values.yaml': 'text: damaged' }, (await load(dir, { cacheDir })).path);
    expect(helmRenders(await load(dir, { cacheDir }))['r-app'].text).toBe('default');
    writeTree({ 'lib/values.yaml': 'text: edited' }, dir);
    expect(helmRenders(await load(dir, { cacheDir }))['r-lib'].text).toBe('edited');
  });

  test('an archive in charts/ that the dependency has outgrown is replaced, and its login is not copied', async () => {
    const repository = await during(startHelmRepository({ login: { username: 'me', password: 'hunter2' } }));
    repository.publish('db', '2.0.0');
    const url = repository.url.replace('//', '//me:hunter2@');
    const dir = writeTree({
      ...app({ name: 'db', version: '^2', repository: url }, { name: 'kept', version: '^1', repository: url }),
      'app/charts/db-1.0.0.tgz': readFileSync(packChart('db')),
      'app/charts/kept-1.0.0.tgz': readFileSync(packChart('kept')),
    });
    const cacheDir = writeTree();
    expect(versions(await load(dir, { cacheDir }))).toEqual({ 'r-app': '1.0.0', 'r-db': '2.0.0', 'r-kept': '1.0.0' });
    expect(JSON.stringify(readTree(cacheDir))).not.toContain('hunter2');
  });

  test('a folder in charts/ does not stand for an alias of another version', async () => {
    const repository = await during(startHelmRepository());
    repository.publish('db', '2.0.0');
    const db = { name: 'db', repository: repository.url };
    const dir = writeTree({
      ...app({ ...db, version: '1.0.0' }, { ...db, version: '2.0.0', alias: 'newdb' }),
      ...under('app/charts/db', chartFiles('db')),
      'app/requirements.yaml': 'note: the list is in Chart.yaml',
    });
    expect(versions(await load(dir))).toEqual({ 'r-app': '1.0.0', 'r-db': '1.0.0', 'r-newdb': '2.0.0' });
  });

  test('a broken link in a chart is refused, as Helm refuses it', () => {
    const dir = writeTree(chartFiles('app'));
    symlinkSync('absent.yaml', join(dir, 'templates/link.yaml'));
    expect(() => chartFilesIn({ dir })).toThrow(/leads nowhere/);
  });

  test('Chart.yaml is read around its prose, and through anchors in it', async () => {
    const text =
      'description: |\n  name: no\n\nkeywords:\n- a\n# b\nname: app\nannotations:\n  v: &v 1.2.3\nversion: *v\n';
    expect(await load(writeTree({ 'app/Chart.yaml': text }))).toMatchObject({ name: 'app', version: '1.2.3' });
  });

  test('requirements.yaml of an old chart is read', async () => {
    const dir = writeTree({
      ...under('lib', chartFiles('lib')),
      'app/Chart.yaml': '\uFEFFapiVersion: v1\r\nname: old\r\nname: app\r\nversion: 1.10\r\n',
      'app/requirements.yaml': 'dependencies: [{name: lib, version: 1.0.0, repository: "file://../lib"}]',
    });
    const chart = await load(dir);
    expect([chart.version, versions(chart)]).toEqual(['1.10', { 'r-lib': '1.0.0' }]);
  });

  test.each([
    [{ name: 'app', repository: 'file://.' }, /charts depend on each other/],
    [{ name: 'lib', version: '2.x', repository: 'file://../lib' }, /holds lib 1.0.0, not lib 2.x/],
    [{ name: 'db' }, /not in charts\/, and has no repository/],
    [{ name: 'db', repository: 'alias:unknown' }, /helm repo add unknown/],
    [{ name: 'old', version: '^2', repository: 'https://charts.invalid' }, /Chart.lock has old 1.0.0, not \^2/],
  ])('the dependency %j is refused at its line', async (dependency, message) => {
    const lock = 'dependencies: [{name: old, version: 1.0.0}]';
    const dir = writeTree({ ...app(dependency), 'app/Chart.lock': lock, ...under('lib', chartFiles('lib')) });
    const shown = await refusal(load(dir, { offline: true }));
    expect(shown).toMatch(message);
    expect(shown).toContain('Chart.yaml:5');
  });

  test('.helmignore leaves out what Helm leaves out', () => {
    const names = ['a.txt', 'b.md', 'x1.log', 'xy.log', '.env', '{a}', 'tmp', 'top'];
    const files = ['', 'docs/', 'files/', 'files/deep/', 'files/tmp2/'].flatMap((folder) =>
      names.map((name) => [folder + name, '']),
    );
    const dir = writeTree({
      ...chartFiles('app'),
      ...Object.fromEntries(files),
      'templates/.swp': '',
      '.helmignore': '# note\r\n *.md \r\n/top\r\nfiles/*.txt\r\nx[0-9].log\r\ntmp*/\r\ndocs\r\n{a}\r\n.en?\r\n',
    });
    expect(chartFilesIn({ dir })).toEqual(packedByHelm(dir));
  });

  test('so do random rules', () => {
    const names = ['a', 'ab', 'b.a', 'a*', 'b]'];
    const paths = ['x/', 'x/bb/', 'x/ba/', 'y/'].flatMap((folder) => names.map((name) => folder + name));
    const part = fc.constantFrom('a', 'b', '.', '?', '[ab]', '[^a]', '\\*', '\\a', '\\]', '*a', 'b*.');
    const rule = fc
      .tuple(
        fc.constantFrom('', 'x/', '/x/', '*/', '*/b?/'),
        fc.array(part, { minLength: 1, maxLength: 2 }),
        fc.boolean(),
      )
      .map(([folder, parts, foldersOnly]) => folder + parts.join('') + (foldersOnly ? '/' : ''))
      // Helm refuses these.
      .filter((text) => !text.includes('**'));
    const dir = writeTree({ ...chartFiles('app'), ...Object.fromEntries(paths.map((path) => [path, ''])) });
    const counts = fc.sample(fc.array(rule, { minLength: 6, maxLength: 6 }), { seed: 1, numRuns: 25 }).map((rules) => {
      writeTree({ '.helmignore': rules.join('\n') }, dir);
      const files = chartFilesIn({ dir });
      expect(files, rules.join('\n')).toEqual(packedByHelm(dir));
      return files.length;
    });
    expect(new Set(counts).size).toBeGreaterThan(3);
  });

  test.each([
    ['the chart', { 'app/files/back': '..' }],
    ['the folder that holds the chart', { 'app/files/out': '../..' }],
    ['a folder that links back', { 'app/files/there': '../../other', 'other/back': '../app/files' }],
  ])('a link to %s is refused as a circle', (_, links) => {
    const dir = writeTree({ ...under('app', chartFiles('app')), 'app/files/a': '', 'other/b': '' });
    for (const [path, target] of Object.entries(links)) symlinkSync(target, join(dir, path));
    expect(() => chartFilesIn({ dir: join(dir, 'app') })).toThrow('this link leads in a circle');
  });

  test('two links to one folder are no circle', () => {
    const dir = writeTree({ ...chartFiles('app'), 'files/real/a': '' });
    for (const name of ['one', 'two']) symlinkSync('real', join(dir, 'files', name));
    expect(chartFilesIn({ dir })).toEqual(packedByHelm(dir));
  });
});
