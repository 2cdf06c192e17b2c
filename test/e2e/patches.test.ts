import { expect, test } from 'vitest';
import { failure, template } from '../support/cli.js';
import { writeTree } from '../support/files.js';
import { application, chart, deployment, helmChart, object, packageUse } from '../support/manifests.js';

const addEnv = (name, target) => [{ target, merge: { spec: { containers: [{ name: 'app', env: [{ name }] }] } } }];

const project = (patches) =>
  writeTree({
    'nyl-deployment.yaml': deployment() + application('shop', { package: './outer', namespace: 'shop', patches }),
    'outer/use.yaml':
      packageUse({ package: '../inner', patches: addEnv('PACKAGE', { kind: 'Pod' }) }) +
      object('v1', 'Pod', 'other', 'spec: {containers: [{name: app}]}'),
    'inner/chart.yaml': helmChart({
      repository: '../charts',
      chart: 'web',
      patches: [
        ...addEnv('CHART', { name: 'web', namespace: 'shop' }),
        { target: { kind: 'Pod' }, json: [{ op: 'add', path: '/spec/tolerations/-', value: { key: 'gpu' } }] },
      ],
    }),
    ...chart(
      'web',
      object('v1', 'Pod', 'web', 'spec: {containers: [{name: app, image: web}], tolerations: [{key: own}]}'),
    ),
  });

test('patches apply from the inside out, each to what its owner produced', async () => {
  const objects = await template(project(addEnv('APPLICATION', { kind: 'Pod' })));
  const specs = Object.fromEntries(objects.map(({ metadata, spec }) => [metadata.name, spec]));
  expect(specs).toEqual({
    web: {
      containers: [
        { name: 'app', image: 'web', env: [{ name: 'APPLICATION' }, { name: 'PACKAGE' }, { name: 'CHART' }] },
      ],
      tolerations: [{ key: 'own' }, { key: 'gpu' }],
    },
    other: { containers: [{ name: 'app', env: [{ name: 'APPLICATION' }] }] },
  });
});

test('a patch that matches nothing fails the run at its line', async () => {
  const message = await failure(['template', project(addEnv('A', { name: 'wev' }))]);
  expect(message).toMatch(/matches nothing.*nyl-deployment.yaml:10.*application "shop".*did you mean "web"/s);
});
