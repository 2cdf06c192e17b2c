import {
  chmodSync,
  copyFileSync,
  existsSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  symlinkSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { basename, dirname, join } from 'node:path';
import fc from 'fast-check';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { keyFile } from '../../src/helm/cache/key.js';
import { SealedStore } from '../../src/helm/cache/store.js';
import { createSession } from '../../src/system/session.js';
import { startHelmRepository } from '../support/charts.js';
import { nyl } from '../support/cli.js';
import { readTree, writeTree } from '../support/files.js';
import { application, crd, deployment, helmChart } from '../support/manifests.js';
import { configMap, origin, render, requestFor, useHelm, useScript, withHelm, writeChart } from './support.js';

afterEach(() => {
  vi.unstubAllEnvs();
  vi.useRealTimers();
});

const PLAIN = configMap('a: {{ .Values.a | quote }}');

/** Whether Helm ran in each of `count` runs. */
async function helmRuns(count, request, cacheDir) {
  const runs = [];
  while (runs.length < count) runs.push((await render(request, { cacheDir })).ran);
  return runs;
}

/** Makes files that were just written look long settled, so that their digests are remembered. */
const settleFiles = () => vi.setSystemTime(Date.now() + 60_000);

const entriesOf = (cacheDir) => readdirSync(join(cacheDir, 'renders')).map((name) => join(cacheDir, 'renders', name));

describe('what is served', () => {
  test('a second run starts no program, and gives the same objects', async () => {
    const [request, cacheDir] = [
      requestFor(writeChart(PLAIN, { 'crds/a.yaml': crd('Thing', 'Cluster') })),
      writeTree(),
    ];
    const facts = ({ resources }) => resources.map((each) => [each.summary, each.origin, each.inNamespace('a').yaml]);
    const [first, second] = [await render(request, { cacheDir }), await render(request, { cacheDir })];
    expect(second.commands).toEqual([]);
    expect(facts(second)).toEqual(facts(first));
  });

  test.each([
    ['now | date "2006"', {}],
    ['date "2006" .Values.missing', {}],
    ['randInt 0 1', {}],
    ['keys .Values | first', { a: 1, b: 2 }],
    ['tpl .Values.a .', { a: '{{ now.Year }}' }],
    ['tpl (b64dec .Values.a) .', { a: btoa('{{ tpl (print "{{ rand" "Int 0 1 }}") . }}') }],
    [`tpl ${'('.repeat(12)}b64dec .Values.a${')'.repeat(12)} .`, { a: btoa('{{ randInt 0 1 }}') }],
  ])('never a render in which %s ran, even if it comes out the same', async (code, values) => {
    const request = requestFor(writeChart(configMap(`a: "{{ ${code} }}"`)), { values });
    expect(await helmRuns(3, request, writeTree())).toEqual([true, true, true]);
  });

  test.each(['helm3', 'helm4'])('a render in which no such function ran, after one run of %s', async (helm) => {
    useHelm(helm);
    const unused = '{{ if not .Values.a }}{{ randAlpha 20 }}{{ now }}{{ end }}';
    const chart = writeChart(
      configMap(`a: {{ tpl (.Values.a | default "") . }}{{ keys .Values | sortAlpha | first }}${unused}`),
    );
    const cacheDir = writeTree();
    const [fixed, random] = [requestFor(chart, { values: { a: '{{ or "given" uuidv4 }}' } }), requestFor(chart)];
    const first = await render(fixed, { cacheDir });
    expect([first.commands.length, first.text]).toEqual([1, (await render(fixed)).text]);
    expect(await helmRuns(1, fixed, cacheDir)).toEqual([false]);
    await render(random, { cacheDir });
    expect((await render(random, { cacheDir })).commands).toHaveLength(1);
    expect(await helmRuns(2, { ...random, pinning: {} }, cacheDir)).toEqual([true, false]);
  });

  test('a render whose only random names are those of tests, which are dropped', async () => {
    const named = (hook) =>
      configMap('a: b', `t-{{ randAlphaNum 9 | lower }}\n  annotations: {helm.sh/hook: "${hook}"}`);
    const runs = (template, test) =>
      helmRuns(2, requestFor(writeChart(template, { 'templates/test.yaml': test })), writeTree());
    expect(await runs(PLAIN, named('test'))).toEqual([true, false]);
    expect(await runs(PLAIN, named('test,pre-install'))).toEqual([true, true]);
    const checksum = configMap('a: x{{ include (print .Template.BasePath "/test.yaml") . | sha1sum }}');
    expect(await runs(checksum, named('test'))).toEqual([true, true]);
  });

  test('never a render that may ask the cluster', async () => {
    await useScript(`echo '${configMap('a: b')}'`);
    const [request, cacheDir] = [requestFor(writeChart('')), writeTree()];
    expect(await helmRuns(2, { ...request, lookupKubeconfig: 'config' }, cacheDir)).toEqual([true, true]);
    expect(await helmRuns(2, request, cacheDir)).toEqual([true, false]);
    expect(await helmRuns(1, { ...request, lookupKubeconfig: 'config' }, cacheDir)).toEqual([true]);
  });

  test("never another Helm's render, even behind an unchanged script", async () => {
    const [request, cacheDir] = [
      requestFor(writeChart(configMap('a: {{ .Capabilities.HelmVersion.Version }}'))),
      writeTree(),
    ];
    await useScript('exec "$CHOSEN" "$@"');
    for (const choose of [(name) => vi.stubEnv('CHOSEN', name), useHelm]) {
      for (const major of [3, 4]) {
        choose(`helm${major}`);
        expect((await render(request, { cacheDir })).text).toContain(`a: v${major}.`);
      }
    }
  });

  test('never what a chart gave before an edit that kept its size and modification time', async () => {
    const [linked, chart, cacheDir] = [
      join(writeTree({ a: 'one' }), 'a'),
      writeChart(configMap('a: {{ .Files.Get "a" }}')),
      writeTree(),
    ];
    symlinkSync(linked, join(chart, 'a'));
    settleFiles();
    for (const text of ['one', 'two']) {
      writeFileSync(linked, text);
      utimesSync(linked, 1000, 1000);
      expect((await render(requestFor(chart), { cacheDir })).text).toContain(`a: ${text}`);
      expect(await helmRuns(1, requestFor(chart), cacheDir)).toEqual([false]);
    }
  });

  test('never a render during which the chart changed', async () => {
    const [chart, cacheDir] = [writeChart(PLAIN), writeTree()];
    await useScript(`[ "$1" = template ] && echo 'a: edited' >"${chart}/values.yaml"; exec helm "$@"`);
    await render(requestFor(chart), { cacheDir });
    rmSync(join(chart, 'values.yaml'));
    expect(await helmRuns(1, requestFor(chart), cacheDir)).toEqual([true]);
  });

  test('after random edits, the same as without the cache', async () => {
    const shown = '.Values .Release.Name .Release.Namespace .Release.IsUpgrade .Capabilities.KubeVersion';
    const template = configMap(
      `a: {{ list ${shown} (.Capabilities.APIVersions.Has "a/v1") (.Files.Get "f") | toJson | quote }}`,
    );
    const [chart, cacheDir] = [writeChart(template, { 'crds/a.yaml': crd('Thing', 'Cluster') }), writeTree()];
    const choices = {
      values: [{ a: 1 }, { a: '1' }, { a: null }],
      name: ['a', 'b'],
      namespace: ['a', 'b'],
      isUpgrade: [false, true],
      includeCrds: [true, false],
      kubeVersion: ['1.30.0', '1.31.0'],
      apiVersions: [[], ['a/v1']],
      file: ['x', 'y'],
      defaults: ['a: 2', 'b: 2'],
    };
    const base = Object.fromEntries(Object.entries(choices).map(([input, [first]]) => [input, first]));
    const edits = Object.entries(choices).flatMap(([input, [, ...others]]) =>
      others.map((other) => ({ [input]: other })),
    );
    const mixes = fc.sample(fc.subarray(edits, { minLength: 1, maxLength: 2 }), { seed: 1, numRuns: 12 });
    const runs = [];
    for (const mix of [[], ...edits.map((edit) => [edit]), ...mixes]) {
      const { file, defaults, kubeVersion, apiVersions, ...rest } = Object.assign({}, base, ...mix);
      writeTree({ f: file, 'values.yaml': defaults }, chart);
      const request = requestFor(chart, { ...rest, capabilities: { kubeVersion, apiVersions } });
      const [cached, fresh] = await Promise.all([render(request, { cacheDir }), render(request)]);
      expect(cached.text, JSON.stringify(mix)).toBe(fresh.text);
      runs.push(cached.ran);
    }
    expect(runs).toContain(false);
  });
});

describe('equal renders in a run without the cache', () => {
  const thrice = (template, use) =>
    withHelm(async (helm, commands) => {
      const chart = writeChart(configMap(`a: ${template}`));
      const renders = await Promise.all([1, 2, 3].map(() => helm.render(requestFor(chart), origin)));
      return { texts: new Set(renders.map(([{ yaml }]) => yaml)).size, runs: commands.length };
    }, use);

  test('happen once', async () => {
    expect(await thrice('b')).toEqual({ texts: 1, runs: 1 });
    expect(await thrice('{{ or "b" now }}', { repeats: () => true })).toEqual({ texts: 1, runs: 1 });
  });

  test('unless they generate something', async () => {
    for (const repeats of [() => true, undefined])
      expect((await thrice('x{{ randAlpha 20 }}', { repeats })).texts).toBe(3);
  });
});

describe('on disk', () => {
  const secret = 'a-very-secret-value';
  const secretRequest = () => requestFor(writeChart(PLAIN), { values: { a: secret } });

  test('nothing is readable, and the key is private and elsewhere', async () => {
    const cacheDir = writeTree();
    await render(secretRequest(), { cacheDir });
    const stored = JSON.stringify(readTree(cacheDir, 'latin1'));
    for (const text of [secret, 'ConfigMap', readFileSync(keyFile(), 'utf8')]) expect(stored).not.toContain(text);
    for (const file of [keyFile(), ...entriesOf(cacheDir)]) expect(statSync(file).mode & 0o777).toBe(0o600);
  });

  test('only the same key opens it, on any machine', async () => {
    const [request, cacheDir] = [secretRequest(), writeTree()];
    const runWith = async (key) => {
      vi.stubEnv('NYL_CACHE_KEY', key.repeat(32));
      vi.stubEnv('HOME', writeTree());
      return (await render({ ...request, release: secretRequest().release }, { cacheDir })).ran;
    };
    expect([await runWith('a'), await runWith('a'), await runWith('b')]).toEqual([true, false, true]);
  });

  test('a key that others could read is replaced', async () => {
    const [request, cacheDir] = [secretRequest(), writeTree()];
    await render(request, { cacheDir });
    chmodSync(keyFile(), 0o644);
    expect(await helmRuns(2, request, cacheDir)).toEqual([true, false]);
  });

  test('a cache folder that would hold the key is not used', async () => {
    vi.stubEnv('HOME', writeTree());
    expect(await helmRuns(2, secretRequest(), process.env.HOME)).toEqual([true, true]);
    expect(readTree(process.env.HOME)).toEqual({});
  });

  test('a cache that cannot be written fails no render', async () => {
    expect(await helmRuns(2, secretRequest(), join(writeTree({ file: '' }), 'file'))).toEqual([true, true]);
  });

  test('with no temporary folder, charts still render, and nothing unproven is kept', async () => {
    const [chart, cacheDir] = [writeChart(configMap('a: {{ or "b" now }}')), writeTree()];
    const renderAll = (helm) =>
      Promise.all([...'abcdefgh'].map((name) => helm.render(requestFor(chart, { name }), origin)));
    vi.stubEnv('TMPDIR', join(cacheDir, 'absent'));
    expect((await withHelm(renderAll, { cacheDir, batches: true })).flat()).toHaveLength(8);
    vi.unstubAllEnvs();
    expect(await helmRuns(2, requestFor(chart, { name: 'a' }), cacheDir)).toEqual([true, false]);
  });

  test('a damaged, cut or swapped entry is a miss', () => {
    const session = createSession({ cacheDir: writeTree() });
    const store = new SealedStore(session, 'key');
    const [name, other] = [store.nameOf('a'), store.nameOf('b')];
    const file = join(session.cacheDir, 'renders', name);
    store.write(name, 'value');
    expect(store.read(name)).toBe('value');
    copyFileSync(file, join(session.cacheDir, 'renders', other));
    expect(store.read(other)).toBeUndefined();
    const sealed = readFileSync(file);
    for (const at of sealed.keys()) {
      for (const damaged of [sealed.subarray(0, at), sealed.with(at, sealed[at] ^ 1)]) {
        writeFileSync(file, damaged);
        expect(store.read(name)).toBeUndefined();
      }
    }
  });

  test('trimming drops the idle and the least recently used, and no foreign file', () => {
    const cacheDir = writeTree({ 'renders/notes.txt': 'mine' });
    const store = new SealedStore(createSession({ cacheDir }), 'key');
    const names = [1, 2, 3, 40].map((days) => {
      const name = store.nameOf(days);
      store.write(name, Buffer.alloc(100_000));
      utimesSync(join(cacheDir, 'renders', name), 0, Date.now() / 1000 - days * 86_400);
      return name;
    });
    const isThere = (name) => existsSync(join(cacheDir, 'renders', name));
    store.trim();
    expect(names.map((name) => isThere(name))).toEqual([true, true, true, false]);
    store.read(names[2]);
    store.write(store.nameOf('new'), 'small');
    store.trim(250_000);
    expect([...names, 'notes.txt'].map((name) => isThere(name))).toEqual([true, false, true, false, true]);
  });
});

test('check renders equal environments once, and it and template batch a fleet', async () => {
  const chart = writeChart(configMap('a: {{ tpl "b" . }}', '{{ .Release.Name }}'));
  const releases = [...'abcdefgh'].map((releaseName) =>
    helmChart({ repository: dirname(chart), chart: basename(chart), releaseName }),
  );
  const helmRunsOf = async (count, ...command) => {
    const project = writeTree({
      'nyl-deployment.yaml':
        deployment({ environments: { a: {}, b: {}, c: {} } }) + application('web', { package: './web' }),
      'web/chart.yaml': releases.slice(0, count).join(''),
    });
    return (await nyl([...command, project, '--no-cache', '-v'])).stderr.match(/run \S+ template /g).length;
  };
  expect([
    await helmRunsOf(2, 'check'),
    await helmRunsOf(8, 'check'),
    await helmRunsOf(8, 'template', '--env=a'),
  ]).toEqual([2, 3, 3]);
});

test('nyl cache shows and clears only what nyl stored, and --no-cache stores no render', async () => {
  const repository = await startHelmRepository();
  repository.publish('demo');
  const project = writeTree({
    'nyl-deployment.yaml': deployment() + application('web', { package: './web' }),
    'web/chart.yaml': helmChart({ repository: repository.url, chart: 'demo', version: '1.0.0' }),
  });
  const foreign = { 'notes.txt': 'a', 'renders/drawing.png': 'b', 'sources/charts/mine.tgz': 'c' };
  const env = { NYL_CACHE_DIR: writeTree(foreign) };
  const filled = async () => {
    const { parts } = JSON.parse((await nyl(['cache', '-o', 'json'], { env })).stdout);
    return parts.filter(({ entries, bytes }) => entries > 0 && bytes > 0).map(({ part }) => part);
  };
  await nyl(['template', project, '--no-cache'], { env }).finally(repository.stop);
  expect(await filled()).toEqual(['downloads']);
  await nyl(['template', project], { env });
  expect(await filled()).toEqual(['renders', 'downloads']);
  await nyl(['cache', 'clear', '--renders'], { env });
  expect((await nyl(['cache'], { env })).stdout).toMatch(/renders +0.0 MiB {2}0 entries\n +downloads .* [1-9]/);
  await nyl(['cache', 'clear'], { env });
  expect(readTree(env.NYL_CACHE_DIR)).toEqual(foreign);
});
