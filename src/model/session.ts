import type { Redactor } from './redactor.js';

/** Where a run tells what it is doing. Text has passed the redactor by the time that it arrives. */
export interface Reporter {
  warn(message: string): void;
  /** Progress worth a line in a CI log. */
  info(message: string): void;
  /** Shown under `--verbose`. */
  debug(message: string): void;
  /** Marks long work as under way, until the returned function is called. */
  task(label: string): () => void;
}

/** What all stages of one run share. */
export interface Session {
  redactor: Redactor;
  reporter: Reporter;
  cacheDir: string;
  /** No network request may be made for a chart or a Git source. */
  offline: boolean;
}

export async function during<T>(session: Session, label: string, work: () => Promise<T>): Promise<T> {
  const done = session.reporter.task(label);
  try {
    return await work();
  } finally {
    done();
  }
}
