import type { Command } from 'commander';
import { displayPath } from '../../model/errors.js';
import { examples } from '../flags.js';
import { print, printError } from '../terminal.js';

export function addInit(program: Command): void {
  program
    .command('init')
    .description('Start a deployment or a package')
    .argument('[dir]', 'the folder to write into', '.')
    .option('--package', 'start a package, not a deployment')
    .addHelpText('after', examples('nyl init platform', 'nyl init --package packages/api'))
    .action(async (path: string, flags: { package?: boolean }) => {
      const { init } = await import('../../api/init.js');
      const files = await init({ ...flags, path });
      await print(files.map((file) => `${displayPath(file)}\n`).join(''));
      await printError(`hint: see it rendered with \`nyl template ${path}\``);
    });
}
