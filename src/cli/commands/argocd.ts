import type { Command } from 'commander';
import type { HandoverResult } from '../../api/argocd.js';
import { type JsonObject, stringAt } from '../../model/json.js';
import { ask, interruption, isInteractive } from '../deploying.js';
import { type CommonFlags, examples, toOptions, withCommonFlags } from '../flags.js';
import { print, terminalReporter } from '../terminal.js';

interface HandoverFlags extends CommonFlags {
  dryRun?: boolean;
  yes?: boolean;
}

const api = () => import('../../api/argocd.js');

async function printYaml(manifests: readonly JsonObject[]): Promise<void> {
  const { writeYaml } = await import('../../model/yaml/write.js');
  await print(manifests.map((manifest) => `---\n${writeYaml(manifest)}`).join(''));
}

function describeHandover({ handedOver, leftAlone }: HandoverResult, verb: string): string {
  const address = (manifest: JsonObject) => ['namespace', 'name'].map((key) => stringAt(manifest, 'metadata', key));
  return [
    ...handedOver.map(({ name, manifest }) => `${name}: ${verb} to ArgoCD as ${address(manifest).join('/')}\n`),
    ...leftAlone.map(({ name, reason }) => `${name}: left alone, as ${reason}\n`),
  ].join('');
}

function withApplicationFlags(command: Command): Command {
  return withCommonFlags(
    command
      .option('--repo <url>', 'the repository that ArgoCD clones (default: the Git remote "origin")')
      .option('--revision <ref>', 'the branch, tag or commit that it follows (default: the current branch)')
      .option('--source-path <dir>', "the deployment's folder in that repository (default: its folder in the checkout)")
      .option('--project <name>', 'the ArgoCD project (default: default)')
      .option('--argocd-namespace <name>', 'the namespace that ArgoCD runs in (default: argocd)')
      .option('--server <url>', "the cluster's address in ArgoCD (default: the one that ArgoCD runs in)")
      .option('--name-prefix <text>', 'put this before the name of each Application'),
  );
}

function addHandover(argocd: Command): void {
  const command = argocd
    .command('handover')
    .description('Create those Applications, and leave the applied objects to ArgoCD')
    .option('--argocd-context <name>', 'the kubeconfig context of ArgoCD, if it runs in another cluster')
    .option('--dry-run', 'check everything, and write nothing')
    .option('-y, --yes', 'do not ask first')
    .addHelpText('after', examples('nyl argocd handover --env prod'));

  withApplicationFlags(command).action(async (path: string | undefined, flags: HandoverFlags) => {
    const askFirst = (plan: HandoverResult) => ask(describeHandover(plan, 'will be handed over'), 'Hand over');
    const confirm = !flags.yes && isInteractive() ? askFirst : undefined;
    const result = await (await api()).argocdHandover({ ...toOptions(path, flags), confirm, signal: interruption() });
    await print(describeHandover(result, flags.dryRun ? 'would be handed over' : 'handed over'));
  });
}

export function addArgocd(program: Command): void {
  const argocd = program
    .command('argocd')
    .description('Run a deployment under ArgoCD')
    .addHelpText('after', examples('nyl argocd apps --env prod', 'nyl argocd handover --env prod'));

  argocd
    .command('plugin')
    .description("Print the ConfigManagementPlugin for the repo server's sidecar")
    .addHelpText('after', examples('nyl argocd plugin > /home/argocd/cmp-server/config/plugin.yaml'))
    .action(async () => {
      const [{ argocdPlugin }, { writeYaml }] = await Promise.all([api(), import('../../model/yaml/write.js')]);
      await print(writeYaml(argocdPlugin()));
    });

  argocd
    .command('generate')
    .description('Render one application as the plugin; ArgoCD runs this')
    .addHelpText('after', examples('ARGOCD_ENV_NYL_ENV=prod ARGOCD_ENV_NYL_APP=web nyl argocd generate'))
    .action(async () => printYaml(await (await api()).argocdGenerate({ reporter: terminalReporter(false) })));

  const apps = argocd
    .command('apps')
    .description('Print an ArgoCD Application for each application')
    .addHelpText('after', examples('nyl argocd apps --env prod --repo https://git.example.com/platform.git'));
  withApplicationFlags(apps).action(async (path: string | undefined, flags: CommonFlags) =>
    printYaml(await (await api()).argocdApps(toOptions(path, flags))),
  );

  addHandover(argocd);
}
