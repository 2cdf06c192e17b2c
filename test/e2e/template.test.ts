import { readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { describe, expect, test } from 'vitest';
import { readForeignYaml } from '../../src/model/yaml/read.js';
import { failure, launcher, nyl, template } from '../support/cli.js';
import { readTree, writeTree } from '../support/files.js';
import { application, chart, configMap, deployment, helmChart, ids } from '../support/manifests.js';

const twoApps = () =>
  writeTree({
    'nyl-deployment.yaml': deployment({ values: { names: ['a', 'b'], n: 1 } }),
    'apps.yaml': `{% for name in Values.names %}\n${application('{{ name }} ', '{package: ./p, values: {n: {{ Values.n }} } }')}{% endfor %}`,
    'p/cm.yaml': configMap('{{ Application.name }}', '{{ Values }}'),
  });

test('YAML and JSON hold the same objects, found from a folder below', async () => {
  const dir = twoApps();
  const { stdout, stderr } = await nyl(['template'], { cwd: join(dir, 'p') });
  expect(stderr).toBe('');
  expect(readForeignYaml(stdout, 'out')).toEqual(await template(dir));
  expect(ids(await template(dir, ['-a', 'b']))).toEqual(['ConfigMap b']);
});

test('a big integer is exact in both formats', async () => {
  for (const format of ['yaml', 'json']) {
    const { stdout } = await nyl(['template', twoApps(), '--set', 'n=9007199254740993', '-o', format]);
    expect(stdout).toMatch(/: 9007199254740993\n/);
  }
});

test('a package renders on its own, with values from flags', async () => {
  const dir = writeTree({
    'My pkg/cm.yaml': configMap('{{ Application.name }}', '{{ Values }}'),
    'v.yaml': 'a: 1\nb: 1',
  });
  const objects = await template('My pkg', ['-f', 'v.yaml', '--set', 'b=2', '--set-string', 'c=3'], { cwd: dir });
  expect(objects).toMatchObject([{ metadata: { name: 'my-pkg' }, data: { a: 1, b: 2, c: '3' } }]);
});

test('when the second of three charts fails, nothing is printed', async () => {
  const charts = { one: configMap('one'), two: '{{ fail "broken" }}', three: configMap('three') };
  const dir = writeTree({
    'nyl-deployment.yaml': deployment() + application('a', { package: './p' }),
    'p/charts.yaml': Object.keys(charts)
      .map((name) => helmChart({ repository: '../charts', chart: name }))
      .join(''),
    ...Object.assign({}, ...Object.entries(charts).map(([name, text]) => chart(name, text))),
  });
  expect(await failure(['template', dir])).toMatch(/broken[\s\S]*chart two/);
  expect(await failure(['template', dir], { env: { NYL_HELM: 'no-helm' } })).toMatch(
    /no-helm was not found[\s\S]*install Helm/,
  );
});

test('20 MB reach a slow reader whole, and head causes no error', async () => {
  const big = `{{ range until 40 }}\n${configMap('c{{ . }}', '\n  k: {{ repeat 500000 "x" }}')}{{ end }}`;
  const dir = writeTree({
    'nyl-deployment.yaml': deployment() + application('a', { package: './p' }),
    'p/chart.yaml': helmChart({ repository: '../charts', chart: 'big' }),
    ...chart('big', big),
  });
  const piped = (reader) =>
    execa('bash', ['-o', 'pipefail', '-c', `"$@" | ${reader}`, '-', process.execPath, launcher, 'template', dir]);
  expect(await piped("(sleep 1; tr -cd x | wc -c | tr -d ' ')")).toMatchObject({
    stdout: String(40 * 500_000),
    stderr: '',
  });
  expect(await piped('head -c 3')).toMatchObject({ stdout: '---', stderr: '' });
});

describe('--output-dir', () => {
  const write = (dir, out, ...args) => nyl(['template', dir, '--output-dir', out, ...args], { reject: true });
  const names = (out) => Object.keys(readTree(out)).filter((name) => !name.startsWith('.'));

  test('writes private files, and replaces only its own', async () => {
    const [dir, out] = [twoApps(), writeTree({ 'mine.yaml': 'mine' })];
    expect((await write(dir, out)).stdout).toBe('');
    expect(statSync(join(out, 'a.yaml')).mode & 0o777).toBe(0o600);
    await write(dir, out, '--app', 'a', '--set', 'n=2');
    expect(readTree(out)).toMatchObject({
      'a.yaml': expect.stringContaining('2'),
      'b.yaml': expect.stringContaining(': 1'),
    });
    await write(dir, out, '--set', 'names={b}');
    expect(names(out)).toEqual(['b.yaml', 'mine.yaml']);
  });

  test("changes nothing when another's file is in the way, or the render fails", async () => {
    const [dir, out] = [twoApps(), writeTree({ 'b.yaml': 'mine' })];
    expect(await failure(['template', dir, '--output-dir', out])).toMatch(/b.yaml is in the way/);
    writeFileSync(join(dir, 'p/bad.yaml'), '{{ x }}');
    await failure(['template', dir, '--output-dir', out, '-a', 'a']);
    expect(names(out)).toEqual(['b.yaml']);
    expect(readFileSync(join(out, 'b.yaml'), 'utf8')).toBe('mine');
  });
});
