import { readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { during, refusal } from '../sources/support.js';
import { startHelmRepository } from '../support/charts.js';
import { writeTree } from '../support/files.js';
import { application, configMap, deployment, helmChart, packageMetadata, packageUse } from '../support/manifests.js';
import { LOGIN } from '../support/registry.js';
import { bundled, expectSame, objectsAt } from './support.js';

test('a package is bundled alone, without values, and works as a reference and inside another bundle', async () => {
  const repository = await during(startHelmRepository());
  repository.publish('db');
  const parameters = {
    type: 'object',
    required: ['name'],
    properties: { name: { type: 'string' }, db: { type: 'boolean', default: false } },
  };
  const source = writeTree({
    'web/nyl-package.yaml': packageMetadata({ parameters }),
    'web/a.yaml': `${configMap('{{ Values.name }}')}${packageUse({ package: '../lib' })}{% if Values.db %}
---
apiVersion: templating.nyl/v1
kind: HelmChart
spec:
  repository: ${repository.url}
  chart: db
  values:
    version: unrelated
{% endif %}`,
    'lib/a.yaml': configMap('lib'),
  });
  const { file } = await bundled(join(source, 'web'), { name: 'web.tar' });
  rmSync(source, { recursive: true });
  await repository.stop();
  expect(await objectsAt(file, { set: ['name=alone'] })).toHaveLength(2);

  const dir = writeTree({
    'nyl-deployment.yaml':
      deployment() + application('app', { package: './vendor/web.tar', values: { name: 'mine', db: true } }),
    'vendor/web.tar': readFileSync(file),
  });
  expect((await objectsAt(dir)).map(({ metadata }) => metadata.name)).toEqual(['mine', 'lib', 'db-db']);
  const outer = await expectSame(dir, [{}]);
  const misuse = writeTree({ 'nyl-deployment.yaml': deployment() + application('app', { package: outer.file }) });
  expect(await refusal(objectsAt(misuse))).toMatch(/bundle of a deployment, not of a package/);
});

test('a package with no schema is bundled with stubs for the values that it misses', async () => {
  const data = '{a: {{ Values.image.tag }}, b: {{ Values.host | required("give a host") }} }';
  const { file } = await bundled(writeTree({ 'a.yaml': configMap('a', data) }));
  expect((await objectsAt(file, { set: ['image.tag=x', 'host=y'] }))[0].data).toEqual({ a: 'x', b: 'y' });
});

test('a package of Applications is bundled alone, with the names that it looks up beside it', async () => {
  const source = writeTree({
    'stack/a.yaml': application('{{ Values.name }}', { package: 'web' }).replace('}}}', '}} }'),
    'web/a.yaml': configMap('{{ Application.name }}'),
  });
  const { file } = await bundled(join(source, 'stack'));
  rmSync(source, { recursive: true });
  const dir = writeTree({
    'nyl-deployment.yaml':
      deployment({ environments: { prod: {} } }) + packageUse({ package: file, values: { name: 'shop' } }),
  });
  expect(await objectsAt(dir, { env: 'prod' })).toMatchObject([{ metadata: { name: 'shop' } }]);
});

test('a package is bundled with the search path and logins around it, and keeps its own sources in an outer bundle', async () => {
  const repository = await during(startHelmRepository({ login: LOGIN }));
  repository.publish('db');
  const repositories = [{ url: repository.url, ...LOGIN }];
  const uses = (releaseName) =>
    helmChart({ repository: repository.url, chart: 'db', version: '^1', releaseName }) + packageUse({ package: 'lib' });
  const source = writeTree({
    'nyl-deployment.yaml': deployment({ searchPath: ['shared'], repositories }),
    'packages/web/a.yaml': uses('inner'),
    'shared/lib/a.yaml': configMap('inner-lib'),
  });
  const { file, files } = await bundled(join(source, 'packages/web'));
  expect(Object.keys(files).join()).not.toContain('nyl-deployment');
  repository.publish('db', '1.1.0');
  const dir = writeTree({
    'nyl-deployment.yaml': deployment({ searchPath: ['.'], repositories }) + application('app', { package: './app' }),
    'app/a.yaml': uses('outer') + packageUse({ package: file }),
    'lib/a.yaml': configMap('outer-lib'),
  });
  const objects = await objectsAt((await expectSame(dir, [{}])).file);
  expect(Object.fromEntries(objects.map(({ metadata, data }) => [metadata.name, data.version]))).toEqual({
    'inner-db': '1.0.0',
    'outer-db': '1.1.0',
    'inner-lib': undefined,
    'outer-lib': undefined,
  });
});
