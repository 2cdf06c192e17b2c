import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { displayPath, NylError } from '../model/errors.js';
import { pathKind } from '../system/files.js';

export const MAX_CHART_BYTES = 256 * 1024 * 1024;
export const MAX_CHART_FILES = 50_000;
const TYPICAL_COMPRESSION = 8;

export interface ChartFile {
  name: string;
  content: Buffer;
}

function tooLarge(chart: string): NylError {
  const limit = `${MAX_CHART_FILES} files or ${MAX_CHART_BYTES / 2 ** 20} MiB`;
  return new NylError(`the chart ${displayPath(chart)} holds more than ${limit}`, {
    hint: 'name the folders that are no part of it in its .helmignore',
  });
}

/** The plain names in `.helmignore`, such as `.git/`. Reading a file that Helm ignores only costs time. */
function ignoredNames(folder: string): Set<string> {
  const file = join(folder, '.helmignore');
  const rules = pathKind(file) === 'file' ? readFileSync(file, 'utf8').split('\n') : [];
  const trimmed = rules.map((rule) => rule.trim());
  return new Set(
    trimmed.some((rule) => rule.startsWith('!')) ? [] : trimmed.filter((rule) => /^[\w.-]+\/?$/.test(rule)),
  );
}

/** The files of a chart's folder in a fixed order. Like Helm, it follows links. */
function listFolder(folder: string): string[] {
  const ignored = ignoredNames(folder);
  const names: string[] = [];
  let entries = 0;
  const visit = (prefix: string) => {
    for (const entry of readdirSync(`${folder}/${prefix}`, { withFileTypes: true })) {
      if (++entries > MAX_CHART_FILES) throw tooLarge(folder);
      if (ignored.has(entry.name)) continue;
      const name = prefix + entry.name;
      const target = entry.isSymbolicLink() ? statSync(join(folder, name), { throwIfNoEntry: false }) : entry;
      if (target?.isFile()) names.push(name);
      else if (target?.isDirectory() && !ignored.has(`${entry.name}/`)) visit(`${name}/`);
    }
  };
  visit('');
  return names.sort();
}

/** A chart as it lies on disk: the files of its folder, or its one archive. */
export function* storedFiles(chart: string): Generator<ChartFile> {
  if (pathKind(chart) !== 'folder') {
    yield { name: 'chart.tgz', content: readFileSync(chart) };
    return;
  }
  let bytes = 0;
  for (const name of listFolder(chart)) {
    const content = readFileSync(`${chart}/${name}`);
    bytes += content.length;
    if (bytes > MAX_CHART_BYTES) throw tooLarge(chart);
    yield { name, content };
  }
}

async function unpack(archive: Buffer, chart: string, room: number): Promise<ChartFile[]> {
  const { Parser } = await import('tar');
  const files: ChartFile[] = [];
  const parser = new Parser({
    onReadEntry(entry) {
      const chunks: Buffer[] = [];
      entry.on('end', () => files.push({ name: entry.path, content: Buffer.concat(chunks) }));
      entry.on('data', (chunk) => chunks.push(chunk));
    },
  });
  try {
    parser.end(gunzipSync(archive, { maxOutputLength: Math.max(1, room) }));
  } catch (error) {
    // Helm reports a damaged archive, if it is one that it needs.
    if (error instanceof RangeError) throw tooLarge(chart);
  }
  return files;
}

/** Every file of a chart and of its subcharts, at any depth of archives. */
export async function unpackedFiles(chart: string): Promise<ChartFile[]> {
  const files = [...storedFiles(chart)];
  let room = MAX_CHART_BYTES;
  for (const { name, content } of files) {
    if (!name.endsWith('.tgz')) continue;
    for (const file of await unpack(content, chart, room)) {
      room -= file.content.length;
      if (files.push(file) > MAX_CHART_FILES) throw tooLarge(chart);
    }
  }
  return files.filter(({ name }) => !name.endsWith('.tgz'));
}

/** Roughly the bytes that Helm has to read. A chart that cannot be listed weighs nothing: Helm will say why. */
export function chartWeight(chart: string): number {
  try {
    if (pathKind(chart) !== 'folder') return statSync(chart).size * TYPICAL_COMPRESSION;
    return listFolder(chart).reduce((sum, name) => sum + statSync(`${chart}/${name}`).size, 0);
  } catch {
    return 0;
  }
}
