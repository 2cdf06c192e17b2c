import { readFileSync } from 'node:fs';
import { gunzipSync } from 'node:zlib';
import { Parser } from 'tar';
import { chartTooLarge, MAX_CHART_BYTES } from '../system/chart-files.js';
import { filesAt } from './chart-on-disk.js';

export interface ChartFile {
  /** Empty for a chart's own archive. */
  path: string;
  content: Buffer;
}

const isArchive = ({ path }: ChartFile) => path === '' || path.endsWith('.tgz');

function gunzip(archive: Buffer, chart: string, room: number): Buffer {
  try {
    return gunzipSync(archive, { maxOutputLength: Math.max(1, room) });
  } catch (error) {
    if (error instanceof RangeError) throw chartTooLarge(chart);
    // Helm reports a damaged archive, if it is one that it needs.
    return Buffer.alloc(0);
  }
}

/** Every file of a chart and of its subcharts, at any depth of archives. */
export function unpackedFiles(chart: string): ChartFile[] {
  const files = filesAt(chart).map(({ path }) => ({ path, content: readFileSync(chart + path) }));
  // A subchart's archive is counted twice, packed and unpacked.
  let room = 2 * MAX_CHART_BYTES;
  for (const file of files) {
    if (!isArchive(file)) continue;
    const tarball = gunzip(file.content, chart, room);
    room -= tarball.length;
    new Parser({
      onReadEntry(entry) {
        const chunks: Buffer[] = [];
        entry.on('end', () => files.push({ path: `/${entry.path}`, content: Buffer.concat(chunks) }));
        entry.on('data', (chunk) => chunks.push(chunk));
      },
    }).end(tarball);
  }
  return files.filter((file) => !isArchive(file));
}
