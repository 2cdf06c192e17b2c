import { styleText } from 'node:util';
import type { Reporter } from '../model/session.js';

const { stdout, stderr, env } = process;

const CLEAR_LINE = '\r\x1b[K';
const SPINNER = '⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏';
const TICK_MS = 200;

export const hasColor = (stream: NodeJS.WriteStream) => stream.isTTY === true && !env.NO_COLOR && env.TERM !== 'dumb';

function write(stream: NodeJS.WriteStream, text: string | Buffer): Promise<void> {
  // The callback gets the error; without a listener it would also be thrown.
  if (stream.listenerCount('error') === 0) stream.on('error', () => {});
  return new Promise((resolve, reject) => {
    // A reader such as `head` may leave early.
    stream.write(text, (error) =>
      error && (error as NodeJS.ErrnoException).code !== 'EPIPE' ? reject(error) : resolve(),
    );
  });
}

/** One line at the foot of a terminal that names the oldest work under way. Quick work never shows. */
class StatusLine {
  readonly #tasks = new Set<{ label: string }>();
  #timer: NodeJS.Timeout | undefined;
  #ticks = 0;
  #shown = false;

  add(label: string): () => void {
    const task = { label };
    if (stderr.isTTY && env.TERM !== 'dumb') this.#timer ??= setInterval(() => this.#draw(), TICK_MS).unref();
    this.#tasks.add(task);
    return () => {
      this.#tasks.delete(task);
      if (this.#tasks.size === 0) this.clear();
    };
  }

  clear(): void {
    if (this.#shown) stderr.write(CLEAR_LINE);
    this.#shown = false;
  }

  #draw(): void {
    const [oldest] = this.#tasks;
    if (!oldest) return;
    const more = this.#tasks.size > 1 ? ` (and ${this.#tasks.size - 1} more)` : '';
    const line = `${SPINNER[this.#ticks++ % SPINNER.length]} ${oldest.label}${more}`;
    stderr.write(CLEAR_LINE + line.slice(0, (stderr.columns || 80) - 1));
    this.#shown = true;
  }
}

const status = new StatusLine();

/** Writes a result to standard output, and waits until the reader has taken it. */
export function print(text: string | Buffer): Promise<void> {
  status.clear();
  return write(stdout, text);
}

const LABEL_COLORS = { error: 'red', warning: 'yellow', hint: 'cyan' } as const;

/** Writes a line to standard error. */
export function printError(text: string): Promise<void> {
  status.clear();
  const paint = (label: string) =>
    styleText(['bold', LABEL_COLORS[label as keyof typeof LABEL_COLORS]], label, { validateStream: false });
  return write(stderr, `${hasColor(stderr) ? text.replace(/^(error|warning|hint)(?=:)/gm, paint) : text}\n`).catch(
    () => {},
  );
}

export function terminalReporter(verbose: boolean): Reporter {
  return {
    warn: (message) => printError(`warning: ${message}`),
    info: (message) => printError(message),
    debug: (message) => verbose && printError(message),
    task: (label) => status.add(label),
  };
}
