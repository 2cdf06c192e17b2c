import { createHash } from 'node:crypto';
import { readFileSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { create } from 'tar';
import { expect, test } from 'vitest';
import { findProgram } from '../../src/system/programs.js';
import { during } from '../sources/support.js';
import { chartFiles, packChart, startHelmRepository, under } from '../support/charts.js';
import { failure, nyl, template } from '../support/cli.js';
import { useCluster } from '../support/cluster.js';
import { writeTree } from '../support/files.js';
import { makeGitRepository, serveGit } from '../support/git.js';
import { application, deployment, helmChart, object } from '../support/manifests.js';
import { startRegistry } from '../support/registry.js';
import { ageKey, encrypt } from '../support/sops.js';

const cluster = useCluster();

async function succeed(args, options = {}) {
  const { exitCode, stdout, stderr } = await nyl(args, options);
  expect(exitCode, stderr).toBe(0);
  return stdout;
}

async function pushImage(name) {
  const dir = writeTree({ hello: 'hello' });
  create({ file: join(dir, 'layer.tar'), cwd: dir, sync: true }, ['hello']);
  await execa('crane', ['append', '--new_layer', join(dir, 'layer.tar'), '--new_tag', name]);
}

const digestOf = async (image) => (await execa('crane', ['digest', image])).stdout;

/** An empty home, and of all programs only those that the far side needs. */
function farSide(env) {
  const bin = writeTree();
  for (const name of ['helm', 'crane']) symlinkSync(findProgram(name), join(bin, name));
  return { env: { ...env, ...cluster.env, HOME: writeTree(), PATH: bin } };
}

test('a bundle carries charts, Git sources, secrets and images across an air gap', async () => {
  const [repository, registry, mirror] = await Promise.all(
    [startHelmRepository(), startRegistry(), startRegistry()].map(during),
  );
  repository.publish('classic', '1.4.0');
  repository.publish('db');
  await Promise.all([registry.pushChart(packChart('modern')), pushImage(`${registry.host}/team/web:1`)]);
  const dependencies = [{ name: 'db', version: '1.x', repository: repository.url }];
  const git = await during(
    serveGit(
      makeGitRepository({
        ...under('chart', chartFiles('tracked', '1.0.0', { dependencies })),
        'package/secret.yaml': object('v1', 'Secret', 'token', 'stringData: {token: {{ Values.token }} }'),
      }),
    ),
  );
  const key = ageKey();
  const site = {
    images: { rewrite: [{ from: registry.host, to: `${mirror.host}/mirror` }] },
    repositories: [registry, mirror].map(({ host }) => ({ url: `oci://${host}`, plainHttp: true })),
  };
  const source = writeTree({
    'deploy/nyl-deployment.yaml':
      deployment({
        searchPath: ['../packages'],
        secretStores: { default: { type: 'Sops', path: 'secrets.yaml' } },
        environments: { site, unused: { searchPath: [] } },
      }) +
      application('web', { package: 'web' }) +
      application(
        'token',
        `{package: "git+${git.url}//package?ref=main", values: {token: {{ Secrets.default.get("token") }} }}`,
      ),
    'deploy/secrets.yaml': encrypt({ token: 'a: b #c' }, key),
    'packages/web/all.yaml':
      helmChart({ repository: repository.url, chart: 'classic', version: '^1' }) +
      helmChart({ repository: `oci://${registry.host}/charts`, chart: 'modern' }) +
      helmChart({ repository: git.url, chart: 'chart' }) +
      object(
        'v1',
        'PodTemplate',
        'web',
        `template: {spec: {containers: [{name: web, image: "${registry.host}/team/web:1"}]}}`,
      ),
  });
  const [path, file, env] = [join(source, 'deploy'), join(writeTree(), 'platform.tgz'), ['--env', 'site']];

  const expected = await template(path, env, { env: key.env });
  const printed = await succeed(['bundle', path, ...env, '--with-images', '-o', file]);
  const sha256 = createHash('sha256').update(readFileSync(file)).digest('hex');
  expect(printed).toBe(`${sha256}  ${file}\n`);
  const imageDigest = await digestOf(`${registry.host}/team/web:1`);
  await Promise.all([repository, registry, git].map((server) => server.stop()));
  rmSync(source, { recursive: true });

  const [far, flags, mirrored] = [farSide(key.env), [...env, '--sha256', sha256], `${mirror.host}/mirror/team/web:1`];
  expect(await failure(['apply', file, ...env, '--sha256', '0'.repeat(64)], far)).toMatch(/another SHA-256/);
  expect(await template(file, flags, far)).toEqual(expected);
  await succeed(['images', 'push', file, ...flags], far);
  expect(await digestOf(mirrored)).toBe(imageDigest);

  await succeed(['apply', file, ...flags], far);
  const names = (await cluster.list('ConfigMap', 'default')).map(({ metadata }) => metadata.name);
  expect(names).toEqual(expect.arrayContaining(['classic-classic', 'modern-modern', 'tracked-tracked', 'tracked-db']));
  expect(atob((await cluster.get('Secret', 'default/token')).data.token)).toBe('a: b #c');
  expect((await cluster.get('PodTemplate', 'default/web')).template.spec.containers[0].image).toBe(mirrored);
  await succeed(['diff', file, ...flags, '--detailed-exitcode'], far);
  expect(await succeed(['status', file, ...flags], far)).toContain('1.4.0');
});
