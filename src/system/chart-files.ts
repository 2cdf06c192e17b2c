import { type Dirent, readdirSync, type Stats, statSync } from 'node:fs';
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

/**
 * A rule as a pattern for the paths that it ignores, each with a slash before it, and after it if it is a folder.
 * As in Helm, and not as in Git, `!pattern` ignores everything that does not match.
 */
function parseRule(line: string): RegExp {
  const [, negated, glob = '', foldersOnly] = /^(!)?(.*?)(\/)?$/.exec(line.trim()) ?? [];
  const pattern = `${glob.includes('/') ? '^' : ''}/${globToRegExp(glob.replace(/^\//, ''))}(?<!/)${foldersOnly ? '/' : '/?'}$`;
  return new RegExp(negated ? `^(?![^]*${pattern})` : pattern);
}

type Ignores = (path: string, isFolder: boolean) => boolean;

/** One pattern for all rules is several times as fast, and a run looks at thousands of files. */
function anyOf(rules: readonly RegExp[]): Ignores {
  const pattern = new RegExp(rules.map(({ source }) => source).join('|') || '(?!)');
  return (path, isFolder) => pattern.test(isFolder ? `/${path}/` : `/${path}`);
}

/** Most charts have the .helmignore that `helm create` wrote. */
const rulesByContent = new Map<string, Ignores>();

function readRules(dir: string): Ignores {
  const file = join(dir, '.helmignore');
  const content = pathKind(file) === 'file' ? readText(file) : '';
  return memo(rulesByContent, content, () => parseRules(content, file));
}

function parseRules(content: string, file: string): Ignores {
  const rules = [...content.split('\n'), 'templates/.?*'].flatMap((text, at) => {
    try {
      return BLANK_OR_COMMENT.test(text) ? [] : [parseRule(text)];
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

/**
 * The files that Helm would load from a chart's folder, sorted by path. Like Helm, it follows links.
 * `accept` sees each entry that is not ignored, and may leave it out.
 */
export function listChartFiles(dir: string, accept?: (path: string, entry: Dirent) => boolean): ListedFile[] {
  const ignores = readRules(dir);
  const files: ListedFile[] = [];
  let bytes = 0;
  const walk = (prefix: string, ancestors: string[]) => {
    const { dev, ino } = statSync(`${dir}/${prefix}`, { bigint: true });
    const location = { file: join(dir, prefix) };
    const self = `${dev}:${ino}`;
    if (ancestors.includes(self)) throw new NylError('this link leads in a circle', { location, hint: 'remove it' });
    for (const entry of readdirSync(`${dir}/${prefix}`, { withFileTypes: true })) {
      const path = prefix + entry.name;
      const kind = entry.isSymbolicLink() ? pathKind(`${dir}/${path}`) : entry.isDirectory() ? 'folder' : 'file';
      if (ignores(path, kind === 'folder') || accept?.(path, entry) === false) continue;
      if (!kind)
        throw new NylError('this link leads nowhere', {
          location: { file: join(dir, path) },
          hint: 'mend it, or list it in .helmignore',
        });
      if (kind === 'folder') walk(`${path}/`, [...ancestors, self]);
      const stats = kind === 'file' ? statSync(`${dir}/${path}`) : undefined;
      if (stats?.isFile()) files.push({ path, stats });
      // Each entry counts as in an archive, which also bounds what links can multiply.
      bytes += 512 + (stats?.size ?? 0);
      if (bytes > MAX_CHART_BYTES) throw chartTooLarge(dir);
    }
  };
  walk('', []);
  return files.sort((a, b) => compareText(a.path, b.path));
}
