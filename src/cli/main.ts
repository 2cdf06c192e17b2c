import { formatError } from '../model/errors.js';
import { Redactor } from '../model/redactor.js';
import { createProgram } from './program.js';
import { printError } from './terminal.js';

// Libraries' deprecation notices say nothing to a user of the command.
process.noDeprecation = true;

async function fail(error: unknown): Promise<never> {
  // The library has already taken the run's secrets out of what it throws.
  await printError(formatError(new Redactor().scrub(error)));
  // Downloads and programs that are still under way have nobody left to report to.
  process.exit(1);
}

process.on('uncaughtException', (error) => fail(new Error(error.name)));
// Node would first free all its memory piece by piece.
process.on('beforeExit', () => process.exit());
createProgram(process.argv[2]).parseAsync().catch(fail);
