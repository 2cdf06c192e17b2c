import { expect, test } from 'vitest';
import { withoutRepositoryPasswords, withoutUrlPasswords } from '../../src/bundle/strip-passwords.js';
import { during, refusal } from '../sources/support.js';
import { chartFiles, startHelmRepository, under } from '../support/charts.js';
import { writeTree } from '../support/files.js';
import { makeGitRepository, serveGit } from '../support/git.js';
import { application, configMap, deployment, helmChart, packageUse } from '../support/manifests.js';
import { bundled, expectSame } from './support.js';

const login = { username: 'me', password: 'hunter2' };
const withLogin = ({ url }) => url.replace('//', '//me:hunter2@');

test('no password that is written in the deployment or in a URL is bundled', async () => {
  const repository = await during(startHelmRepository({ login }));
  for (const name of ['plain', 'signed', 'db']) repository.publish(name);
  const git = await during(serveGit(makeGitRepository({ 'a.yaml': configMap('git') }), { login }));
  const dependencies = [{ name: 'db', version: '1.0.0', repository: withLogin(repository) }];
  const dir = writeTree({
    'nyl-deployment.yaml':
      deployment({ valuesFiles: ['values.yaml'], repositories: [{ url: repository.url, ...login }] }) +
      application('app', '{package: ./app, values: {{ Values }} }'),
    'values.yaml': `charts: ${repository.url}?sig=hunter2`,
    'app/a.yaml':
      helmChart({ repository: repository.url, chart: 'plain' }) +
      helmChart('{repository: {{ Values.charts }}, chart: signed}') +
      helmChart({ repository: '.', chart: 'c' }) +
      packageUse({ package: `git+${withLogin(git)}?ref=main` }),
    ...under('app/c', chartFiles('c', '1.0.0', { dependencies })),
  });
  expect(JSON.stringify((await expectSame(dir, [{}])).files)).not.toContain('hunter2');
});

test('a bundle is not written if its objects need such a password', async () => {
  const repository = await during(startHelmRepository({ login }));
  repository.publish('demo');
  const url = withLogin(repository);
  const dir = writeTree({
    'nyl-deployment.yaml': deployment() + application('app', { package: './app' }),
    'app/a.yaml': helmChart({ repository: url, chart: 'demo', values: { text: url } }),
  });
  expect(await refusal(bundled(dir))).toMatch(
    /comes out differently.*app\/a.yaml were left out; take them from a secret/s,
  );
});

test.each([
  ['{repositories: [{username: me, password: a b}], values: {password: kept}}', 'a b', '""'],
  ['{environments: {other: {repositories: [{password: "x\\ty"}]}}}', '"x\\ty"', '""'],
  ['{repositories: [{username: me, password: !!binary cHc=}]}', 'cHc=', '""'],
  ['{values: {p: &p 123}, repositories: [{password: *p}]}', '123', '""'],
  ['{repositories: [&a {password: p4}, {<<: *a}]}', 'p4', '""'],
  ['{repositories: [{username: token}, {username: me, password: {store: s, key: k}}]}', 'token', '""'],
  ['{repositories: [{url: "https://me:pw@host"}]}', 'me:pw@', ''],
  ['\r\n  repositories:\r\n  - password: |\r\n      pw\r\n  prune: true', '|\r\n      pw', '""\r\n'],
])('in the deployment %j, %j is taken out', (spec, secret, rest) => {
  const text = `\uFEFF# é\nspec: ${spec}\n---\n{% if a %}: {{ [ }}`;
  expect(withoutRepositoryPasswords(text)).toBe(text.replace(secret, rest));
});

test.each([
  ['package: git+https://me:pw@host/a.git?ref=v1', 'me:pw@'],
  [`repository: "https://${'t'.repeat(40)}@host"`, `${'t'.repeat(40)}@`],
  ['repository: https://me:pw@host?sig={{ Values.sig }}', 'me:pw@'],
  ['repository: https://me:{{ Values.password }}@host', ''],
  ['repository: https://me@host?page=1', ''],
  ['webhook: https://me:pw@host', ''],
])('from %j, which no rendering used, %j is taken out', (text, secret) => {
  expect(withoutUrlPasswords(text, new Set())).toBe(text.replace(secret, ''));
});
