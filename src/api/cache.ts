import { lstatSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { ENTRY_NAME, RENDERS_FOLDER } from '../helm/cache/store.js';
import { pathKind } from '../system/files.js';
import { createSession } from '../system/session.js';

export type CachePart = 'renders' | 'downloads';

export interface CacheOptions {
  /** `NYL_CACHE_DIR`, or `nyl` in the user's cache folder, by default. */
  cacheDir?: string;
  /** Both by default. */
  parts?: readonly CachePart[];
}

export interface CacheUsage {
  dir: string;
  parts: { part: CachePart; entries: number; bytes: number }[];
}

const DOWNLOAD_NAME = /^[0-9a-f]{40,64}(\.tgz|\.json|-images)?(\.[\w-]+\.partial)?$/;

// The user may have pointed the cache at a folder with other things in it. Only these names are nyl's.
const PLACES: Record<CachePart, { folders: string[]; name: RegExp }> = {
  renders: { folders: [RENDERS_FOLDER], name: ENTRY_NAME },
  downloads: {
    folders: ['sources/notes', 'sources/charts', 'sources/git', 'sources/assembled', 'bundles'],
    name: DOWNLOAD_NAME,
  },
};

function entriesOf(dir: string, part: CachePart): string[] {
  const { folders, name } = PLACES[part];
  const present = folders.map((folder) => join(dir, folder)).filter((folder) => pathKind(folder) === 'folder');
  return present.flatMap((folder) =>
    readdirSync(folder).flatMap((entry) => (name.test(entry) ? join(folder, entry) : [])),
  );
}

function sizeOf(path: string): number {
  const stats = lstatSync(path, { throwIfNoEntry: false });
  if (!stats?.isDirectory()) return stats?.size ?? 0;
  return readdirSync(path).reduce((sum, name) => sum + sizeOf(join(path, name)), 0);
}

function survey({ cacheDir, parts = ['renders', 'downloads'] }: CacheOptions, then?: (entry: string) => void) {
  const { cacheDir: dir, redactor } = createSession({ cacheDir });
  try {
    const measured = parts.map((part) => {
      const entries = entriesOf(dir, part);
      const bytes = entries.reduce((sum, entry) => sum + sizeOf(entry), 0);
      for (const entry of entries) then?.(entry);
      return { part, entries: entries.length, bytes };
    });
    return { dir, parts: measured };
  } catch (error) {
    throw redactor.scrub(error);
  }
}

/** What the cache holds. Downloads are charts, Git sources and unpacked bundles. */
export function cacheUsage(options: CacheOptions = {}): CacheUsage {
  return survey(options);
}

/** Deletes what nyl put into the cache, and nothing else. Returns what it held. */
export function clearCache(options: CacheOptions = {}): CacheUsage {
  return survey(options, (entry) => rmSync(entry, { recursive: true, force: true }));
}
