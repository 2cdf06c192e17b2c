// Helm cannot be given another clock. To see what a chart makes from the time of day, or from the date alone, a copy
// of it is rendered whose templates read a later one.

import { cpSync, mkdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { extract } from 'tar';
import type { Chart } from '../model/chart.js';
import { withTemporaryFolder } from '../system/files.js';
import { callOf, stretchesOf } from './actions.js';
import { filesAt } from './chart-on-disk.js';

const NOW = callOf('now', 'g');

/** `template` with `later` for each call of `now`. */
function withLaterClock(template: string, later: string): string {
  let [shifted, copied] = ['', 0];
  for (const { offset, code } of stretchesOf(template)) {
    shifted += template.slice(copied, offset) + code.replace(NOW, later);
    copied = offset + code.length;
  }
  return shifted + template.slice(copied);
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
  return withTemporaryFolder((folder) => {
    copyUnpacked(chart.path, folder);
    const templates = filesAt(folder).filter(({ path }) => /^(\/charts\/[^/]+)*\/templates\//.test(path));
    for (const { path } of templates) {
      const template = readFileSync(folder + path, 'utf8');
      rmSync(folder + path);
      writeFileSync(folder + path, withLaterClock(template, `(dateModify "${seconds}s" now)`));
    }
    return use({ ...chart, path: folder });
  });
}
