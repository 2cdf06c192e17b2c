import { mkdirSync, readdirSync, renameSync, rmSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { pathKind, stagingPath } from '../system/files.js';

const ABANDONED_AFTER_MS = 24 * 60 * 60_000;

/** Removes what killed runs left half written. */
function sweep(parent: string): void {
  for (const name of readdirSync(parent).filter((each) => each.endsWith('.partial'))) {
    const stats = statSync(join(parent, name), { throwIfNoEntry: false });
    if (stats && Date.now() - stats.mtimeMs > ABANDONED_AFTER_MS) {
      rmSync(join(parent, name), { recursive: true, force: true });
    }
  }
}

/** Runs `work` in a new private folder beside `path`, and removes what is left of that folder afterwards. */
export async function withStaging<T>(path: string, work: (staging: string) => Promise<T> | T): Promise<T> {
  const staging = stagingPath(path);
  mkdirSync(staging, { recursive: true, mode: 0o700 });
  sweep(dirname(path));
  try {
    return await work(staging);
  } finally {
    rmSync(staging, { recursive: true, force: true });
  }
}

/** Moves a whole folder to a path that is named after its content. If another process was first, its copy stays. */
export function publishFolder(staged: string, path: string): void {
  try {
    renameSync(staged, path);
  } catch (error) {
    if (pathKind(path) !== 'folder') throw error;
  }
}
