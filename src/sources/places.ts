import { readdirSync, realpathSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { displayPath, NylError } from '../model/errors.js';
import { didYouMean } from '../model/suggest.js';
import { listChartFiles } from '../system/chart-files.js';
import { escapes, pathKind } from '../system/files.js';

export interface Place {
  /** The absolute folder that references resolve from. */
  dir: string;
  /** The root of the Git checkout that holds it. No reference may leave it. */
  checkout?: string;
}

export function leavesRepository(subject: string): NylError {
  return new NylError(`${subject} leaves the Git repository that holds it`, {
    hint: 'a source from Git may use only its own files, by relative path, and remote sources',
  });
}

export function namesIn(dir: string): string[] {
  return pathKind(dir) === 'folder' ? readdirSync(dir).sort() : [];
}

/** The real path of what `path` names. `what` is its kind, for errors. */
export function locate(what: string, path: string, from: Place): string {
  const target = resolve(from.dir, path);
  if (from.checkout && escapes(from.checkout, target)) throw leavesRepository(`the ${what} ${path}`);
  if (pathKind(target)) return realpathSync.native(target);
  const guess = didYouMean(basename(target), namesIn(dirname(target)));
  throw new NylError(`there is no ${what} ${path}: ${displayPath(target)} does not exist`, {
    hint: guess ?? `paths start from ${displayPath(from.dir)}`,
  });
}

/** The sorted paths of a chart's files. Helm follows links, so none may leave the checkout. */
export function chartFilesIn({ dir, checkout }: Place): string[] {
  const files = listChartFiles(dir, (path, entry) => {
    if (checkout && entry.isSymbolicLink() && escapes(checkout, join(dir, path))) {
      throw leavesRepository(`the link ${displayPath(join(dir, path))}`);
    }
    return entry.name !== '.git';
  });
  return files.map(({ path }) => path);
}
