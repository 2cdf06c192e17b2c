import type { Command } from 'commander';
import type { ResultFormat } from '../../api/deploy.js';
import { printResult, withPlanFlags } from '../deploying.js';
import { type CommonFlags, examples, outputOption, toOptions, withCommonFlags } from '../flags.js';

interface Flags extends CommonFlags {
  output: ResultFormat;
  detailedExitcode?: boolean;
}

export function addDiff(program: Command): void {
  const command = program
    .command('diff')
    .description('Show what apply would do')
    .addOption(outputOption('text', 'json', 'markdown'))
    .option('--detailed-exitcode', 'exit with 2 if there are changes')
    .addHelpText('after', examples('nyl diff --env prod', 'nyl diff --env prod --prune -o markdown > comment.md'));

  withCommonFlags(withPlanFlags(command)).action(async (path: string | undefined, flags: Flags) => {
    const { diff } = await import('../../api/deploy.js');
    const { changed } = await printResult(diff(toOptions(path, flags)), flags.output);
    if (changed && flags.detailedExitcode) process.exitCode = 2;
  });
}
