import { Argument, type Command } from 'commander';
import { completionScript, SHELLS, type Shell } from '../completion.js';
import { examples } from '../flags.js';
import { print } from '../terminal.js';

export function addCompletion(program: Command): void {
  program
    .command('completion')
    .description('Print a completion script for your shell')
    .addArgument(new Argument('<shell>').choices(SHELLS))
    .addHelpText(
      'after',
      examples('source <(nyl completion bash)', 'source <(nyl completion zsh)', 'nyl completion fish | source'),
    )
    .action((shell: Shell) => print(completionScript(program, shell)));
}
