// Plants secrets, runs every command at full verbosity, and looks for them wherever they must not be.
import { chmodSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { execaSync } from 'execa';
import { expect, test } from 'vitest';
import { createProgram } from '../../src/cli/program.js';
import { findProgram } from '../../src/system/programs.js';
import { during } from '../sources/support.js';
import { startHelmRepository } from '../support/charts.js';
import { nyl } from '../support/cli.js';
import { crd, useCluster } from '../support/cluster.js';
import { readTree, writeTree } from '../support/files.js';
import { application, chart, configMap, deployment, helmChart, object } from '../support/manifests.js';
import { startRegistry } from '../support/registry.js';
import { ageKey, encrypt } from '../support/sops.js';

const cluster = useCluster();

const [FIRST, ROTATED, LOGIN] = ['Kanary7/first+x9Qz', 'Kanary8/second+w3Rv', 'Kanary9/login+u5Tp'];
const key = ageKey();

/** Text that gives a secret away: its start in any letter case, base64 at each offset, and hexadecimal. */
const traces = (secret) => [
  secret.slice(0, 7).toLowerCase(),
  ...[0, 1, 2].map((skip) => btoa(secret.slice(skip)).slice(0, 12).toLowerCase()),
  Buffer.from(secret).toString('hex'),
];
const TRACES = [...[FIRST, ROTATED, LOGIN].flatMap(traces), 'age-secret-key-'];
const leaksIn = (text) => TRACES.filter((trace) => text.toLowerCase().includes(trace));

/** Variables that make one of nyl's libraries log. A CI job may set them for another program. */
const LIBRARY_DEBUGGING = { LOG_TOKENS: '1', LOG_STREAM: 'stdout', NODE_DEBUG: 'execa', DEBUG: '*' };

const FAULTS = {
  yaml: 'a: {{ Values.secret }}\n b: [',
  template: '{{ fail(Values.secret | upper) }}',
  chart: helmChart('{repository: ../charts, chart: failing, values: {secret: {{ Values.secret }} } }'),
  server: object('v1', 'ConfigMap', 'bad', '  labels:\n    a: {{ (Values.secret | urlencode) ~ "!" }}'),
};

const source = (repository, secret) => ({
  'nyl-deployment.yaml':
    deployment({
      values: { fault: '' },
      secretStores: { default: { type: 'Sops', path: 'secrets.yaml' } },
      repositories: [{ url: repository.url, username: 'robot', password: { store: 'default', key: 'login' } }],
    }) +
    application(
      'app',
      '{package: ./app, valuesFiles: [layer.yaml], values: {secret: {{ Secrets.default.get("secret") }}, fault: {{ Values.fault }} } }',
    ),
  'secrets.yaml': encrypt({ secret, login: LOGIN }, key),
  'layer.yaml': encrypt({ layered: secret }, key),
  'app/all.yaml':
    configMap('layered', '{a: {{ Values.layered | b64encode }} }') +
    object('v1', 'Secret', 'direct', 'stringData: {key: {{ Values.secret }} }') +
    configMap('derived', '\n  url: db://u:{{ Values.secret | urlencode }}@db\n  loud: {{ Values.secret | upper }}') +
    helmChart({ repository: repository.url, chart: 'remote' }) +
    helmChart('{repository: ../charts, chart: local, values: {secret: {{ Values.secret }} } }') +
    '{% if Values.fault %}\n---\n{% include "_" ~ Values.fault %}{% endif %}',
  ...Object.fromEntries(Object.entries(FAULTS).map(([name, text]) => [`app/_${name}`, text])),
  ...chart(
    'local',
    configMap('encoded', '{a: {{ print "u:" .Values.secret | b64enc }}, b: {{ printf "%x" .Values.secret | quote }} }'),
  ),
  ...chart('failing', '{{ fail .Values.secret }}'),
});

/** Programs that log their arguments, and the temporary files that exist while they run. */
function spies(log) {
  const script = (name) =>
    `#!/bin/sh\n{ echo "$@"; find "$TMPDIR" -type f -exec cat {} +; } >>'${log}' 2>&1\nexec '${findProgram(name)}' "$@"\n`;
  const names = ['helm', 'sops', 'git', 'crane'];
  const bin = writeTree(Object.fromEntries(names.map((name) => [name, script(name)])));
  for (const name of names) chmodSync(join(bin, name), 0o755);
  return bin;
}

test('only `template` shows a secret', { timeout: 300_000 }, async () => {
  const repository = await during(startHelmRepository({ login: { username: 'robot', password: LOGIN } }));
  repository.publish('remote');
  await cluster.namespace('argocd');
  await cluster.apply(crd('Application', 'argoproj.io', { versions: ['v1alpha1'] }));
  const [cwd, HOME, TMPDIR, out] = [
    writeTree(source(repository, FIRST)),
    writeTree(),
    writeTree(),
    writeTree({ log: '' }),
  ];
  const PATH = `${spies(join(out, 'log'))}:${process.env.PATH}`;
  const env = { ...key.env, ...cluster.env, ...LIBRARY_DEBUGGING, HOME, TMPDIR, PATH };
  const bundle = join(out, 'bundle.tgz');
  const ran = new Set();

  async function run(line, exitCode = 0, variables = {}) {
    const args = line.split(' ');
    const verbose = /^(init|cache|completion|exec|argocd (plugin|generate))/.test(line) ? [] : ['-v'];
    const result = await nyl([...args, ...verbose], { cwd, env: { ...env, ...variables } });
    ran.add(args[0]);
    expect(result.exitCode, `${line}\n${result.stderr}`).toBe(exitCode);
    const prints = /^(template|argocd generate)(?!.*--redact)/.test(line) && exitCode === 0;
    expect(leaksIn(result.stdout).length > 0, `${line}\n${result.stdout}`).toBe(prints);
    const files = [cwd, HOME, TMPDIR, out].flatMap((dir) => Object.entries(readTree(dir, 'latin1')));
    for (const [place, text] of [['stderr', result.stderr], ...files])
      expect(leaksIn(text), `${line}: ${place}`).toEqual([]);
  }

  const argo = '--repo https://git.example.com/a.git --revision main --source-path .';
  for (const line of ['lock', 'lock --check', 'outdated', 'template', 'template --redact', 'check', 'images'])
    await run(line);
  for (const line of [`bundle -o ${bundle}`, `template ${bundle}`, 'diff', 'apply', 'status', 'exec -- true'])
    await run(line);
  expect(leaksIn(gunzipSync(readFileSync(bundle)).toString('latin1'))).toEqual([]);
  await run(`images push ${bundle}`, 1);
  await run(`show ${bundle} -o json`);
  for (const line of ['values', 'values --app app -o json', 'explain Secret/direct', 'explain cm/derived data -o json'])
    await run(line);
  for (const line of ['explain cm/encoded data.a', 'show app', 'check -o json']) await run(line);
  await run('explain cm/encoded data.none', 1);

  for (const fault of ['yaml', 'template', 'chart']) {
    for (const command of ['template', 'check', 'explain cm/derived', 'images', 'diff', 'apply', `bundle -o ${bundle}`])
      await run(`${command} --set fault=${fault}`, 1);
    // These render no chart.
    for (const command of ['lock', 'values']) await run(`${command} --set fault=${fault}`, fault === 'chart' ? 0 : 1);
  }
  for (const command of ['diff -o json', 'diff -o markdown', 'apply']) await run(`${command} --set fault=server`, 1);

  for (const command of ['init --quiet', 'add --all', '-c user.name=a -c user.email=a@example.com commit --quiet -m a'])
    execaSync('git', command.split(' '), { cwd });
  writeTree(source(repository, ROTATED), cwd);
  for (const line of ['HEAD', 'HEAD -o markdown', `${bundle} -o json`, `${writeTree()} -o json`])
    await run(`diff --detailed-exitcode --base ${line}`, 2);
  for (const fault of ['yaml', 'template', 'chart']) await run(`diff --base HEAD --set fault=${fault}`, 1);
  await run('diff --summary');
  for (const line of ['diff', 'diff -o json', 'diff -o markdown', 'status -o json', 'apply -o json']) await run(line);
  for (const line of ['history', 'history -o json', 'rollback --app app --yes']) await run(line);
  for (const line of ['delete --all --dry-run', 'delete --all --yes', 'apply', 'argocd plugin']) await run(line);
  for (const line of [`argocd apps ${argo}`, 'argocd generate', `argocd handover ${argo}`]) await run(line);

  const estate = writeTree({
    ...chart('local', configMap('a', '{a: {{ toJson .Values | quote }} }')),
    'secrets.yaml': encrypt({ secret: FIRST }, key),
    'helmfile.yaml.gotmpl': `environments: {default: {secrets: [secrets.yaml]}}
---
releases: [{name: a, chart: ./charts/local, values: [{a: {{ .Values.secret | b64enc }}, b: {{ printf "%x" .Values.secret | quote }} }]}]`,
  });
  // The private copy holds secrets while it exists, so the spies stay out.
  const unwatched = { PATH: process.env.PATH };
  await run(`import helmfile ${estate} -o ${out}/refused`, 1, unwatched);
  await run(`import helmfile ${estate} -o ${out}/imported --age ${key.recipient}`, 0, unwatched);

  rmSync(bundle);
  for (const line of [`init ${writeTree()}`, 'completion bash', 'cache', 'cache clear']) await run(line);
  expect(readFileSync(join(out, 'log'), 'utf8')).toMatch(/^template --namespace/m);

  // Last, since off Linux the test is skipped from here.
  const registry = await during(startRegistry());
  const published = `oci://robot:${encodeURIComponent(LOGIN)}@${registry.host}/web`;
  const web = writeTree({
    'nyl-package.yaml': object('nyl/v1', 'PackageMetadata', 'web', '  version: 1.0.0'),
    'all.yaml': configMap('web'),
  });
  for (const line of [`publish ${web} ${published}`, `show ${published}`]) await run(`${line} --plain-http`);
  expect([...ran].sort()).toEqual(
    createProgram()
      .commands.map((command) => command.name())
      .sort(),
  );
});
