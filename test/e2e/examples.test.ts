import { dirname, join } from 'node:path';
import fastGlob from 'fast-glob';
import { expect, test } from 'vitest';
import { root } from '../../bin/dev/paths.js';
import { environmentsOf } from '../../src/config/deployment-file.js';
import { failure, template } from '../support/cli.js';
import { ids } from '../support/manifests.js';

const examples = join(root, 'packages-examples');
const options = { cwd: examples, env: { SOPS_AGE_KEY_FILE: join(examples, 'demo.agekey') } };

const runs = fastGlob.sync('**/nyl-deployment.yaml', { cwd: examples }).flatMap((file) => {
  const environments = environmentsOf({ kind: 'deployment', path: join(examples, file) });
  return (environments.length > 0 ? environments.map((name) => ['--env', name]) : [[]]).map((args) => [
    dirname(file),
    args,
  ]);
});

test.each(runs)('%s %j renders', async (path, args) => {
  expect((await template(path, args, options)).length).toBeGreaterThan(0);
});

test('the shop gives its secret to both the package and the chart', async () => {
  const objects = await template('shop', ['--env', 'prod'], options);
  const [cache, storefront] = objects.filter(({ kind }) => kind === 'Secret');
  expect([atob(cache.data.password), storefront.stringData.CACHE_PASSWORD]).toEqual(['prod: #4567', 'prod: #4567']);
  expect(objects.findLast(({ kind }) => kind === 'Deployment').spec.replicas).toBe(3);
});

test('web-service needs only an image', async () => {
  expect(ids(await template('web-service', ['--set', 'image=nginx'], options))).toEqual([
    'Deployment web-service',
    'Service web-service',
  ]);
  expect(await failure(['template', 'web-service'], options)).toMatch(/Values.image is required/);
});
