import { readdirSync, realpathSync, statSync } from 'node:fs';
import { basename, join } from 'node:path';
import { displayPath, NylError } from '../model/errors.js';
import { escapes, pathKind, readText } from '../system/files.js';
import { MAX_ARCHIVE_BYTES } from './chart-archive.js';
import { leavesRepository } from './places.js';

type Ignores = (path: string, isFolder: boolean) => boolean;

/** A pattern of Go's `filepath.Match`, which has no braces, no `**` and no special rule for dots. */
function globToRegExp(glob: string): RegExp {
  const literal = (text: string) => text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
  const source = glob.replace(/\\(.)|\[[^\]]+\]|./g, (token, escaped?: string) => {
    if (token === '*' || token === '?') return token === '*' ? '[^/]*' : '[^/]';
    return token.length > 2 ? token : literal(escaped ?? token);
  });
  return new RegExp(`^${source}$`);
}

/** As in Helm, and not as in Git, `!pattern` ignores everything that does not match. */
function parseRule(line: string): Ignores {
  const [, negated, glob = '', foldersOnly] = /^(!)?(.*?)(\/)?$/.exec(line) ?? [];
  const pattern = globToRegExp(glob.replace(/^\//, ''));
  return (path, isFolder) =>
    ((isFolder || !foldersOnly) && pattern.test(glob.includes('/') ? path : basename(path))) !== Boolean(negated);
}

function readRules(dir: string): Ignores[] {
  const file = join(dir, '.helmignore');
  const lines = pathKind(file) === 'file' ? readText(file).split('\n') : [];
  return [...lines, 'templates/.?*'].flatMap((text, at) => {
    try {
      return /^\s*(#|$)/.test(text) ? [] : [parseRule(text.trim())];
    } catch {
      throw new NylError('this pattern is invalid', { location: { file, line: at + 1 }, hint: 'check its brackets' });
    }
  });
}

/** The sorted paths of the files that Helm would load from a chart's folder. No link may leave `checkout`. */
export function listChartFiles(dir: string, checkout?: string): string[] {
  const rules = readRules(dir);
  const files: string[] = [];
  let bytes = 0;
  const walk = (folder: string, ancestors: string[]) => {
    const real = realpathSync.native(join(dir, folder));
    const location = { file: join(dir, folder) };
    if (ancestors.includes(real)) throw new NylError('this link leads in a circle', { location, hint: 'remove it' });
    for (const entry of readdirSync(real, { withFileTypes: true })) {
      const path = join(folder, entry.name);
      const kind = pathKind(join(dir, path));
      if (entry.name === '.git' || rules.some((ignores) => ignores(path, kind === 'folder'))) continue;
      if (checkout && entry.isSymbolicLink() && escapes(checkout, join(dir, path))) {
        throw leavesRepository(`the link ${displayPath(join(dir, path))}`);
      }
      if (kind === 'folder') walk(path, [...ancestors, real]);
      const stats = kind === 'file' ? statSync(join(dir, path)) : undefined;
      if (stats?.isFile()) files.push(path);
      // Each entry counts as in an archive, which also bounds what links can multiply.
      bytes += 512 + (stats?.size ?? 0);
      if (bytes > MAX_ARCHIVE_BYTES) {
        throw new NylError(`the chart ${displayPath(dir)} is larger than ${MAX_ARCHIVE_BYTES / 2 ** 20} MiB`, {
          hint: 'list what it does not need in .helmignore',
        });
      }
    }
  };
  walk('', []);
  return files.sort();
}
