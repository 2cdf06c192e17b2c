import { createHash } from 'node:crypto';
import { closeSync, openSync, readSync, realpathSync } from 'node:fs';
import { basename } from 'node:path';
import { BUILD } from '../../model/build.js';
import type { ListedFile } from '../../system/chart-files.js';
import { runProgram } from '../../system/programs.js';
import { filesAt } from '../chart-on-disk.js';
import type { SealedStore } from './store.js';

// Longer than a tick of any file system's clock.
const SETTLED_MS = 3000;
const SMALLEST_REAL_PROGRAM = 8 * 2 ** 20;
const BUILD_ID_WITHIN_BYTES = 32 * 1024;
const chunk = Buffer.allocUnsafe(64 * 1024);

function hashFiles(root: string, files: readonly ListedFile[]): string {
  const hash = createHash('sha256');
  for (const { path, stats } of files) {
    hash.update(`${path}\0${stats.size}\0`);
    const descriptor = openSync(root + path, 'r');
    try {
      for (let size = readSync(descriptor, chunk); size > 0; size = readSync(descriptor, chunk)) {
        hash.update(chunk.subarray(0, size));
      }
    } finally {
      closeSync(descriptor);
    }
  }
  return hash.digest('hex');
}

/**
 * The digest of a file, or of a chart's folder. It is remembered under the inode and change time of every file,
 * which no edit can keep or set back. Files that changed just now could change again within one tick, and are read.
 */
export function contentDigest(store: SealedStore, root: string): string {
  const settledBefore = Date.now() - SETTLED_MS;
  const files = filesAt(root);
  if (files.some(({ stats }) => stats.ctimeMs > settledBefore)) return hashFiles(root, files);
  // As bytes, since printing thousands of fractions takes longer than hashing them.
  const stamps = new Float64Array(
    files.flatMap(({ stats }) => [stats.dev, stats.ino, stats.size, stats.mtimeMs, stats.ctimeMs]),
  );
  const paths = files.map(({ path }) => path);
  const name = store.nameOf('digest', BUILD, root, paths, Buffer.from(stamps.buffer).toString('base64'));
  const known = store.read<string>(name);
  if (known) return known;
  const digest = hashFiles(root, files);
  store.write(name, digest);
  return digest;
}

/** Go writes four hashes near the start of a program. The last is that of its content, so it need not be read whole. */
function goBuildId(program: string): string | undefined {
  const descriptor = openSync(program, 'r');
  try {
    const size = readSync(descriptor, chunk, 0, BUILD_ID_WITHIN_BYTES, 0);
    return /(?:[\w-]{20}\/){3}[\w-]{20}/.exec(chunk.toString('latin1', 0, size))?.[0];
  } finally {
    closeSync(descriptor);
  }
}

/** Tells one build of a program from another. A script or a version manager's shim may start any, so it is asked which. */
export async function programIdentity(
  store: SealedStore,
  program: string,
  name = 'helm',
  askVersion = ['version'],
): Promise<string> {
  const real = realpathSync.native(program);
  const isReal = basename(real).startsWith(name) && (filesAt(real)[0]?.stats.size ?? 0) > SMALLEST_REAL_PROGRAM;
  if (isReal) return goBuildId(real) ?? contentDigest(store, real);
  return contentDigest(store, real) + (await runProgram(store.session, program, askVersion)).stdout;
}
