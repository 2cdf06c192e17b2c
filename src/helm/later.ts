// Helm cannot be given another clock. To see what a chart makes from the time of day, or from the date alone, a copy
// of it is rendered whose templates read a later one.
import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { extract } from 'tar';
import type { Chart } from '../model/chart.js';
import { filesAt } from './chart-on-disk.js';

const TEXT = /"(?:[^"\\\n]|\\.)*"|`[^`]*`|\/\*.*?\*\//s.source;
const ACTION_PART = new RegExp(String.raw`${TEXT}|\{\{|\}\}|(?<![\w.$])now(?!\w)`, 'gs');

/** `template` with `later` for each call of `now`. */
function withLaterClock(template: string, later: string): string {
  let [shifted, copied] = ['', 0];
  for (let at = template.indexOf('{{'); at >= 0; at = template.indexOf('{{', at)) {
    for (let part = ''; part !== '}}'; ) {
      ACTION_PART.lastIndex = at;
      const match = ACTION_PART.exec(template);
      [part, at] = match ? [match[0], ACTION_PART.lastIndex] : ['}}', template.length];
      if (part === 'now') [shifted, copied] = [shifted + template.slice(copied, at - part.length) + later, at];
    }
  }
  return shifted + template.slice(copied);
}

/** Copies a chart, a folder or an archive, to `folder`, with its subcharts unpacked. */
function unpack(chart: string, folder: string): void {
  mkdirSync(folder, { recursive: true });
  if (statSync(chart).isDirectory()) {
    for (const { path } of filesAt(chart)) cpSync(chart + path, folder + path, { dereference: true });
  } else {
    const isFile = (_: string, entry: object) => 'type' in entry && entry.type === 'File';
    extract({ file: chart, cwd: folder, strip: 1, sync: true, filter: isFile, preserveOwner: false });
  }
  rmSync(join(folder, '.helmignore'), { force: true });
  for (const { path } of filesAt(folder).filter(({ path }) => /^(\/charts\/[^/]+)+\.tgz$/.test(path))) {
    unpack(folder + path, `${folder}${path}.d`);
    rmSync(folder + path);
  }
}

/** Calls `use` with a copy of `chart` for which it is `seconds` later. */
export async function withLaterChart<T>(chart: Chart, seconds: number, use: (later: Chart) => Promise<T>): Promise<T> {
  const folder = mkdtempSync(join(tmpdir(), 'nyl-'));
  try {
    unpack(chart.path, folder);
    const templates = filesAt(folder).filter(({ path }) => /^(\/charts\/[^/]+)*\/templates\//.test(path));
    for (const { path } of templates) {
      const template = readFileSync(folder + path, 'utf8');
      rmSync(folder + path);
      writeFileSync(folder + path, withLaterClock(template, `(dateModify "${seconds}s" now)`));
    }
    return await use({ ...chart, path: folder });
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}
