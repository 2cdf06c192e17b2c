// Helm cannot be given another clock. To see what a chart makes from the time of day, or from the date alone, a copy
// of it is rendered whose templates read a later one. Another copy shows what goes into a salted value.

import { cpSync, mkdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { extract } from 'tar';
import type { Chart } from '../model/chart.js';
import { withTemporaryFolder } from '../system/files.js';
import { callOf, stretchesOf } from './actions.js';
import { filesAt } from './chart-on-disk.js';

const TEXT = /"(?:[^"\\\n]|\\.)*"|`[^`]*`|\/\*.*?\*\//s.source;
const NAME = callOf(String.raw`[a-z]\w*`, 'g');
const OPERAND_PART = new RegExp(String.raw`${TEXT}|\}\}|\S|\s+`, 'gs');
/** For Go: an action up to a call of `now`. */
const UP_TO_NOW = String.raw`(\{\{(?:(?:[^}"]|"[^"]*")*[^\w.$}"])?)now\b`;

/** Where the argument that follows `at` ends. */
function operandEnd(template: string, at: number): number {
  let depth = 0;
  for (const { 0: part, index } of template.slice(at).matchAll(OPERAND_PART)) {
    if (part === '}}' || (depth === 0 && index > 0 && /^[\s)|]/.test(part))) return at + index;
    depth += Number(part === '(') - Number(part === ')');
  }
  return template.length;
}

/** `template` with other code for the functions in `calls`. The `now` there also reaches the text that `tpl` runs. */
function withCalls(template: string, calls: ReadonlyMap<string, string>): string {
  const edits: [start: number, end: number, text: string][] = [];
  for (const { offset, code } of stretchesOf(template)) {
    for (const { 0: part, index } of code.matchAll(NAME)) {
      const at = offset + index + part.length;
      const call = calls.get(part);
      if (call) edits.push([at - part.length, at, call]);
      if (part !== 'tpl' || !calls.has('now')) continue;
      const end = operandEnd(template, at);
      edits.push([at, at, ` (regexReplaceAll \`${UP_TO_NOW}\` `], [end, end, ` \`\${1}${calls.get('now')}\`)`]);
    }
  }
  edits.sort(([a], [b]) => a - b);
  const edited = edits.map(([start, , text], index) => template.slice(edits[index - 1]?.[1] ?? 0, start) + text);
  return edited.join('') + template.slice(edits.at(-1)?.[1] ?? 0);
}

/** Copies a chart, a folder or an archive, to `folder`, with its subcharts unpacked. */
function copyUnpacked(chart: string, folder: string): void {
  mkdirSync(folder, { recursive: true });
  if (statSync(chart).isDirectory()) {
    for (const { path } of filesAt(chart)) cpSync(chart + path, folder + path, { dereference: true });
  } else {
    const isFile = (_: string, entry: object) => 'type' in entry && entry.type === 'File';
    extract({ file: chart, cwd: folder, strip: 1, sync: true, filter: isFile, preserveOwner: false });
  }
  rmSync(join(folder, '.helmignore'), { force: true });
  for (const { path } of filesAt(folder).filter(({ path }) => /^(\/charts\/[^/]+)+\.tgz$/.test(path))) {
    copyUnpacked(folder + path, `${folder}${path}.d`);
    rmSync(folder + path);
  }
}

/** Calls `use` with a copy of `chart` for which it is `seconds` later. */
export function withLaterChart<T>(chart: Chart, seconds: number, use: (later: Chart) => Promise<T>): Promise<T> {
  return withEditedChart(chart, new Map([['now', `(dateModify "${seconds}s" now)`]]), use);
}

// `or` gives its first argument whatever follows, and `cat` gives them all.
const UNSALTED = new Map([
  ...['randAlpha', 'randAlphaNum', 'randAscii', 'randNumeric', 'randBytes'].map((name) => [name, 'or "0"'] as const),
  ...['encryptAES', 'decryptAES', 'bcrypt', 'htpasswd'].map((name) => [name, 'cat'] as const),
  ['randInt', 'or 1'],
  ['uuidv4', '"0"'],
  ['now', '(toDate "2006" "2020")'],
]);

/** Calls `use` with a copy of `chart` whose passwords are constant, and whose ciphers and hashes print their input. */
export function withUnsaltedChart<T>(chart: Chart, use: (unsalted: Chart) => Promise<T>): Promise<T> {
  return withEditedChart(chart, UNSALTED, use);
}

function withEditedChart<T>(chart: Chart, calls: ReadonlyMap<string, string>, use: (copy: Chart) => Promise<T>) {
  return withTemporaryFolder((folder) => {
    copyUnpacked(chart.path, folder);
    const templates = filesAt(folder).filter(({ path }) => /^(\/charts\/[^/]+)*\/templates\//.test(path));
    for (const { path } of templates) {
      const template = readFileSync(folder + path, 'utf8');
      rmSync(folder + path);
      writeFileSync(folder + path, withCalls(template, calls));
    }
    return use({ ...chart, path: folder });
  });
}
