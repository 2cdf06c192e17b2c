import type { Command } from 'commander';
import { type CommonFlags, examples, toOptions, withCommonFlags } from '../flags.js';

export function addExec(program: Command): void {
  const command = program
    .command('exec')
    .description("Run a command with KUBECONFIG set for the deployment's cluster")
    .usage('[options] [path] -- <command...>')
    .addHelpText('after', examples('nyl exec --env prod -- kubectl get pods', 'nyl exec ./platform -- k9s'));

  withCommonFlags(command)
    .argument('[command...]', 'the program and its arguments')
    .action(async (_path: unknown, _command: unknown, flags: CommonFlags) => {
      // Commander drops the "--", which alone tells the path from the command.
      const separator = process.argv.indexOf('--');
      const words = separator < 0 ? [] : process.argv.slice(separator + 1);
      const [path, ...extra] = command.args.slice(0, command.args.length - words.length);
      if (extra.length > 0) command.error('error: put "--" before the command');
      const { exec } = await import('../../api/exec.js');
      process.exitCode = await exec({ ...toOptions(path, flags), command: words });
    });
}
