import { accessSync, constants } from 'node:fs';
import { delimiter, resolve } from 'node:path';
import { NylError } from '../model/errors.js';
import type { Session } from '../model/session.js';
import { pathKind } from './files.js';

export const MAX_RUN_MS = 10 * 60_000;
const MAX_OUTPUT_BYTES = 256 * 1024 * 1024;

function isExecutable(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return pathKind(path) === 'file';
  } catch {
    return false;
  }
}

/** The absolute path of a program given by name or by path. */
export function findProgram(name: string): string | undefined {
  const folders = name.includes('/') ? ['.'] : (process.env.PATH ?? '').split(delimiter).filter(Boolean);
  return folders.map((folder) => resolve(folder, name)).find(isExecutable);
}

export function requireProgram(name: string, hint: string): string {
  const path = findProgram(name);
  if (!path) throw new NylError(`the program ${name} was not found`, { hint });
  return path;
}

export function helmProgram(): string {
  return requireProgram(process.env.NYL_HELM || 'helm', 'install Helm 3 or 4, or set NYL_HELM to its path');
}

export interface RunOptions {
  /** Secrets travel here or in `env`, never in arguments. */
  input?: string | Uint8Array;
  env?: Record<string, string | undefined>;
  cwd?: string;
  timeoutMs?: number;
  signal?: AbortSignal;
  /** Takes the output as it comes, in place of `stdout`. */
  onOutput?(chunk: Uint8Array): void;
}

export interface RunResult {
  exitCode: number;
  stdout: string;
  stderr: string;
}

function passTo(take: (chunk: Uint8Array) => void) {
  return function* (chunk: unknown) {
    take(chunk as Uint8Array);
    yield* [];
  };
}

/** A flag that is repeated very often, as Helm's `--api-versions` is, is shown once and counted. */
function describeArguments(args: readonly string[]): string {
  return args
    .join(' ')
    .replace(
      /(?<!\S)((--[\w-]+=)\S*)((?: \2\S*){20,})/g,
      (_, first: string, __, rest: string) => `${first} (and ${rest.split(' ').length - 1} more)`,
    );
}

/** Runs a program to its end, with no shell. A non-zero exit is a result, since only the caller can explain it. */
export async function runProgram(
  session: Session,
  program: string,
  args: readonly string[],
  { input = '', env, cwd, timeoutMs = MAX_RUN_MS, signal, onOutput }: RunOptions = {},
): Promise<RunResult> {
  const { execa } = await import('./execa.js');
  session.reporter.debug(`run ${program} ${describeArguments(args)}`);
  const result = await execa(program, args, {
    input,
    env,
    cwd,
    timeout: timeoutMs,
    cancelSignal: signal,
    maxBuffer: MAX_OUTPUT_BYTES,
    stripFinalNewline: false,
    reject: false,
    stdout: onOutput ? { binary: true, transform: passTo(onOutput) } : 'pipe',
  });
  if (result.timedOut) {
    throw new NylError(`${program} ran for more than ${timeoutMs / 1000} s and was stopped`, {
      hint: 'run with -v to see the command, and check what it waits for',
    });
  }
  if (result.isMaxBuffer) {
    throw new NylError(`${program} printed more than ${MAX_OUTPUT_BYTES / 2 ** 20} MiB and was stopped`, {
      hint: 'look for a runaway loop in its input',
    });
  }
  if (result.exitCode === undefined) {
    throw new NylError(`${program} did not finish: ${result.signal ?? result.code}`, {
      hint: 'check that it runs on this machine and has enough memory',
    });
  }
  return { exitCode: result.exitCode, stdout: result.stdout, stderr: result.stderr };
}
