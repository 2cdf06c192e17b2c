import { mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { execa } from '../../system/execa.js';
import { MAX_RUN_MS, type RunResult } from '../../system/programs.js';

const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP', 'SIGQUIT'] as const;

// It is told each process group that starts and ends. Its input closes when nyl ends, even by SIGKILL.
const WATCHDOG = `
groups=' '
while read -r event id; do
  if [ "$event" = start ]; then groups="$groups$id "; else groups="\${groups%% $id *} \${groups#* $id }"; fi
done
for id in $groups; do kill -s KILL -- "-$id"; done
rm -rf "$1"`;

/** A folder of mode 0700 for decrypted secrets, and the programs that work in it. Both go on every exit. */
export class PrivateFolder {
  readonly path = realpathSync(mkdtempSync(join(tmpdir(), 'nyl-import-')));
  readonly #groups = new Set<number>();
  readonly #watchdog = execa('sh', ['-c', WATCHDOG, 'sh', this.path], {
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
    reject: false,
  });

  constructor() {
    for (const signal of SIGNALS) process.on(signal, this.#interrupted);
    process.on('exit', this.remove);
  }

  /** Runs a program in a process group of its own, with exactly this environment. */
  async run(program: string, args: readonly string[], cwd: string, env: NodeJS.ProcessEnv): Promise<RunResult> {
    const child = execa(program, args, {
      cwd,
      env,
      extendEnv: false,
      input: '',
      detached: true,
      timeout: 3 * MAX_RUN_MS,
      maxBuffer: 2 ** 29,
      reject: false,
    });
    const { pid } = child;
    if (pid) this.#track('start', pid);
    const { exitCode = 1, stdout = '', stderr = '' } = await child;
    if (pid) this.#track('end', pid);
    return { exitCode, stdout, stderr };
  }

  readonly remove = (): void => {
    for (const signal of SIGNALS) process.off(signal, this.#interrupted);
    process.off('exit', this.remove);
    for (const group of this.#groups) {
      try {
        process.kill(-group, 'SIGKILL');
      } catch {
        // It has ended by itself.
      }
    }
    rmSync(this.path, { recursive: true, force: true, maxRetries: 5 });
    this.#watchdog.kill();
  };

  #track(event: 'start' | 'end', group: number): void {
    this.#groups[event === 'start' ? 'add' : 'delete'](group);
    if (!this.#watchdog.killed) this.#watchdog.stdin.write(`${event} ${group}\n`);
  }

  readonly #interrupted = (signal: NodeJS.Signals): void => {
    this.remove();
    if (process.listenerCount(signal) === 0) process.kill(process.pid, signal);
  };
}
