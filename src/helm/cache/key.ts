import { randomBytes } from 'node:crypto';
import { readFileSync, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import type { Session } from '../../model/session.js';
import { isInside, writeAtomically } from '../../system/files.js';

const KEY_BYTES = 32;
const SHORTEST_SAFE_KEY = 16;
const GROUP_AND_OTHERS = 0o077;

export function keyFile(): string {
  return resolve(process.env.XDG_STATE_HOME || join(homedir(), '.local/state'), 'nyl/cache-key');
}

/** A key that is damaged, or that others could read, is replaced. That only empties the cache. */
function readOrCreate(file: string): string {
  const stats = statSync(file, { throwIfNoEntry: false });
  if (stats?.size === 2 * KEY_BYTES && !(stats.mode & GROUP_AND_OTHERS)) return readFileSync(file, 'utf8');
  const key = randomBytes(KEY_BYTES).toString('hex');
  writeAtomically(file, key, 0o600);
  return key;
}

/** The secret behind the render cache. Throws if it cannot be kept apart from the cache. */
export function cacheKey({ cacheDir, reporter }: Session): string {
  const { NYL_CACHE_KEY } = process.env;
  if (NYL_CACHE_KEY) {
    if (NYL_CACHE_KEY.length < SHORTEST_SAFE_KEY) {
      reporter.warn('NYL_CACHE_KEY is short enough to guess; make one with `openssl rand -hex 32`');
    }
    return NYL_CACHE_KEY;
  }
  const file = keyFile();
  if (isInside(cacheDir, file)) throw new Error(`its key, ${file}, would be inside the cache folder`);
  return readOrCreate(file);
}
