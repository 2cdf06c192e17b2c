import {
  mkdirSync,
  mkdtempSync,
  readFileSync,
  realpathSync,
  renameSync,
  rmSync,
  type Stats,
  statSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, isAbsolute, join, relative, resolve, sep } from 'node:path';
import { nodeCrypto } from '../model/digest.js';
import { displayPath, NylError } from '../model/errors.js';

export const MAX_FILE_BYTES = 64 * 1024 * 1024;

const utf8 = new TextDecoder('utf-8', { fatal: true });

function statsOf(path: string): Stats | undefined {
  try {
    return statSync(path, { throwIfNoEntry: false });
  } catch (error) {
    if (['ENOTDIR', 'ELOOP'].includes((error as NodeJS.ErrnoException).code ?? '')) return undefined;
    throw error;
  }
}

export function pathKind(path: string): 'file' | 'folder' | undefined {
  const stats = statsOf(path);
  return stats && (stats.isDirectory() ? 'folder' : 'file');
}

export function readBytes(path: string): Buffer {
  const stats = statsOf(path);
  if (!stats || stats.isDirectory()) {
    throw new NylError(`there is no file ${displayPath(path)}`, { hint: 'check the path and its letter case' });
  }
  const location = { file: path };
  if (stats.size > MAX_FILE_BYTES) {
    throw new NylError(`this file is larger than ${MAX_FILE_BYTES / 2 ** 20} MiB`, { location, hint: 'split it' });
  }
  return readFileSync(path);
}

/** A UTF-8 file, without its byte order mark. */
export function readText(path: string): string {
  const bytes = readBytes(path);
  try {
    return utf8.decode(bytes);
  } catch {
    throw new NylError('this file is not UTF-8 text', { location: { file: path }, hint: 'save it as UTF-8' });
  }
}

/** The Git checkout that holds `dir`. */
export function checkoutOf(dir: string): string | undefined {
  if (pathKind(join(dir, '.git'))) return dir;
  return dirname(dir) === dir ? undefined : checkoutOf(dirname(dir));
}

export function isInside(root: string, path: string): boolean {
  const way = relative(root, path);
  return way !== '..' && !way.startsWith(`..${sep}`) && !isAbsolute(way);
}

/** True if `path` leaves `root`, by `..` or through a link. A path that does not exist is judged by its name. */
export function escapes(root: string, path: string): boolean {
  const target = resolve(root, path);
  if (!pathKind(target)) return !isInside(root, target);
  const real = realpathSync.native(target);
  // A real path has no links in it, so a root that it starts with is real too.
  return !real.startsWith(root + sep) && !isInside(realpathSync.native(root), real);
}

/** True for the errors of a place that is read-only, belongs to another user, or lies below a file. */
export function isUnwritable(error: unknown): error is NodeJS.ErrnoException {
  return ['EROFS', 'EACCES', 'EPERM', 'ENOTDIR'].includes((error as NodeJS.ErrnoException)?.code ?? '');
}

/** A name beside `path` that no other process uses, for content that is renamed into place once it is whole. */
export function stagingPath(path: string): string {
  return `${path}.${process.pid}-${Math.random().toString(36).slice(2)}.partial`;
}

/** Readers see the old content or the new, never a part. */
export function writeAtomically(path: string, content: string | Uint8Array, mode = 0o666): void {
  mkdirSync(dirname(path), { recursive: true });
  const staged = stagingPath(path);
  try {
    writeFileSync(staged, content, { mode, flag: 'wx' });
    renameSync(staged, path);
  } catch (error) {
    rmSync(staged, { force: true });
    throw error;
  }
}

/** Removes what `make` creates after `work`, or when the process ends first, as it does on an error or on Ctrl-C. */
async function withTemporary<T>(make: () => string, work: (path: string) => Promise<T>, recursive = false): Promise<T> {
  const { onExit } = await import('signal-exit');
  const path = make();
  const remove = () => rmSync(path, { recursive, force: true, maxRetries: 3 });
  const forget = onExit(remove);
  try {
    return await work(path);
  } finally {
    forget();
    remove();
  }
}

/** Runs `work` in a new private folder whose path starts with `prefix`, and removes the folder afterwards. */
export function withTemporaryFolder<T>(
  work: (folder: string) => Promise<T>,
  prefix = join(tmpdir(), 'nyl-'),
): Promise<T> {
  return withTemporary(() => mkdtempSync(prefix), work, true);
}

/** The same for one private file, which is several times quicker to make and remove. */
export function withTemporaryFile<T>(
  extension: string,
  content: string | Uint8Array,
  work: (path: string) => Promise<T>,
): Promise<T> {
  const path = join(tmpdir(), `nyl-${nodeCrypto().randomUUID()}.${extension}`);
  const make = () => {
    writeFileSync(path, content, { mode: 0o600, flag: 'wx' });
    return path;
  };
  return withTemporary(make, work);
}
