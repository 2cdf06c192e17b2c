import { posix } from 'node:path';
import { gunzipSync, gzipSync } from 'node:zlib';
import type { ReadEntry } from 'tar';
import { Header } from 'tar/header';
import { Pax } from 'tar/pax';
import { chartTooLarge, MAX_CHART_BYTES } from './chart-files.js';

export interface ChartFile {
  /** From the chart's own root, such as `/templates/a.yaml`. */
  path: string;
  content: Buffer;
}

export interface ChartArchive {
  /** The one folder at the top of the archive, which `helm package` names after the chart. */
  folder: string;
  files: ChartFile[];
}

export const SUBCHART_ARCHIVE = /^(\/charts\/[^/._][^/]*)+\.tgz$/;

/** Reads the archives of one chart, and refuses them once they add up to more than `room` bytes. */
export class ChartArchiveReader {
  constructor(
    private readonly chart: string,
    private room = MAX_CHART_BYTES,
  ) {}

  /** Undefined if the archive is damaged, or has an entry that leaves its folder. Helm refuses both. */
  read(bytes: Buffer): ChartArchive | undefined {
    const contents = new Map<string, Buffer>();
    let [folder, isDamaged] = ['', false];
    const onReadEntry = (entry: ReadEntry) => {
      if (entry.type === 'Directory') return void entry.resume();
      // Helm accepts archives that were packed with Windows separators.
      const [top = '', ...rest] = entry.path.split(/[/\\]/);
      const path = posix.normalize(rest.join('/'));
      isDamaged ||= /^(\.$|\.\.(\/|$)|\/)/.test(path);
      folder = top;
      const chunks: Buffer[] = [];
      entry.on('end', () => contents.set(`/${path}`, Buffer.concat(chunks)));
      entry.on('data', (chunk) => chunks.push(chunk));
    };
    const tarball = this.#gunzip(bytes);
    if (!tarball) return undefined;
    // Loading it takes 5 ms, which an edit of a chart in a folder need not wait for.
    const { Parser }: typeof import('tar/parse') = require('tar/parse');
    // The parser calls back before `end` returns.
    new Parser({ strict: true, onReadEntry }).on('error', () => (isDamaged = true)).end(tarball);
    return isDamaged ? undefined : { folder, files: [...contents].map(([path, content]) => ({ path, content })) };
  }

  /** `files`, with a folder in place of each subchart's archive, at any depth. A damaged archive stays as it is. */
  withSubchartsUnpacked(files: ChartFile[]): ChartFile[] {
    const archives = new Map(files.map((file) => [file, SUBCHART_ARCHIVE.test(file.path) && this.read(file.content)]));
    const wanted = (path: string, { folder }: ChartArchive) => `${posix.dirname(path)}/${folder}`;
    const claimed = [...archives].map(([{ path }, archive]) => (archive ? wanted(path, archive) : path));
    return [...archives].flatMap(([file, archive]) => {
      if (!archive) return file;
      const named = wanted(file.path, archive);
      // Two versions of one chart need two folders, and Helm skips a folder that starts with `.` or `_`.
      const isFree = claimed.filter((path) => path === named || path.startsWith(`${named}/`)).length === 1;
      const folder = isFree && !/^([._]|$)|\.(tgz|prov)$/.test(archive.folder) ? named : `${file.path}.d`;
      return this.withSubchartsUnpacked(archive.files).map(({ path, content }) => ({ path: folder + path, content }));
    });
  }

  #gunzip(bytes: Buffer): Buffer | undefined {
    try {
      const tarball = gunzipSync(bytes, { maxOutputLength: Math.max(1, this.room) });
      this.room -= tarball.length;
      return tarball;
    } catch (error) {
      if (error instanceof RangeError) throw chartTooLarge(this.chart);
      return undefined;
    }
  }
}

const BLOCK = 512;

/** An archive of `files` for Helm to read at once, so it is not compressed. `tar` itself packs only files on disk. */
export function packChart(files: readonly ChartFile[]): Buffer {
  const parts = files.flatMap(({ path: within, content }) => {
    const path = `chart${within}`;
    const block = Buffer.alloc(BLOCK);
    const needsPax = new Header({ path, size: content.length, mode: 0o600, type: 'File' }).encode(block);
    return [
      ...(needsPax ? [new Pax({ path }).encode()] : []),
      block,
      content,
      Buffer.alloc(-content.length & (BLOCK - 1)),
    ];
  });
  return gzipSync(Buffer.concat([...parts, Buffer.alloc(2 * BLOCK)]), { level: 0, chunkSize: 2 ** 20 });
}
