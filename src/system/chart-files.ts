import { type Dirent, readdirSync, realpathSync, type Stats, statSync } from 'node:fs';
import { join, posix } from 'node:path';
import { displayPath, NylError } from '../model/errors.js';
import { memo } from '../model/memo.js';
import { compareText, escapeRegExp } from '../model/text.js';
import { pathKind, readText } from './files.js';

/** Helm's own limit for an unpacked chart. */
export const MAX_CHART_BYTES = 100 * 2 ** 20;

const BLANK_OR_COMMENT = /^\s*(#|$)/;

/** A pattern of Go's `filepath.Match`, which has no braces, no `**` and no special rule for dots. */
function globToRegExp(glob: string): string {
  return glob.replace(/\\(.)|\[[^\]]+\]|./g, (token, escaped?: string) => {
    if (token === '*' || token === '?') return token === '*' ? '[^/]*' : '[^/]';
    return token.length > 2 ? `(?!/)${token}` : escapeRegExp(escaped ?? token);
  });
}

interface Rule {
  /** Matches the paths that it ignores, each with a slash before it, and after it if it is a folder. */
  pattern: RegExp;
  /** What all those paths end in. It may be empty. */
  ending: string;
}

/** As in Helm, and not as in Git, `!pattern` ignores everything that does not match. */
function parseRule(line: string): Rule {
  const [, negated, glob = '', foldersOnly] = /^(!)?(.*?)(\/)?$/.exec(line.trim()) ?? [];
  const relative = glob.replace(/^\//, '');
  const pattern = `${glob.includes('/') ? '^' : ''}/${globToRegExp(relative)}(?<!/)${foldersOnly ? '/' : '/?'}$`;
  if (negated) return { pattern: new RegExp(`^(?![^]*${pattern})`), ending: '' };
  return { pattern: new RegExp(pattern), ending: relative.split(/[*?\]\\]/).at(-1) ?? '' };
}

type Ignores = (path: string, isFolder: boolean) => boolean;

/** Compares a path's ending first. That excludes most rules, so V8 never has to compile their patterns. */
function anyOf(rules: readonly Rule[]): Ignores {
  const byLastCharacter = new Map<string, Rule[]>();
  return (path, isFolder) => {
    const last = path.slice(-1);
    return memo(byLastCharacter, last, () => rules.filter(({ ending }) => ending === '' || ending.endsWith(last))).some(
      ({ pattern, ending }) => path.endsWith(ending) && pattern.test(isFolder ? `/${path}/` : `/${path}`),
    );
  };
}

/** Most charts have the lines that `helm create` wrote. */
const rulesByLine = new Map<string, Rule>();

function readRules(dir: string): Ignores {
  const file = join(dir, '.helmignore');
  const content = pathKind(file) === 'file' ? readText(file) : '';
  const rules = [...content.split('\n'), 'templates/.?*'].flatMap((text, at) => {
    try {
      return BLANK_OR_COMMENT.test(text) ? [] : memo(rulesByLine, text, () => parseRule(text));
    } catch {
      throw new NylError('this pattern is invalid', { location: { file, line: at + 1 }, hint: 'check its brackets' });
    }
  });
  return anyOf(rules);
}

/** True if the text of a .helmignore hides one of `paths`, or is invalid. */
export function ignoresAny(helmignore: string, paths: readonly string[]): boolean {
  const lines = helmignore.split('\n').filter((text) => !BLANK_OR_COMMENT.test(text));
  try {
    const ignores = anyOf(lines.map(parseRule));
    const hides = (path: string, isFolder: boolean): boolean =>
      path !== '.' && (ignores(path, isFolder) || hides(posix.dirname(path), true));
    return paths.some((path) => hides(path, false));
  } catch {
    return true;
  }
}

export interface ListedFile {
  /** From the chart's folder. */
  path: string;
  stats: Stats;
}

export function chartTooLarge(chart: string): NylError {
  return new NylError(`the chart ${displayPath(chart)} is larger than ${MAX_CHART_BYTES / 2 ** 20} MiB`, {
    hint: 'list what it does not need in .helmignore',
  });
}

/** Refuses a link that points to one of the folders above it, since following it would never end. */
function checkNoCircle(dir: string, link: string): void {
  const real = (path: string) => realpathSync.native(join(dir, path));
  const target = real(link);
  for (let folder = link; folder !== '.'; ) {
    folder = posix.dirname(folder);
    if (real(folder) !== target) continue;
    throw new NylError('this link leads in a circle', { location: { file: join(dir, link) }, hint: 'remove it' });
  }
}

/**
 * The files that Helm would load from a chart's folder, sorted by path. Like Helm, it follows links.
 * `accept` sees each entry that is not ignored, and may leave it out.
 */
export function listChartFiles(dir: string, accept?: (path: string, entry: Dirent) => boolean): ListedFile[] {
  const ignores = readRules(dir);
  const files: ListedFile[] = [];
  let bytes = 0;
  const walk = (prefix: string) => {
    for (const entry of readdirSync(`${dir}/${prefix}`, { withFileTypes: true })) {
      const path = prefix + entry.name;
      const kind = entry.isSymbolicLink() ? pathKind(`${dir}/${path}`) : entry.isDirectory() ? 'folder' : 'file';
      if (ignores(path, kind === 'folder') || accept?.(path, entry) === false) continue;
      if (!kind)
        throw new NylError('this link leads nowhere', {
          location: { file: join(dir, path) },
          hint: 'mend it, or list it in .helmignore',
        });
      if (kind === 'folder' && entry.isSymbolicLink()) checkNoCircle(dir, path);
      if (kind === 'folder') walk(`${path}/`);
      const stats = kind === 'file' ? statSync(`${dir}/${path}`) : undefined;
      if (stats?.isFile()) files.push({ path, stats });
      // Each entry counts as in an archive, which also bounds what links can multiply.
      bytes += 512 + (stats?.size ?? 0);
      if (bytes > MAX_CHART_BYTES) throw chartTooLarge(dir);
    }
  };
  walk('');
  return files.sort((a, b) => compareText(a.path, b.path));
}
