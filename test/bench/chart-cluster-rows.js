// Charts at their default values, deployed by nyl and by Helmfile, each to a cluster of its own.
import { execFileSync, spawnSync } from 'node:child_process';
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { startCluster } from './cluster-rows.js';
import { run } from './measure.js';
import { checkSameObjects, kubectl } from './objects.js';
import { bareClient, bareHelm, helmfile, nyl, writeChartDeployment, writeFiles, writeHelmfile } from './tools.js';
import { releasesIn, writeCharts } from './workloads.js';

/** No Pod runs in these clusters, so a hook Job would never end, and a webhook never answer. */
const NEEDS_PODS = /^kind: (Job|\w+WebhookConfiguration|APIService)$/m;
const LARGE_CHART_BYTES = 500_000;
const KINDS = 'serviceaccounts,configmaps,services,deployments,statefulsets,daemonsets,clusterroles,crds';

function deployableReleases({ dir, charts }, withLargeCrds) {
  const releases = releasesIn(charts ?? writeCharts(join(dir, 'charts')), join(dir, 'unpacked'));
  const isDeployable = ({ chart }) => {
    const args = ['template', chart, '--include-crds', '--skip-tests'];
    const output = execFileSync('helm', args, { encoding: 'utf8', maxBuffer: 2 ** 30 });
    return !NEEDS_PODS.test(output) && (withLargeCrds || output.length < LARGE_CHART_BYTES);
  };
  return releases.filter(isDeployable).map((release) => ({ ...release, values: {} }));
}

/** `reset()` gives the tool a new cluster that has only the namespaces. */
function deployer(name, command, releases, { dir, onEnd }) {
  const home = writeFiles(join(dir, `${name}-cluster`), {
    'namespaces.yaml': releases
      .map(({ namespace }) => `---\n{apiVersion: v1, kind: Namespace, metadata: {name: ${namespace}}}\n`)
      .join(''),
  });
  const env = { KUBECONFIG: join(home, 'cluster/kubeconfig'), NYL_CACHE_DIR: join(home, 'cache') };
  let stop = () => {};
  onEnd(() => stop());
  const reset = () => {
    stop();
    for (const folder of ['cluster', 'cache']) rmSync(join(home, folder), { recursive: true, force: true });
    startCluster({ dir: home, onEnd: (ending) => (stop = ending) });
    kubectl(['create', '--filename', join(home, 'namespaces.yaml')], env);
  };
  return { name, command, env, reset, stop: () => stop() };
}

/** Some charts refuse any upgrade at their default values, such as Bitnami's MariaDB without its password. */
function upgradable(releases, context) {
  const { env, reset, stop } = deployer('trial', [], releases, context);
  reset();
  const succeeds = ({ name, chart, namespace }) => {
    const args = ['upgrade', '--install', name, chart, '--namespace', namespace];
    return spawnSync('helm', args, { env: { ...process.env, ...env } }).status === 0;
  };
  const kept = releases.filter((release) => succeeds(release) && succeeds(release));
  stop();
  return kept;
}

function deployers(context, releases, withLargeCrds) {
  const { dir } = context;
  writeChartDeployment(join(dir, 'nyl'), releases);
  writeHelmfile(join(dir, 'helmfile'), releases);
  const tools = [
    deployer('nyl', nyl('apply', join(dir, 'nyl'), '--no-wait', '--yes'), releases, context),
    deployer('helmfile', helmfile(join(dir, 'helmfile'), 'sync'), releases, context),
  ];
  return { tools, what: `${releases.length} charts at default values${withLargeCrds ? ', with large CRDs' : ''}` };
}

/** Generated values differ, so only the objects' names are compared. */
function sameNames(tools) {
  const namesIn = ({ env }) =>
    kubectl(['get', KINDS, '--all-namespaces', '--output=name'], env)
      .trim()
      .split('\n')
      .filter((name) => !/\/(default|kube-root-ca\.crt)$/.test(name))
      .map((name) => ({ kind: 'Object', metadata: { name } }));
  return checkSameObjects(tools.map((tool) => [tool.name, namesIn(tool)]));
}

/** The least that a tool can do if it renders and checks everything before its first write. */
async function floor(context, releases) {
  const { dir } = context;
  const objects = join(dir, 'objects.json');
  await run(nyl('template', join(dir, 'nyl'), '--output=json'), { output: objects });
  const [, , render, helmDir] = bareHelm(join(dir, 'helm'), releases);
  const send = bareClient(join(dir, 'floor-cluster/cluster'), objects);
  const tool = deployer('floor', ['sh', '-c', `${render} && exec "$@"`, helmDir, ...send], releases, context);
  return { ...tool, name: 'bare Helm, then a bare client' };
}

async function first(context, withLargeCrds) {
  const releases = deployableReleases(context, withLargeCrds);
  const { tools, what } = deployers(context, releases, withLargeCrds);
  tools.push(await floor(context, releases));
  const goals = [undefined, { faster: 2 }];
  return {
    title: `First apply of ${what}`,
    contenders: tools.map((tool, index) => ({ ...tool, before: tool.reset, goal: goals[index] })),
    check: sameNames,
  };
}

async function unchanged(context) {
  const { tools, what } = deployers(context, upgradable(deployableReleases(context, true), context), true);
  for (const tool of tools) {
    tool.reset();
    await run(tool.command, { output: join(context.dir, 'first-apply'), env: tool.env });
  }
  const [ours, theirs] = tools;
  return {
    title: `Apply with no change of ${what}`,
    contenders: [
      { ...ours, caches: true },
      { ...theirs, goal: { faster: 15 } },
      { ...ours, name: 'nyl diff', command: nyl('diff', join(context.dir, 'nyl')), caches: true },
    ],
    check: () => sameNames(tools),
  };
}

export const chartClusterRows = {
  'charts-first': (context) => first(context, false),
  'crds-first': (context) => first(context, true),
  'charts-unchanged': unchanged,
};
