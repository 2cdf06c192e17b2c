import { posix } from 'node:path';
import fastGlob from 'fast-glob';

const MAX_FOLDER_DEPTH = 32;

/** The files that match, relative to `dir` and in path order. Wildcards skip dotfiles. */
export function globFiles(dir: string, patterns: readonly string[], ignore: readonly string[] = []): string[] {
  const found = fastGlob.sync([...patterns], {
    cwd: dir,
    ignore: ignore.map(posix.normalize),
    deep: MAX_FOLDER_DEPTH,
    // A broken link is listed, so that reading it fails and its objects do not vanish in silence.
    onlyFiles: false,
    markDirectories: true,
  });
  return [...new Set(found.filter((path) => !path.endsWith('/')).map(posix.normalize))].sort();
}

const NOT_RENDERED = /(^|\/)(_|nyl-[^/]*$)/;

/** As `globFiles`, less partials and nyl's own files, unless a pattern is their exact path. */
export function globTemplates(dir: string, patterns: readonly string[], ignore?: readonly string[]): string[] {
  const named = new Set(patterns.map(posix.normalize));
  return globFiles(dir, patterns, ignore).filter((path) => !NOT_RENDERED.test(path) || named.has(path));
}
