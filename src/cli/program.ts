import { Command } from 'commander';
import manifest from '../../package.json' with { type: 'json' };
import { addApply } from './commands/apply.js';
import { addArgocd } from './commands/argocd.js';
import { addBundle } from './commands/bundle.js';
import { addCache } from './commands/cache.js';
import { addCheck } from './commands/check.js';
import { addCompletion } from './commands/completion.js';
import { addDelete } from './commands/delete.js';
import { addDiff } from './commands/diff.js';
import { addExec } from './commands/exec.js';
import { addExplain } from './commands/explain.js';
import { addHistory } from './commands/history.js';
import { addImages } from './commands/images.js';
import { addImport } from './commands/import.js';
import { addInit } from './commands/init.js';
import { addLock } from './commands/lock.js';
import { addOutdated } from './commands/outdated.js';
import { addPublish } from './commands/publish.js';
import { addRollback } from './commands/rollback.js';
import { addShow } from './commands/show.js';
import { addStatus } from './commands/status.js';
import { addTemplate } from './commands/template.js';
import { addValues } from './commands/values.js';
import { examples } from './flags.js';

const COMMANDS = new Map(
  Object.entries({
    template: addTemplate,
    check: addCheck,
    values: addValues,
    explain: addExplain,
    diff: addDiff,
    apply: addApply,
    status: addStatus,
    history: addHistory,
    rollback: addRollback,
    delete: addDelete,
    lock: addLock,
    outdated: addOutdated,
    bundle: addBundle,
    publish: addPublish,
    show: addShow,
    images: addImages,
    exec: addExec,
    argocd: addArgocd,
    init: addInit,
    import: addImport,
    cache: addCache,
    completion: addCompletion,
  }),
);

/** If `wanted` names a command, the others are left out, which saves 3 ms. Only `completion` needs them. */
export function createProgram(wanted = ''): Command {
  const program = new Command('nyl')
    .description('Render, check, bundle and apply Kubernetes deployments.')
    .version(manifest.version)
    .enablePositionalOptions()
    .showSuggestionAfterError()
    .showHelpAfterError('hint: add --help to see the usage')
    .addHelpText(
      'after',
      examples('nyl init', 'nyl template --env prod', 'nyl diff --env prod', 'nyl apply --env prod'),
    );
  const only = wanted === 'completion' ? undefined : COMMANDS.get(wanted);
  for (const add of only ? [only] : COMMANDS.values()) add(program);
  return program;
}
