import { lstatSync, mkdirSync, rmSync } from 'node:fs';
import { basename, join } from 'node:path';
import { displayPath, NylError } from '../model/errors.js';
import { pathKind, readText, writeAtomically } from './files.js';

// It has no suffix, so that `kubectl apply -f DIR` passes it by.
const RECORD = '.nyl-output';
const HEADER = '# nyl output, format 1: the files that nyl may replace here';

function readRecord(path: string): Set<string> {
  if (!pathKind(path)) return new Set();
  const [header, ...names] = readText(path).split(/\r?\n/);
  if (header === HEADER) return new Set(names.filter((name) => name === basename(name) && /\.(yaml|json)$/.test(name)));
  throw new NylError('this record is damaged, or a newer nyl wrote it', {
    location: { file: path },
    hint: 'upgrade nyl, or choose an empty folder',
  });
}

/** Puts `files` into `dir`, readable by the user alone, and removes those of earlier calls that are `stale`. */
export function replaceOwnFiles(
  dir: string,
  files: ReadonlyMap<string, Buffer>,
  stale: (name: string) => boolean,
): void {
  if (pathKind(dir) === 'file') throw new NylError(`${displayPath(dir)} is not a folder`, { hint: 'name a folder' });
  const record = join(dir, RECORD);
  const earlier = readRecord(record);
  const foreign = [...files.keys()].find(
    (name) => !earlier.has(name) && lstatSync(join(dir, name), { throwIfNoEntry: false }),
  );
  if (foreign) {
    throw new NylError(`${displayPath(join(dir, foreign))} is in the way, and nyl did not write it`, {
      hint: 'move it, or choose another folder',
    });
  }
  const owned = new Set([...earlier, ...files.keys()]);
  const save = () => writeAtomically(record, `${[HEADER, ...[...owned].sort()].join('\n')}\n`, 0o600);
  mkdirSync(dir, { recursive: true, mode: 0o700 });
  // The record comes first, so that the next run can clean up after one that was killed.
  save();
  for (const [name, content] of files) writeAtomically(join(dir, name), content, 0o600);
  for (const name of earlier) {
    if (files.has(name) || !stale(name)) continue;
    rmSync(join(dir, name), { force: true });
    owned.delete(name);
  }
  save();
}
