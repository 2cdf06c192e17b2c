import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { root } from '../../bin/dev/paths.js';
import { run } from './measure.js';
import { checkSameObjects, kubectl } from './objects.js';
import { bareClient, helmfile, nyl, writeDeployment, writeFiles, writeHelmfile } from './tools.js';
import { serviceValues, times, writeServices } from './workloads.js';

const ROUND_TRIP_MS = 30;
const RELEASES = times(25, (index) => ({
  name: `group-${index}`,
  values: { services: times(5, (each) => serviceValues(index * 5 + each)) },
}));

/** Each row has a cluster of its own, so that it does not pay for the objects of another. */
export function startCluster({ dir, onEnd }) {
  // Controllers would compete for the CPU with the tool that is timed.
  const env = { ...process.env, WORKLOADS: 'off' };
  const control = (verb) =>
    execFileSync(join(root, 'test/support/test-cluster'), [verb, join(dir, 'cluster')], { env });
  onEnd(() => control('down'));
  control('up');
  return { KUBECONFIG: join(dir, 'cluster/kubeconfig') };
}

/** The same cluster behind a TCP proxy that holds back each direction for half the round trip. */
async function fromAfar({ dir, onEnd }, env) {
  const kubeconfig = readFileSync(env.KUBECONFIG, 'utf8');
  const [address, port] = /127\.0\.0\.1:(\d+)/.exec(kubeconfig);
  const relay = (from, to) => {
    from.on('data', (chunk) => setTimeout(() => to.write(chunk), ROUND_TRIP_MS / 2));
    from.on('close', () => setTimeout(() => to.end(), ROUND_TRIP_MS / 2));
    from.on('error', () => to.destroy());
  };
  const proxy = createServer({ noDelay: true }, (client) => {
    const server = connect({ host: '127.0.0.1', port: Number(port), noDelay: true });
    relay(client, server);
    relay(server, client);
  });
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  onEnd(() => proxy.close());
  writeFiles(dir, { 'cluster/afar': kubeconfig.replace(address, `127.0.0.1:${proxy.address().port}`) });
  return { KUBECONFIG: join(dir, 'cluster/afar') };
}

/** The tools. `place(namespace)` makes that namespace, and points the tool's 500 objects at it. */
function deployers(dir, env) {
  const { loopChart } = writeServices(join(dir, 'nyl'));
  const [manifests, objects] = [join(dir, 'manifests.yaml'), join(dir, 'objects.json')];
  const deployment = (path, namespace) => {
    writeServices(path);
    return writeDeployment(
      path,
      RELEASES.map((each) => ({ ...each, namespace, package: './loop-package' })),
      namespace,
    );
  };
  const render = (namespace, output, ...flags) =>
    run(nyl('template', deployment(join(dir, 'ready'), namespace), ...flags), { output });
  const deployer = (name, commands, write) => ({
    name,
    env,
    ...commands,
    async place(namespace) {
      this.namespace = namespace;
      kubectl(['create', 'namespace', namespace], env);
      await write(namespace);
    },
  });
  return [
    // No Pod ever runs in this cluster, and neither peer waits for one.
    deployer(
      'nyl',
      { command: nyl('apply', join(dir, 'nyl'), '--no-wait', '--yes'), diff: nyl('diff', join(dir, 'nyl')) },
      (namespace) => deployment(join(dir, 'nyl'), namespace),
    ),
    deployer(
      'kubectl',
      {
        command: ['kubectl', 'apply', '--server-side', '--validate=false', '-f', manifests],
        diff: ['kubectl', 'diff', '--server-side', '--concurrency=32', '-f', manifests],
      },
      (namespace) => render(namespace, manifests),
    ),
    deployer('helmfile', { command: helmfile(join(dir, 'helmfile'), 'sync') }, (namespace) =>
      writeHelmfile(
        join(dir, 'helmfile'),
        RELEASES.map((each) => ({ ...each, namespace, chart: loopChart })),
      ),
    ),
    deployer('bare-client', { command: bareClient(join(dir, 'cluster'), objects) }, (namespace) =>
      render(namespace, objects, '--output=json'),
    ),
  ];
}

function sameInCluster(results) {
  const live = ({ namespace, env }) => {
    const kinds = 'serviceaccounts,configmaps,services,deployments';
    const { items } = JSON.parse(kubectl(['get', kinds, '--namespace', namespace, '--output=json'], env));
    const ours = items.filter(({ metadata }) => metadata.name.startsWith('web-'));
    return ours.map(({ kind, metadata: { name }, spec, data }) => ({ kind, metadata: { name }, spec, data }));
  };
  return checkSameObjects(results.map((result) => [result.name, live(result)]));
}

async function applied(tools, dir) {
  for (const tool of tools) {
    await tool.place(tool.name);
    await run(tool.command, { output: join(dir, 'first-apply'), env: tool.env });
  }
  return tools;
}

const withGoals = (tools, goals) =>
  tools.map((tool) => ({ ...tool, goal: goals[tool.name] && { faster: goals[tool.name] } }));

async function afar(context, title, commandOf) {
  const near = startCluster(context);
  const tools = await applied(deployers(context.dir, near).slice(0, 2), context.dir);
  const env = await fromAfar(context, near);
  return {
    title: `${title}, ${ROUND_TRIP_MS} ms away`,
    contenders: withGoals(tools, { kubectl: 8 }).map((tool) => ({ ...tool, command: commandOf(tool), env })),
    // The proxy runs in this process, which the check blocks.
    check: () => sameInCluster(tools),
  };
}

export const clusterRows = {
  first(context) {
    const tools = withGoals(deployers(context.dir, startCluster(context)), { helmfile: 5, kubectl: 1.1 });
    return {
      title: 'First apply',
      contenders: tools.map((tool) => ({ ...tool, before: (round) => tool.place(`${tool.name}-${round}`) })),
      check: () => sameInCluster(tools),
    };
  },

  async unchanged(context) {
    const tools = await applied(deployers(context.dir, startCluster(context)).slice(0, 3), context.dir);
    return {
      title: 'Apply with no change',
      contenders: withGoals(tools, { helmfile: 40, kubectl: 3 }),
      check: sameInCluster,
    };
  },

  'far-apply': (context) => afar(context, 'Apply with no change', ({ command }) => command),
  'far-diff': (context) => afar(context, 'Diff', ({ diff }) => diff),
};
